"""The Python client of a shapeseek server."""

from shapeseek.client.async_client import AsyncClient
from shapeseek.client.client import Client
from shapeseek.client.errors import (
    AccessError,
    BusyError,
    DeadlineError,
    InvalidInputError,
    NotFoundError,
    ShapeseekError,
    UnavailableError,
    WriteError,
)
from shapeseek.client.inputs import Item, MetadataUpdate, Query
from shapeseek.client.options import Mode, Ranking, ReadAs, SearchOptions
from shapeseek.client.results import (
    Candidates,
    Collection,
    Comparison,
    DuplicateGroup,
    FailedFile,
    Hit,
    Image,
    Inspection,
    Instance,
    Match,
    Outline,
    SearchResult,
    Status,
    Stretch,
    Timings,
    Worker,
    Write,
)
from shapeseek.client.transport import Tls

__all__ = [
    "AccessError",
    "AsyncClient",
    "BusyError",
    "Candidates",
    "Client",
    "Collection",
    "Comparison",
    "DeadlineError",
    "DuplicateGroup",
    "FailedFile",
    "Hit",
    "Image",
    "Inspection",
    "Instance",
    "InvalidInputError",
    "Item",
    "Match",
    "MetadataUpdate",
    "Mode",
    "NotFoundError",
    "Outline",
    "Query",
    "Ranking",
    "ReadAs",
    "SearchOptions",
    "SearchResult",
    "ShapeseekError",
    "Status",
    "Stretch",
    "Timings",
    "Tls",
    "UnavailableError",
    "Worker",
    "Write",
    "WriteError",
]
