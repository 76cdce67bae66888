"""Carry calls to a server."""

from collections.abc import Iterator
from typing import Any, Protocol

import grpc

from shapeseek.client.errors import ShapeseekError, error_for
from shapeseek.v1 import MESSAGE_OPTIONS, REASON_TRAILER
from shapeseek.v1.shapeseek_pb2_grpc import ShapeSeekServiceStub

# gRPC's own back-off grows to two minutes, during which a restarted server would seem to be down.
_RECONNECT_OPTIONS = (("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 1_000))


class Transport(Protocol):
    def call(self, method: str, request: Any) -> Any:
        """The reply to a request; or, for a streaming method, the list of replies to an iterator of them."""

    def close(self) -> None: ...


class GrpcTransport:
    def __init__(self, address: str, timeout: float | None) -> None:
        self._address, self._timeout = address, timeout
        self._channel = grpc.insecure_channel(address, [*MESSAGE_OPTIONS, *_RECONNECT_OPTIONS])
        self._stub = ShapeSeekServiceStub(self._channel)

    def call(self, method: str, request: Any) -> Any:
        try:
            reply = getattr(self._stub, method)(request, timeout=self._timeout)
            return list(reply) if isinstance(reply, Iterator) else reply
        except grpc.RpcError as error:
            raise self._explained(error) from None

    def close(self) -> None:
        self._channel.close()

    def _explained(self, error: Any) -> ShapeseekError:
        if reason := dict(error.trailing_metadata() or ()).get(REASON_TRAILER):
            return error_for(reason, error.details())
        if error.code() is grpc.StatusCode.UNAVAILABLE:
            message = f"No server answers at {self._address}; `shapeseek up` starts one. ({error.details()})"
            return error_for("UNAVAILABLE", message)
        if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            return error_for(
                "DEADLINE_EXCEEDED", f"{self._address} gave no answer within {self._timeout} seconds."
            )
        return error_for(error.code().name, error.details())
