"""What the gRPC and the HTTP listener share."""

from shapeseek.errors import Reason, ShapeseekError

HOST = "127.0.0.1"
DRAIN_SECONDS = 5


def port_in_use(port: int, option: str) -> ShapeseekError:
    message = (
        f"Cannot listen on {HOST}:{port}: the port is in use, or reserved. Choose another with {option}."
    )
    return ShapeseekError(Reason.PORT_IN_USE, message)
