"""How a server listens, and to whom."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from shapeseek.cluster.settings import ClusterSettings, is_loopback
from shapeseek.errors import Reason, ShapeseekError


@dataclass(frozen=True)
class ServerSettings:
    host: str
    port: int
    http_port: int | None
    api_key: tuple[str, ...] = field(repr=False)
    read_only_api_key: tuple[str, ...] = field(repr=False)
    tls_cert: Path | None
    tls_key: Path | None
    tls_client_ca: Path | None
    max_calls: int
    max_pending_writes: int
    drain_seconds: float
    replicas: int
    cluster: ClusterSettings | None

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[!-~]+", key) for key in (*self.api_key, *self.read_only_api_key)):
            raise _invalid("An API key must be ASCII letters, digits or punctuation, and not empty.")
        if set(self.api_key) & set(self.read_only_api_key):
            raise _invalid("A key cannot be both read-only and read-write.")
        if not (is_loopback(self.host) or self.has_keys):
            raise _invalid(
                f"Other machines could reach {self.host!r}, so it needs a key: set SHAPESEEK_API_KEY, "
                "such as to the output of `openssl rand -hex 32`."
            )
        if self.tls_cert or self.tls_key or self.tls_client_ca:
            self._check_tls()

    def _check_tls(self) -> None:
        """gRPC would report any of these as a port that it cannot bind."""
        if not (self.tls_cert and self.tls_key):
            raise _invalid("TLS needs both --tls-cert and --tls-key.")
        context, files = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), f"{self.tls_cert} and {self.tls_key}"
        try:
            context.load_cert_chain(self.tls_cert, self.tls_key, password="")
            if self.tls_client_ca:
                files = str(self.tls_client_ca)
                context.load_verify_locations(self.tls_client_ca)
        except OSError as error:
            cause = getattr(error, "reason", error.strerror) or "they must be PEM, with no passphrase"
            raise _invalid(f"TLS cannot use {files}: {cause.lower().replace('_', ' ')}.") from error

    @property
    def has_keys(self) -> bool:
        return bool(self.api_key or self.read_only_api_key)

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def port_in_use(self, port: int, option: str) -> ShapeseekError:
        return ShapeseekError(
            Reason.PORT_IN_USE,
            f"Cannot listen on {self.address(port)}: the port is in use or reserved, or the host is not this "
            f"machine. Choose another with {option}.",
        )


def _invalid(message: str) -> ShapeseekError:
    return ShapeseekError(Reason.INVALID_SETTING, message)
