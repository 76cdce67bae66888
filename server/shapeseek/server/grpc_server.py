"""Serve the API over gRPC, with the standard health and reflection services."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from grpc_status import rpc_status

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import cancellable, checkpoint
from shapeseek.server.admission import Admission
from shapeseek.server.failures import codes_for
from shapeseek.server.settings import ServerSettings
from shapeseek.v1 import ERROR_DOMAIN, KEY_HEADER, MESSAGE_OPTIONS, REASON_TRAILER, SERVICE

# Beyond those of admitted calls: for refusals, health checks and reflection.
SPARE_THREADS = 256
_METHODS = {f"/{SERVICE.full_name}/{method.name}": method for method in SERVICE.methods}


class GrpcServer:
    """It answers health checks from the start, and says that it serves only once it is opened."""

    def __init__(self, admission: Admission) -> None:
        self._settings = settings = admission.settings
        threads = 2 * settings.max_calls + SPARE_THREADS
        handlers = {method.name: _handler(admission, method) for method in SERVICE.methods}
        self._server = grpc.server(
            ThreadPoolExecutor(threads),
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
            [_KeyCheck(admission)] if settings.has_keys else [],
            # With port reuse, a second server would silently take half of the first one's calls.
            options=[*MESSAGE_OPTIONS, ("grpc.so_reuseport", 0)],
            maximum_concurrent_rpcs=threads,
        )
        self._health = health.HealthServicer()
        self._say(health_pb2.HealthCheckResponse.NOT_SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        self.address = settings.address(_bind(self._server, settings))
        self._server.start()

    def _say(self, state: Any) -> None:
        for service in ("", SERVICE.full_name):
            self._health.set(service, state)

    def open(self) -> None:
        self._say(health_pb2.HealthCheckResponse.SERVING)

    def drain(self) -> Callable[[], object]:
        """Take no more calls. Returns a function that waits for those under way."""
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


class _KeyCheck(grpc.ServerInterceptor):
    """Only health is open to all, since an orchestrator's probe can send no key."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        path = handler_call_details.method or ""
        header = dict(handler_call_details.invocation_metadata).get(KEY_HEADER, "")
        try:
            if path in _METHODS:
                self._admission.authorise(_METHODS[path], header)
            elif not path.startswith(f"/{health.SERVICE_NAME}/"):
                self._admission.keys.authorise(header, writes=False)
        except ShapeseekError as error:
            # As a stream, whatever the method, so that no request is read.
            return grpc.stream_stream_rpc_method_handler(partial(_refuse, error))
        return continuation(handler_call_details)


def _refuse(error: ShapeseekError, _: Any, context: grpc.ServicerContext) -> NoReturn:
    _abort(context, error)


def _handler(admission: Admission, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
    @contextmanager
    def under_way(context: grpc.ServicerContext) -> Iterator[Callable[[], bool]]:
        def keep_waiting() -> bool:
            return context.is_active() and admission.may_wait(context.time_remaining())

        try:
            with admission.admitted(method), cancellable(partial(check_wanted, context)):
                checkpoint()
                yield keep_waiting
        except ShapeseekError as error:
            _abort(context, error)

    def answer(request: Any, context: grpc.ServicerContext) -> Any:
        with under_way(context) as keep_waiting:
            return admission.service.call(method.name, request, keep_waiting)

    def answer_each(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        with under_way(context) as keep_waiting:
            yield from admission.service.stream(method.name, _until_cancelled(requests), keep_waiting)

    request_type, response_type = map(
        message_factory.GetMessageClass, (method.input_type, method.output_type)
    )
    coding = request_type.FromString, response_type.SerializeToString
    if method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(answer_each, *coding)
    return grpc.unary_unary_rpc_method_handler(answer, *coding)


def _until_cancelled(requests: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from requests
    except grpc.RpcError:
        raise ShapeseekError(Reason.CANCELLED, "The caller ended the stream.") from None


def check_wanted(context: grpc.ServicerContext) -> None:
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
