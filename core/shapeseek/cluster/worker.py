"""A Dask worker that joins its scheduler again when that restarts, where Dask's own would exit."""

import asyncio
import logging
from collections.abc import Callable
from typing import NoReturn

from shapeseek.cluster.connection import ANSWER_SECONDS, quieten_dask
from shapeseek.cluster.settings import ClusterSettings

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


def work(
    settings: ClusterSettings, name: str, threads: int, host: str | None, ready: Callable[[str], None]
) -> None:
    """Until interrupted. The segments that it holds are searched meanwhile, with or without a scheduler."""
    security = settings.security("worker")
    from distributed import Worker

    quieten_dask(logging.CRITICAL)

    async def keep_joining() -> NoReturn:
        told = ""
        while True:
            try:
                async with Worker(
                    settings.address,
                    name=name,
                    nthreads=threads,
                    host=host,
                    security=security,
                    death_timeout=2 * ANSWER_SECONDS,
                    memory_limit=0,  # Dask would count mapped segments as used memory, and pause.
                    dashboard_address="127.0.0.1:0",
                ) as worker:
                    ready(f"Joined {settings.address} as {name}")
                    told = ""
                    await worker.finished()
                trouble = "the connection ended"
            except (OSError, RuntimeError) as error:
                cause = error.__cause__ or error
                trouble = "no answer. Is it up, and do both ends agree on TLS?"
                trouble = trouble if isinstance(cause, TimeoutError) else str(cause)
            if trouble != told:
                log.warning("Will try to join %s again: %s", settings.address, told := trouble)
            await asyncio.sleep(RETRY_SECONDS)

    asyncio.run(keep_joining())
