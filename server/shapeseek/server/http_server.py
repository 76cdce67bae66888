"""Serve the API's single calls over HTTP (POST /v1/Search, and so on), with the page, metrics and health."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import uvicorn
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from shapeseek.cluster.settings import is_loopback
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import cancellable
from shapeseek.server.admission import Admission
from shapeseek.server.failures import codes_for
from shapeseek.server.http_requests import Body, message_of, read_body
from shapeseek.v1 import KEY_HEADER, KEY_SCHEME, SERVICE

# HTTP has no deadline of its own.
DEADLINE_SECONDS = 60
PAGE = Path(__file__).with_name("page")
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class HttpServer:
    def __init__(self, admission: Admission, port: int) -> None:
        self._admission, settings = admission, admission.settings
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            listener = socket.create_server((settings.host, port), family=family)
        except OSError as error:
            raise settings.port_in_use(port, "--http-port") from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = (
            f"http{'s' if settings.tls_cert else ''}://{settings.address(listener.getsockname()[1])}"
        )
        self._threads = ThreadPoolExecutor(2 * settings.max_calls)
        routes = [
            Route(f"/v1/{method.name}", partial(self._answer, method), methods=["POST"])
            for method in SERVICE.methods
            if not method.client_streaming
        ]
        routes += [Route("/metrics", self._metrics), Route("/health", self._health)]
        routes += [Route(f"/page/{file.name}", partial(self._page_file, file)) for file in PAGE.iterdir()]
        routes += [Route("/", partial(self._page_file, PAGE / "index.html"))]
        configuration = uvicorn.Config(
            Starlette(
                routes=routes, exception_handlers={ShapeseekError: _failure, ClientDisconnect: _nothing}
            ),
            log_config=None,
            timeout_graceful_shutdown=round(settings.drain_seconds),
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            ssl_ca_certs=settings.tls_client_ca,
            ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
        )
        self._server = uvicorn.Server(configuration)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def drain(self) -> Callable[[], object]:
        """Take no more calls. Returns a function that waits for those under way."""
        self._server.should_exit = True
        return self._thread.join

    async def _health(self, _: Request) -> Response:
        self._admission.check_ready()
        return JSONResponse({"status": "SERVING"})

    async def _page_file(self, file: Path, request: Request) -> Response:
        """It needs no key, since it holds no data."""
        self._refuse_other_sites(request)
        return Response(file.read_bytes(), headers=_PAGE_HEADERS, media_type=_PAGE_TYPES[file.suffix])

    def _metrics(self, request: Request) -> Response:
        self._refuse_other_sites(request)
        self._admission.keys.authorise(request.headers.get(KEY_HEADER, ""), writes=False)
        return Response(self._admission.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _answer(self, method: MethodDescriptor, request: Request) -> Response:
        self._refuse_other_sites(request)
        self._admission.authorise(method, request.headers.get(KEY_HEADER, ""))
        with self._admission.admitted(method):
            body = await read_body(request)
            gone = asyncio.ensure_future(request.receive())  # All that can still arrive is a disconnection.
            try:
                return await asyncio.wrap_future(self._threads.submit(self._call, method, body, gone.done))
            finally:
                gone.cancel()

    def _refuse_other_sites(self, request: Request) -> None:
        """Any page may post to loopback, and can point its own name at it to read the reply.

        Such a page has no key, so a server with keys may go by any name.
        """
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not (self._admission.settings.has_keys or is_loopback(name)):
            raise ShapeseekError(Reason.FOREIGN_ORIGIN, "Without keys, only requests to loopback are served.")
        if origin not in (None, f"http://{host}", f"https://{host}"):
            raise ShapeseekError(Reason.FOREIGN_ORIGIN, "Requests from another site's page are not served.")

    def _call(self, method: MethodDescriptor, body: Body, is_gone: Callable[[], bool]) -> Response:
        message = message_of(method, body)
        deadline = time.monotonic() + DEADLINE_SECONDS

        def check_wanted() -> None:
            if is_gone():
                raise ShapeseekError(Reason.CANCELLED, "The caller has gone, and the work was stopped.")
            if time.monotonic() > deadline:
                raise ShapeseekError(
                    Reason.DEADLINE_EXCEEDED, f"The call took over {DEADLINE_SECONDS} seconds."
                )

        def keep_waiting() -> bool:
            return not is_gone() and self._admission.may_wait(deadline - time.monotonic())

        with cancellable(check_wanted):
            reply = self._admission.service.call(method.name, message, keep_waiting)
        return JSONResponse(
            json_format.MessageToDict(
                reply, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
            )
        )


async def _failure(_: Request, error: Exception) -> Response:
    assert isinstance(error, ShapeseekError)
    return JSONResponse(
        {"error": {"reason": error.reason, "message": error.message}},
        codes_for(error.reason)[1],
        {"WWW-Authenticate": KEY_SCHEME} if error.reason is Reason.KEY_REQUIRED else None,
    )


async def _nothing(_: Request, __: Exception) -> Response:
    return Response(status_code=codes_for(Reason.CANCELLED)[1])
