"""How each reason for a failure shows in gRPC and in HTTP."""

from http import HTTPStatus

import grpc

from shapeseek.errors import Reason

_NOT_FOUND = grpc.StatusCode.NOT_FOUND, HTTPStatus.NOT_FOUND
_INTERNAL = grpc.StatusCode.INTERNAL, HTTPStatus.INTERNAL_SERVER_ERROR
_CODES = {
    Reason.IMAGE_NOT_FOUND: _NOT_FOUND,
    Reason.COLLECTION_NOT_FOUND: _NOT_FOUND,
    Reason.WRITE_NOT_FOUND: _NOT_FOUND,
    Reason.WRITE_PENDING: (grpc.StatusCode.DEADLINE_EXCEEDED, HTTPStatus.GATEWAY_TIMEOUT),
    Reason.STORE_UNAVAILABLE: (grpc.StatusCode.UNAVAILABLE, HTTPStatus.SERVICE_UNAVAILABLE),
    Reason.FOREIGN_ORIGIN: (grpc.StatusCode.PERMISSION_DENIED, HTTPStatus.FORBIDDEN),
    Reason.EXTRACTION_FAILED: _INTERNAL,
    Reason.INTERNAL: _INTERNAL,
}


def codes_for(reason: Reason) -> tuple[grpc.StatusCode, HTTPStatus]:
    return _CODES.get(reason, (grpc.StatusCode.INVALID_ARGUMENT, HTTPStatus.BAD_REQUEST))
