"""Serve the API's single calls over HTTP (POST /v1/Search, and so on), with the page, metrics and health."""

import asyncio
import resource
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import cast

import uvicorn
from google.protobuf.descriptor import MethodDescriptor
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.cancellation import cancellable, time_limit
from shapeseek.server.settings import ServerSettings
from shapeseek.server.transport.admission import CALL_KINDS, Admission
from shapeseek.server.transport.certificates import tls_context
from shapeseek.server.transport.http_connections import Connection, failure_reply, paced
from shapeseek.server.transport.http_json import json_of
from shapeseek.server.transport.http_openapi import openapi
from shapeseek.server.transport.http_requests import HTTP_METHODS, Body, message_of, read_body
from shapeseek.server.transport.origins import refuse_other_sites
from shapeseek.server.transport.peers import SMALL_BYTES
from shapeseek.v1 import KEY_HEADER

# HTTP has no deadline of its own.
DEADLINE_SECONDS = 60
# Connections that may wait for their callers, for each of `max_calls` and besides.
CONNECTIONS_A_CALL, SPARE_CONNECTIONS = 8, 256
PAGE = Path(__file__).parents[1] / "page"
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class HttpServer:
    """The HTTP port, which listens on a thread of its own from when it is made."""

    def __init__(self, admission: Admission, port: int) -> None:
        self._admission, settings = admission, admission.settings
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            listener = socket.create_server((settings.host, port), family=family)
        except OSError as error:
            raise settings.port_in_use(port, "--http-port") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Otherwise the kernel takes megabytes of a reply at once, and a slow reader seems to have stalled.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2 * SMALL_BYTES)
        self.address = (
            f"http{'s' if settings.tls_cert else ''}://{settings.address(listener.getsockname()[1])}"
        )
        self._threads = ThreadPoolExecutor(len(CALL_KINDS) * settings.max_calls)
        max_peers = CONNECTIONS_A_CALL * settings.max_calls + SPARE_CONNECTIONS
        if (files := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            max_peers = min(max_peers, files // 2)  # The store and gRPC need descriptors too.
        self.peers = admission.peers("http", max_peers)
        routes = [
            Route(f"/v1/{method.name}", partial(self._answer, method), methods=["POST"])
            for method in HTTP_METHODS
        ]
        routes += [Route("/metrics", self._metrics), Route("/health", self._health)]
        routes += [Route("/openapi.json", self._openapi)]
        routes += [
            Route(f"/page/{file.relative_to(PAGE).as_posix()}", partial(self._page_file, file))
            for file in PAGE.rglob("*")
            if file.suffix in _PAGE_TYPES
        ]
        routes += [Route("/", partial(self._page_file, PAGE / "index.html"))]
        configuration = uvicorn.Config(
            Starlette(routes=routes, exception_handlers={ShapeseekError: _failure, HTTPException: _no_route}),
            http=cast(
                type[Connection], partial(Connection, self.peers, settings.stall_seconds, _tls(settings))
            ),
            ws="none",
            log_config=None,
            timeout_graceful_shutdown=round(settings.drain_seconds),
        )
        self._server = uvicorn.Server(configuration)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def drain(self) -> Callable[[], object]:
        """Take no more calls, and return a function that waits for those under way."""
        self._server.should_exit = True
        return self._thread.join

    async def _health(self, _: Request) -> Response:
        self._admission.check_ready()
        if failure := self._admission.store_health.failure:
            return failure_reply(failure, HTTPStatus.SERVICE_UNAVAILABLE)
        return JSONResponse({"status": "SERVING"})

    async def _page_file(self, file: Path, request: Request) -> Response:
        """Serve a file of the web page, which holds no data and so needs no key."""
        refuse_other_sites(request.headers, self._admission.settings)
        return Response(file.read_bytes(), headers=_PAGE_HEADERS, media_type=_PAGE_TYPES[file.suffix])

    def _openapi(self, request: Request) -> Response:
        """Serve the API's description, which holds no data and so needs no key."""
        refuse_other_sites(request.headers, self._admission.settings)
        return JSONResponse(openapi())

    def _metrics(self, request: Request) -> Response:
        refuse_other_sites(request.headers, self._admission.settings)
        self._admission.keys.authorise(request.headers.get(KEY_HEADER, ""), writes=False)
        with self.peers.serving(request.state.peer):
            return Response(self._admission.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _answer(self, method: MethodDescriptor, request: Request) -> Response:
        refuse_other_sites(request.headers, self._admission.settings)
        self._admission.authorise(method, request.headers.get(KEY_HEADER, ""))
        peer = request.state.peer
        with self._admission.admitted(method):
            reply = await self._reply(method, request)
        self.peers.hold(peer, len(reply.body))
        return paced(reply, peer)

    async def _reply(self, method: MethodDescriptor, request: Request) -> Response:
        try:
            body = await read_body(request, partial(self.peers.hold, request.state.peer))
        except ClientDisconnect:
            raise ShapeseekError(Reason.CANCELLED, "The request was not sent whole.") from None
        with self._admission.slot(method), self.peers.serving(request.state.peer):
            gone = asyncio.ensure_future(request.receive())  # All that can still arrive is a disconnection.
            try:
                return await asyncio.wrap_future(self._threads.submit(self._call, method, body, gone.done))
            finally:
                gone.cancel()

    def _call(self, method: MethodDescriptor, body: Body, is_gone: Callable[[], bool]) -> Response:
        message = message_of(method, body)
        deadline = time.monotonic() + DEADLINE_SECONDS

        def check_wanted() -> None:
            if is_gone():
                raise ShapeseekError(Reason.CANCELLED, "The caller has gone, and the work was stopped.")

        def keep_waiting() -> bool:
            return not is_gone() and self._admission.may_wait(method, deadline - time.monotonic())

        with cancellable(check_wanted), time_limit(DEADLINE_SECONDS):
            reply = self._admission.service.call(method.name, message, keep_waiting)
        return JSONResponse(json_of(reply, body.is_plain))


def _tls(settings: ServerSettings) -> ssl.SSLContext | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    return tls_context(settings.tls_cert, settings.tls_key, settings.tls_client_ca)


async def _failure(_: Request, error: Exception) -> Response:
    assert isinstance(error, ShapeseekError)
    return failure_reply(error)


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{error.detail}. Each call is a POST, such as to /v1/Search, and /openapi.json lists them."
    reply = failure_reply(invalid(message), error.status_code)
    reply.headers.update(error.headers or {})
    return reply
