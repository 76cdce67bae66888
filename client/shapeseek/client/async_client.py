"""The client for asyncio programs."""

import asyncio
import builtins
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from shapeseek.client.changes import ChangeEvent
from shapeseek.client.client import DEFAULT_ADDRESS, SEARCHES_PER_STREAM, Client
from shapeseek.client.filters import FilterLike
from shapeseek.client.inputs import Item, MetadataUpdate
from shapeseek.client.results import Write
from shapeseek.client.transport import Tls, cancellation

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

# This many calls run at once, and the rest wait. A server accepts 128.
THREADS = 64


def _awaitable(
    method: Callable[Concatenate[Client, Arguments], T],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> T:
        return await self._run(partial(method, self._client, *arguments, **options))

    return call


def _iterable(
    method: Callable[Concatenate[Client, Arguments], Iterator[T]],
) -> Callable[Concatenate["AsyncClient", Arguments], AsyncIterator[T]]:
    @wraps(method)
    async def iterate(
        self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> AsyncIterator[T]:
        values = method(self._client, *arguments, **options)
        while chunk := await self._run(lambda: list(islice(values, SEARCHES_PER_STREAM))):
            for value in chunk:
                yield value

    return iterate


def _blocking(values: Any) -> Any:
    """Wrap an asynchronous iterable so that a thread can read it. Any other value is returned as it is."""
    if not isinstance(values, AsyncIterable):
        return values
    loop, remaining, end = asyncio.get_running_loop(), aiter(values), object()

    async def next_value() -> Any:
        return await anext(remaining, end)

    def take() -> Any:
        taking = asyncio.run_coroutine_threadsafe(next_value(), loop)
        cancelled: Any = cancellation.get()
        wait([taking, cancelled], return_when=FIRST_COMPLETED)
        taking.cancel()
        return taking.result()

    return iter(take, end)


class AsyncClient:
    """A client with awaitable forms of `Client`'s methods, which run in threads and never block the loop.

    Cancelling a task cancels its call on the server. Writes also take asynchronous iterables.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        collection: str = "default",
        timeout: float | None = 60,
        api_key: str | None = None,
        tls: Tls | None = None,
        retry_for: float = 10,
    ) -> None:
        self._client = Client(
            address, collection=collection, timeout=timeout, api_key=api_key, tls=tls, retry_for=retry_for
        )
        self._threads = ThreadPoolExecutor(THREADS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connection, and cancel the calls that have not started."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        await asyncio.to_thread(self._client.close)

    async def _run(self, work: Callable[[], T], threads: ThreadPoolExecutor | None = None) -> T:
        context, cancelled = copy_context(), Future[None]()
        context.run(cancellation.set, cancelled)
        try:
            return await asyncio.wrap_future((threads or self._threads).submit(context.run, work))
        except asyncio.CancelledError:
            cancelled.set_result(None)
            raise

    async def upsert(
        self, items: Iterable[Item] | AsyncIterable[Item], *, wait: bool = False
    ) -> builtins.list[Write]:
        """Store items, as `Client.upsert` does."""
        return await self._run(partial(self._client.upsert, _blocking(items), wait=wait))

    async def update_metadata(
        self,
        updates: Mapping[str, Mapping[str, Any]] | Iterable[MetadataUpdate] | AsyncIterable[MetadataUpdate],
        *,
        wait: bool = False,
    ) -> builtins.list[Write]:
        """Change metadata, as `Client.update_metadata` does."""
        return await self._run(partial(self._client.update_metadata, _blocking(updates), wait=wait))

    async def delete(
        self, ids: Iterable[str] | AsyncIterable[str], *, wait: bool = False
    ) -> builtins.list[Write]:
        """Remove images, as `Client.delete` does."""
        return await self._run(partial(self._client.delete, _blocking(ids), wait=wait))

    async def watch(
        self,
        resume_token: str | None = None,
        *,
        existing: bool = True,
        follow: bool = True,
        filter: FilterLike = None,
    ) -> AsyncIterator[ChangeEvent]:
        """Iterate over changes, as `Client.watch` does. It starts when its first event is awaited."""
        start = partial(self._client.watch, resume_token, existing=existing, follow=follow, filter=filter)
        thread = ThreadPoolExecutor(1)  # It mostly waits, and must not hold up the other calls.
        try:
            events = await self._run(start, thread)
            while event := await self._run(lambda: next(events, None), thread):
                yield event
        finally:
            thread.shutdown(wait=False)

    changes = _awaitable(Client.changes)
    search = _awaitable(Client.search)
    search_many = _iterable(Client.search_many)
    compare = _awaitable(Client.compare)
    inspect = _awaitable(Client.inspect)
    duplicates = _awaitable(Client.duplicates)
    create_collection = _awaitable(Client.create_collection)
    delete_collection = _awaitable(Client.delete_collection)
    writes = _awaitable(Client.writes)
    get = _awaitable(Client.get)
    preview = _awaitable(Client.preview)
    original = _awaitable(Client.original)
    load = _iterable(Client.load)
    list = _iterable(Client.list)
    count = _awaitable(Client.count)
    failed_files = _iterable(Client.failed_files)
    collections = _awaitable(Client.collections)
    status = _awaitable(Client.status)
