"""Map the reasons for failures to gRPC and HTTP status codes."""

from http import HTTPStatus

import grpc

from shapeseek.errors import Reason

_NOT_FOUND = grpc.StatusCode.NOT_FOUND, HTTPStatus.NOT_FOUND
_INTERNAL = grpc.StatusCode.INTERNAL, HTTPStatus.INTERNAL_SERVER_ERROR
_UNAVAILABLE = grpc.StatusCode.UNAVAILABLE, HTTPStatus.SERVICE_UNAVAILABLE
_TOO_LATE = grpc.StatusCode.DEADLINE_EXCEEDED, HTTPStatus.GATEWAY_TIMEOUT
_BUSY = grpc.StatusCode.RESOURCE_EXHAUSTED, HTTPStatus.TOO_MANY_REQUESTS
_DENIED = grpc.StatusCode.PERMISSION_DENIED, HTTPStatus.FORBIDDEN
_CODES = {
    Reason.IMAGE_NOT_FOUND: _NOT_FOUND,
    Reason.COLLECTION_NOT_FOUND: _NOT_FOUND,
    Reason.WRITE_NOT_FOUND: _NOT_FOUND,
    Reason.ORIGINAL_GONE: _NOT_FOUND,
    Reason.HISTORY_LOST: (grpc.StatusCode.OUT_OF_RANGE, HTTPStatus.GONE),
    Reason.WRITE_PENDING: _TOO_LATE,
    Reason.DEADLINE_EXCEEDED: _TOO_LATE,
    Reason.CANCELLED: (grpc.StatusCode.CANCELLED, HTTPStatus.REQUEST_TIMEOUT),
    Reason.QUEUE_FULL: _BUSY,
    Reason.OVERLOADED: _BUSY,
    Reason.NOT_READY: _UNAVAILABLE,
    Reason.STORE_UNAVAILABLE: _UNAVAILABLE,
    Reason.SHARD_UNAVAILABLE: _UNAVAILABLE,
    Reason.STORE_FULL: (grpc.StatusCode.RESOURCE_EXHAUSTED, HTTPStatus.INSUFFICIENT_STORAGE),
    Reason.STORE_DAMAGED: (grpc.StatusCode.DATA_LOSS, HTTPStatus.INTERNAL_SERVER_ERROR),
    Reason.KEY_REQUIRED: (grpc.StatusCode.UNAUTHENTICATED, HTTPStatus.UNAUTHORIZED),
    Reason.KEY_READ_ONLY: _DENIED,
    Reason.FOREIGN_ORIGIN: _DENIED,
    Reason.EXTRACTION_FAILED: _INTERNAL,
    Reason.INTERNAL: _INTERNAL,
}


def codes_for(reason: Reason) -> tuple[grpc.StatusCode, HTTPStatus]:
    """Return a reason's gRPC and HTTP status codes. By default they blame the request."""
    return _CODES.get(reason, (grpc.StatusCode.INVALID_ARGUMENT, HTTPStatus.BAD_REQUEST))
