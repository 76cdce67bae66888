"""The client for asyncio programs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from shapeseek.client.client import DEFAULT_ADDRESS, SEARCHES_A_STREAM, Client

Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def _awaitable(
    method: Callable[Concatenate[Client, Arguments], T],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> T:
        return await asyncio.to_thread(method, self._client, *arguments, **options)

    return call


def _iterable(
    method: Callable[Concatenate[Client, Arguments], Iterator[T]],
) -> Callable[Concatenate["AsyncClient", Arguments], AsyncIterator[T]]:
    @wraps(method)
    async def iterate(
        self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> AsyncIterator[T]:
        values = method(self._client, *arguments, **options)
        while chunk := await asyncio.to_thread(list, islice(values, SEARCHES_A_STREAM)):
            for value in chunk:
                yield value

    return iterate


class AsyncClient:
    """`Client`'s methods, run in threads, so that reading and encoding images never block the loop either."""

    def __init__(
        self, address: str = DEFAULT_ADDRESS, *, collection: str = "default", timeout: float | None = 60
    ) -> None:
        self._client = Client(address, collection=collection, timeout=timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _awaitable(Client.close)
    search = _awaitable(Client.search)
    search_many = _iterable(Client.search_many)  # type: ignore[arg-type]  # mypy trips on **options.
    compare = _awaitable(Client.compare)
    inspect = _awaitable(Client.inspect)  # type: ignore[arg-type]
    upsert = _awaitable(Client.upsert)
    delete = _awaitable(Client.delete)
    writes = _awaitable(Client.writes)
    get = _awaitable(Client.get)
    preview = _awaitable(Client.preview)
    list = _iterable(Client.list)
    status = _awaitable(Client.status)
