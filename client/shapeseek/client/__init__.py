"""The Python client of a shapeseek server."""

from shapeseek.client.async_client import AsyncClient
from shapeseek.client.client import Client
from shapeseek.client.errors import (
    DeadlineError,
    InvalidInputError,
    NotFoundError,
    ShapeseekError,
    UnavailableError,
    WriteError,
)
from shapeseek.client.inputs import Item, Query
from shapeseek.client.results import (
    Candidates,
    Collection,
    Comparison,
    Hit,
    Image,
    Inspection,
    Match,
    Outline,
    SearchResult,
    Status,
    Timings,
    Write,
)

__all__ = [
    "AsyncClient",
    "Candidates",
    "Client",
    "Collection",
    "Comparison",
    "DeadlineError",
    "Hit",
    "Image",
    "Inspection",
    "InvalidInputError",
    "Item",
    "Match",
    "NotFoundError",
    "Outline",
    "Query",
    "SearchResult",
    "ShapeseekError",
    "Status",
    "Timings",
    "UnavailableError",
    "Write",
    "WriteError",
]
