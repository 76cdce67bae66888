"""The gRPC API, `shapeseek.v1`, and what both of its ends must agree on."""

from shapeseek.v1.shapeseek_pb2 import DESCRIPTOR

SERVICE = DESCRIPTOR.services_by_name["ShapeSeekService"]
DEFAULT_PORT = 50051
KEY_HEADER = "authorization"
KEY_SCHEME = "Bearer"
ERROR_DOMAIN = "shapeseek"
REASON_TRAILER = "shapeseek-reason"
"""Repeats an ErrorInfo's reason, for clients that have no google.rpc messages."""

MAX_IMAGE_BYTES = 64 << 20
# gRPC refuses over 4 MiB by default, at both ends. This admits a comparison of two of the largest images.
MAX_MESSAGE_BYTES = 2 * MAX_IMAGE_BYTES + (1 << 20)
MESSAGE_OPTIONS = (("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),)
# gRPC's own back-off grows to two minutes, during which a restarted server would seem to be down.
RECONNECT_OPTIONS = (("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 1_000))
