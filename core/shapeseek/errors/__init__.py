"""The failures that users see: a stable reason, and a message that says what to do."""

from enum import StrEnum, auto


class Reason(StrEnum):
    """The machine-readable cause of an error. It is part of the API, so no name is changed or reused."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    EMPTY_IMAGE = auto()
    NOT_AN_IMAGE = auto()
    DAMAGED_IMAGE = auto()
    UNSUPPORTED_IMAGE = auto()
    NO_SHAPE_FOUND = auto()
    INVALID_POLYGON = auto()
    INVALID_ARGUMENT = auto()
    INVALID_FILTER = auto()
    LIMIT_EXCEEDED = auto()
    UNREADABLE_FILE = auto()
    EXTRACTION_FAILED = auto()
    IMAGE_NOT_FOUND = auto()
    COLLECTION_NOT_FOUND = auto()
    WRITE_NOT_FOUND = auto()
    WRITE_PENDING = auto()
    OWNED_BY_FOLDER = auto()
    ID_TAKEN = auto()
    FOLDER_NOT_FOUND = auto()
    FOLDER_EMPTY = auto()
    FOLDER_NAME_TAKEN = auto()
    STORE_NOT_FOUND = auto()
    STORE_TOO_NEW = auto()
    STORE_LOCKED = auto()
    STORE_UNAVAILABLE = auto()
    STORE_FULL = auto()
    STORE_DAMAGED = auto()
    CLUSTER_UNAVAILABLE = auto()
    SHARD_UNAVAILABLE = auto()
    INVALID_BACKUP = auto()
    INVALID_METADATA_FILE = auto()
    ORIGINAL_GONE = auto()
    HISTORY_LOST = auto()
    QUEUE_FULL = auto()
    OVERLOADED = auto()
    NOT_READY = auto()
    DEADLINE_EXCEEDED = auto()
    CANCELLED = auto()
    KEY_REQUIRED = auto()
    KEY_READ_ONLY = auto()
    FOREIGN_ORIGIN = auto()
    INVALID_SETTING = auto()
    PORT_IN_USE = auto()
    INTERNAL = auto()


class ShapeseekError(Exception):
    """An expected failure, with a reason for programs and a message for people."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class OutageError(ShapeseekError):
    """Another machine is unavailable. That says nothing of the work, which may succeed later."""


class StoreReplacedError(ShapeseekError):
    """Another store has taken the place of the open one, so a service must start again."""
