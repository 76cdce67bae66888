"""How a server listens, and to whom."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from shapeseek.cluster.settings import ClusterSettings, is_loopback
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid_setting
from shapeseek.server.transport.certificates import check_certificate


@dataclass(frozen=True)
class ServerSettings:
    """The options of `serve`. Making one raises INVALID_SETTING if they are unsafe or cannot work."""

    host: str
    port: int
    http_port: int | None
    api_key: tuple[str, ...] = field(repr=False)
    read_only_api_key: tuple[str, ...] = field(repr=False)
    tls_cert: Path | None
    tls_key: Path | None
    tls_client_ca: Path | None
    public_url: tuple[str, ...]
    max_calls: int
    processes: int | None
    stall_seconds: float
    max_pending_writes: int
    drain_seconds: float
    replicas: int
    cluster: ClusterSettings | None

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[!-~]+", key) for key in (*self.api_key, *self.read_only_api_key)):
            raise invalid_setting("An API key must be ASCII letters, digits or punctuation, and not empty.")
        if set(self.api_key) & set(self.read_only_api_key):
            raise invalid_setting("A key cannot be both read-only and read-write.")
        if not (is_loopback(self.host) or self.has_keys):
            raise invalid_setting(
                f"Other machines could reach {self.host!r}, so it needs a key: set SHAPESEEK_API_KEY, "
                "such as to the output of `openssl rand -hex 32`."
            )
        if self.tls_cert and self.tls_key:
            check_certificate(self.tls_cert, self.tls_key, self.tls_client_ca)
        elif self.tls_cert or self.tls_key or self.tls_client_ca:
            raise invalid_setting("TLS needs both --tls-cert and --tls-key.")
        _ = self.public_origins

    @cached_property
    def public_origins(self) -> list[str]:
        """The public URLs as a browser writes them in an Origin header."""
        return [_origin(url) for url in self.public_url]

    @property
    def has_keys(self) -> bool:
        """Whether callers need an API key."""
        return bool(self.api_key or self.read_only_api_key)

    def address(self, port: int) -> str:
        """Return HOST:PORT for one of the server's ports, with an IPv6 host in brackets."""
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def port_in_use(self, port: int, option: str) -> ShapeseekError:
        """Return the error for a port that cannot be bound. `option` is the one that sets it."""
        return ShapeseekError(
            Reason.PORT_IN_USE,
            f"Cannot listen on {self.address(port)}: the port is in use or reserved, or the host is not this "
            f"machine. Choose another with {option}.",
        )


def _origin(url: str) -> str:
    parts = re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?(/.*)?", url.lower())
    if not parts:
        raise invalid_setting(f"--public-url must look like https://shapes.example.com, and is {url!r}.")
    scheme, host, port, _ = parts.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"
