"""Serve the API's single calls as JSON over HTTP: POST /v1/Search, and so on."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import uvicorn
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import refuse_above
from shapeseek.server.failures import codes_for
from shapeseek.server.listening import DRAIN_SECONDS, HOST, port_in_use
from shapeseek.server.service import Service
from shapeseek.v1 import MAX_MESSAGE_BYTES, SERVICE

# HTTP has no deadline for a write's `wait` to follow.
WAIT_SECONDS = 60


@contextmanager
def serving_http(service: Service, port: int) -> Iterator[str]:
    """Yields the address. Port 0 picks a free one."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise port_in_use(port, "--http-port") from error
    stopping = threading.Event()
    routes = [
        Route(f"/v1/{method.name}", partial(_answer, service, method, stopping), methods=["POST"])
        for method in SERVICE.methods
        if not method.client_streaming
    ]
    server = uvicorn.Server(
        uvicorn.Config(Starlette(routes=routes), log_config=None, timeout_graceful_shutdown=DRAIN_SECONDS)
    )
    thread = threading.Thread(target=server.run, args=([listener],))
    with listener:
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            stopping.set()
            server.should_exit = True
            thread.join()


async def _answer(
    service: Service, method: MethodDescriptor, stopping: threading.Event, request: Request
) -> JSONResponse:
    try:
        _refuse_other_sites(request)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            refuse_above(len(body), MAX_MESSAGE_BYTES, "bytes in a request")
        return await run_in_threadpool(_call, service, method, bytes(body), stopping)
    except ShapeseekError as error:
        return JSONResponse(
            {"error": {"reason": error.reason, "message": error.message}}, codes_for(error.reason)[1]
        )


def _refuse_other_sites(request: Request) -> None:
    """A browser lets any page post to loopback, and a page can point its own name at it to read the reply."""
    host = request.headers.get("host", "")
    if (
        host.partition(":")[0] not in (HOST, "localhost")
        or request.headers.get("origin", f"http://{host}") != f"http://{host}"
    ):
        raise ShapeseekError(
            Reason.FOREIGN_ORIGIN,
            f"Only requests to {HOST} or localhost, and from no other site, are served.",
        )


def _call(service: Service, method: MethodDescriptor, body: bytes, stopping: threading.Event) -> JSONResponse:
    try:
        message = json_format.Parse(body or b"{}", message_factory.GetMessageClass(method.input_type)())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise ShapeseekError(
            Reason.INVALID_ARGUMENT, f"The body is no {method.input_type.name}: {str(error)[:300]}"
        ) from error
    deadline = time.monotonic() + WAIT_SECONDS
    reply = service.call(method.name, message, lambda: time.monotonic() < deadline and not stopping.is_set())
    return JSONResponse(
        json_format.MessageToDict(
            reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
    )
