"""The errors that the client raises."""

from collections.abc import Sequence

from shapeseek.client.results import Write


class ShapeseekError(Exception):
    """The base of the client's errors. `reason` is a stable name, and `message` gives the cause."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class InvalidInputError(ShapeseekError, ValueError):
    """The image, polygon or option is at fault; the same call will fail again."""


class NotFoundError(ShapeseekError, LookupError):
    """The image, collection, write or folder does not exist."""


class DeadlineError(ShapeseekError, TimeoutError):
    """The time ran out. With the reason WRITE_PENDING, the writes are kept."""


class UnavailableError(ShapeseekError, ConnectionError):
    """The server or its store cannot be reached; a later try may work."""


class BusyError(ShapeseekError):
    """The server or its queue is full, and did nothing; a later try may work."""


class AccessError(ShapeseekError, PermissionError):
    """The API key is missing, wrong, or read-only."""


class HistoryLostError(ShapeseekError):
    """The store cannot go on from a resume token. Start again without one."""


class WriteError(ShapeseekError):
    """Some writes of a call failed, and all the others went ahead. `reason` is the first failure's."""

    def __init__(self, writes: Sequence[Write]) -> None:
        self.writes = list(writes)
        self.failed = [write for write in writes if write.state == "failed"]
        first = self.failed[0]
        message = (
            f"{len(self.failed)} of {len(writes)} writes failed. The first, {first.id!r}: {first.message}"
        )
        super().__init__(first.reason or "", message)
        self.args = (self.writes,)


def error_for(reason: str, message: str) -> ShapeseekError:
    """Return an error of the class that fits the reason."""
    match reason:
        case (
            "FOLDER_NOT_FOUND"
            | "IMAGE_NOT_FOUND"
            | "COLLECTION_NOT_FOUND"
            | "WRITE_NOT_FOUND"
            | "ORIGINAL_GONE"
        ):
            return NotFoundError(reason, message)
        case "WRITE_PENDING" | "DEADLINE_EXCEEDED":
            return DeadlineError(reason, message)
        case "HISTORY_LOST":
            return HistoryLostError(reason, message)
        case "QUEUE_FULL" | "OVERLOADED":
            return BusyError(reason, message)
        case "KEY_REQUIRED" | "KEY_READ_ONLY":
            return AccessError(reason, message)
        case (
            "UNAVAILABLE"
            | "NOT_READY"
            | "STORE_UNAVAILABLE"
            | "SHARD_UNAVAILABLE"
            | "STORE_FULL"
            | "STORE_NOT_FOUND"
            | "STORE_TOO_NEW"
        ):
            return UnavailableError(reason, message)
        case (
            "EMPTY_IMAGE"
            | "NOT_AN_IMAGE"
            | "DAMAGED_IMAGE"
            | "UNSUPPORTED_IMAGE"
            | "NO_SHAPE_FOUND"
            | "INVALID_POLYGON"
            | "INVALID_ARGUMENT"
            | "INVALID_FILTER"
            | "LIMIT_EXCEEDED"
            | "UNREADABLE_FILE"
            | "FOLDER_EMPTY"
            | "FOLDER_NAME_TAKEN"
            | "INVALID_METADATA_FILE"
            | "INVALID_SETTING"
        ):
            return InvalidInputError(reason, message)
    return ShapeseekError(reason, message)
