"""Serve the API over gRPC, with the standard health and reflection services."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.cancellation import cancellable, checkpoint
from shapeseek.server.settings import ServerSettings
from shapeseek.server.transport.admission import CALL_KINDS, Admission
from shapeseek.server.transport.failures import codes_for
from shapeseek.server.transport.peers import Peers
from shapeseek.v1 import ERROR_DOMAIN, KEY_HEADER, MESSAGE_OPTIONS, REASON_TRAILER, SERVICE

# Calls that may wait for their callers, each on a thread, for each of `max_calls` and besides.
WAITING_A_CALL, SPARE_WAITING = 2, 128
# For refusals and health checks, and for calls that were dropped a moment ago.
SPARE_THREADS = 256
# gRPC does not show how much of a message has passed, so a whole one may take this many times a stall.
MESSAGE_STALLS = 10
# A connection with no call is closed after this long, and a client opens another when it needs one.
IDLE_SECONDS = 300
_METHODS = {f"/{SERVICE.full_name}/{method.name}": method for method in SERVICE.methods}

# Stops the wait for the current call's peer. gRPC gives each call a context of its own.
_serving: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("serving")


class GrpcServer:
    """The gRPC port. It answers health checks from the start, with what `report_health` was last told."""

    def __init__(self, admission: Admission) -> None:
        self._settings = settings = admission.settings
        max_waiting = WAITING_A_CALL * settings.max_calls + SPARE_WAITING
        threads = len(CALL_KINDS) * settings.max_calls + max_waiting + SPARE_THREADS
        self.peers = admission.peers("grpc", max_waiting)
        handlers = {method.name: _handler(admission, method) for method in SERVICE.methods}
        self._server = grpc.server(
            ThreadPoolExecutor(threads),
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
            [_Gate(admission, self.peers)],
            options=[
                *MESSAGE_OPTIONS,
                # With port reuse, a second server would silently take half of the first one's calls.
                ("grpc.so_reuseport", 0),
                ("grpc.server_handshake_timeout_ms", round(1000 * settings.stall_seconds)),
                ("grpc.max_connection_idle_ms", 1000 * IDLE_SECONDS),
            ],
            maximum_concurrent_rpcs=threads,
        )
        # Otherwise it sends to watchers under its lock, and one that does not read stops every check.
        self._health = health.HealthServicer(experimental_non_blocking=False)
        self._is_serving = True
        self.report_health(is_serving=False)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        self.address = settings.address(_bind(self._server, settings))
        self._server.start()

    def report_health(self, is_serving: bool) -> None:
        """Set the answer to health checks, and tell watchers if it has changed."""
        if is_serving != self._is_serving:
            self._is_serving, states = is_serving, health_pb2.HealthCheckResponse
            for service in ("", SERVICE.full_name):
                self._health.set(service, states.SERVING if is_serving else states.NOT_SERVING)

    def drain(self) -> Callable[[], object]:
        """Take no more calls, and return a function that waits for those under way."""
        self._health.enter_graceful_shutdown()
        return self._server.stop(self._settings.drain_seconds).wait


def _bind(server: grpc.Server, settings: ServerSettings) -> int:
    address = settings.address(settings.port)
    try:
        if not (settings.tls_cert and settings.tls_key):
            return server.add_insecure_port(address)
        authority = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
        identity = [(settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())]
        return server.add_secure_port(
            address, grpc.ssl_server_credentials(identity, authority, require_client_auth=bool(authority))
        )
    except RuntimeError as error:
        raise settings.port_in_use(settings.port, "--port") from error


class _Gate(grpc.ServerInterceptor):
    """Checks each call's key, and makes the call one of the peers for as long as it lasts."""

    def __init__(self, admission: Admission, peers: Peers) -> None:
        self._admission, self._peers = admission, peers

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        path = handler_call_details.method or ""
        header = dict(handler_call_details.invocation_metadata).get(KEY_HEADER, "")
        try:
            if path in _METHODS:
                self._admission.authorise(_METHODS[path], header)
            elif not path.startswith(f"/{health.SERVICE_NAME}/"):  # An orchestrator's probe can send no key.
                self._admission.keys.authorise(header, writes=False)
        except ShapeseekError as error:
            # As a stream, whatever the method, so that no request is read.
            return grpc.stream_stream_rpc_method_handler(partial(_refuse, error))
        if not (handler := continuation(handler_call_details)):
            return None
        # Requests are always read as a stream, since gRPC would wait for a single one out of sight.
        kind: Any = (
            grpc.stream_stream_rpc_method_handler
            if handler.response_streaming
            else grpc.stream_unary_rpc_method_handler
        )
        return kind(partial(self._answer, handler))

    def _answer(self, handler: Any, messages: Iterator[bytes], context: grpc.ServicerContext) -> Any:
        # A stream may be idle for as long as there is room for it.
        timeout = MESSAGE_STALLS * self._admission.settings.stall_seconds
        peer = self._peers.add(
            lambda _: context.cancel(), math.inf if handler.response_streaming else timeout
        )
        if not context.add_callback(partial(self._peers.remove, peer)):
            self._peers.remove(peer)
        _serving.set(partial(self._peers.serving, peer))

        def parsed(message: bytes) -> Any:
            try:
                return handler.request_deserializer(message)
            except DecodeError as error:
                _abort(context, invalid(f"The request is malformed: {error}"))

        def serialised(reply: Any) -> bytes:
            content: bytes = handler.response_serializer(reply)
            self._peers.hold(peer, len(content))
            return content

        def each_serialised(replies: Iterator[Any]) -> Iterator[bytes]:
            for reply in replies:
                yield serialised(reply)
                self._peers.hold(peer, 0)

        requests = map(parsed, messages)
        if handler.request_streaming:
            return each_serialised(handler.stream_stream(requests, context))
        if (request := next(requests, None)) is None:
            _abort(context, invalid("The call needs one request message."))
        if handler.response_streaming:
            return each_serialised(handler.unary_stream(request, context))
        return serialised(handler.unary_unary(request, context))


