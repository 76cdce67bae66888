"""Serve the API over gRPC."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from shapeseek.errors import ShapeseekError
from shapeseek.server.failures import codes_for
from shapeseek.server.listening import DRAIN_SECONDS, HOST, port_in_use
from shapeseek.server.service import Service
from shapeseek.v1 import ERROR_DOMAIN, MESSAGE_OPTIONS, REASON_TRAILER, SERVICE

# Many more than the cores, since a write that waits for the indexer holds a thread.
THREADS = 128
# A wait gives up this long before the deadline, so that its explanation arrives in time.
REPLY_SECONDS = 0.25


@contextmanager
def serving_grpc(service: Service, port: int) -> Iterator[str]:
    """Run a warm server, and yield its address. Port 0 picks a free one."""
    stopping = threading.Event()
    handlers = {method.name: _handler(service, method, stopping) for method in SERVICE.methods}
    server = grpc.server(
        ThreadPoolExecutor(THREADS),
        [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
        # With port reuse, a second server would silently take half of the first one's calls.
        options=[*MESSAGE_OPTIONS, ("grpc.so_reuseport", 0)],
    )
    try:
        port = server.add_insecure_port(f"{HOST}:{port}")
    except RuntimeError as error:
        raise port_in_use(port, "--port") from error
    service.searches.warm_up()
    server.start()
    try:
        yield f"{HOST}:{port}"
    finally:
        stopping.set()
        server.stop(DRAIN_SECONDS).wait()


def _handler(
    service: Service, method: MethodDescriptor, stopping: threading.Event
) -> "grpc.RpcMethodHandler[Any, Any]":
    def handle(request: Any, context: grpc.ServicerContext) -> Any:
        def keep_waiting() -> bool:
            return context.is_active() and context.time_remaining() > REPLY_SECONDS and not stopping.is_set()

        try:
            return service.call(method.name, request, keep_waiting)
        except ShapeseekError as error:
            _abort(context, error)

    make: Any = (
        grpc.stream_stream_rpc_method_handler
        if method.server_streaming
        else grpc.unary_unary_rpc_method_handler
    )
    request_type, response_type = map(
        message_factory.GetMessageClass, (method.input_type, method.output_type)
    )
    return make(handle, request_type.FromString, response_type.SerializeToString)  # type: ignore[no-any-return]


def _abort(context: grpc.ServicerContext, error: ShapeseekError) -> NoReturn:
    code = codes_for(error.reason)[0]
    # Trailers may hold 8 KiB, and carry the message twice, once percent-encoded.
    message = error.message.encode()[:1_000].decode(errors="ignore")
    detail = any_pb2.Any()
    detail.Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain=ERROR_DOMAIN))
    status = rpc_status.to_status(status_pb2.Status(code=code.value[0], message=message, details=[detail]))
    context.set_trailing_metadata((*status.trailing_metadata, (REASON_TRAILER, error.reason.value)))
    context.abort(code, message)