def _refuse(error: ShapeseekError, _: Any, context: grpc.ServicerContext) -> NoReturn:
    _abort(context, error)


def _handler(admission: Admission, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
    @contextmanager
    def admitted(context: grpc.ServicerContext) -> Iterator[None]:
        try:
            with admission.admitted(method):
                yield
        except ShapeseekError as error:
            _abort(context, error)

    def keep_waiting(context: grpc.ServicerContext) -> bool:
        return context.is_active() and admission.may_wait(method, context.time_remaining())

    @contextmanager
    def at_work(context: grpc.ServicerContext, wait: bool = False) -> Iterator[None]:
        with cancellable(partial(check_wanted, context)), admission.slot(method, wait):
            checkpoint()
            with _serving.get()():
                yield

    def answer(request: Any, context: grpc.ServicerContext) -> Any:
        with admitted(context), at_work(context):
            return admission.service.call(method.name, request, partial(keep_waiting, context))

    def answer_each(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        with admitted(context):
            for number, request in enumerate(_until_cancelled(requests)):
                # A stream has a slot only while a message is worked on. Once begun, it is not refused.
                with at_work(context, wait=number > 0):
                    waiting = partial(keep_waiting, context)
                    replies = list(admission.service.stream(method.name, iter([request]), waiting))
                yield from replies

    def answer_without_end(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with admitted(context):
            replies = admission.service.stream(method.name, request, partial(keep_waiting, context))
            for number in count():
                # A caller that has stopped reading holds no slot.
                with at_work(context, wait=number > 0):
                    reply = next(replies)
                yield reply

    request_type, response_type = map(
        message_factory.GetMessageClass, (method.input_type, method.output_type)
    )
    coding = request_type.FromString, response_type.SerializeToString
    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(answer_each, *coding)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(answer_without_end, *coding)
    return grpc.unary_unary_rpc_method_handler(answer, *coding)


def _until_cancelled(requests: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from requests
    except grpc.RpcError:
        raise ShapeseekError(Reason.CANCELLED, "The caller ended the stream.") from None


def check_wanted(context: grpc.ServicerContext) -> None:
    """Raise if a call's deadline has passed or its caller has cancelled it."""
    if context.time_remaining() <= 0:
        raise ShapeseekError(Reason.DEADLINE_EXCEEDED, "The deadline passed, and the work was stopped.")
    if not context.is_active():
        raise ShapeseekError(Reason.CANCELLED, "The call was cancelled, and the work was stopped.")


def _abort(context: grpc.ServicerContext, error: ShapeseekError) -> NoReturn:
    code = codes_for(error.reason)[0]
    # Trailers may hold 8 KiB, and carry the message twice, once percent-encoded.
    message = error.message.encode(errors="replace")[:1_000].decode(errors="ignore")
    detail = any_pb2.Any()
    detail.Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=ERROR_DOMAIN))
    status = rpc_status.to_status(status_pb2.Status(code=code.value[0], message=message, details=[detail]))
    context.set_trailing_metadata((*status.trailing_metadata, (REASON_TRAILER, error.reason.value)))
    context.abort(code, message)
