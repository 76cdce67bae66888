"""A pool of worker processes that survives any one image."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.jobs import Job, Result, outline_count
from shapeseek.indexer.processes import CONTEXT, prepare_child, starting, wait_for_starts

# Enough to hide the cost of a hand-over.
JOBS_A_TASK = 16
TASKS_A_WORKER = 3
# Masks of thousands of cells go one to a task, or the results under way would fill the memory.
OUTLINES_A_TASK = 1_000
MEANWHILE_SECONDS = 0.01


class Extractors:
    """Starts its processes at the first job, so that a rescan with no change costs none."""

    def __init__(self, workers: int, niceness: int = 0) -> None:
        self._workers, self._niceness = workers, niceness
        self._pool: ProcessPoolExecutor | None = None

    def run(
        self, jobs: Iterable[Job], count: int, meanwhile: Callable[[], None] = lambda: None
    ) -> Iterator[Result]:
        """The results of `count` jobs, in order. `meanwhile` is called often until they are all in."""
        waiting = iter(jobs)
        size, largest = 1, min(JOBS_A_TASK, count // self._workers or 1)
        running: deque[tuple[list[Job], Future[list[Result]]]] = deque()
        while True:
            while len(running) < TASKS_A_WORKER * self._workers and (task := list(islice(waiting, size))):
                running.append((task, self._submit(task)))
            if not running:
                return
            task, future = running.popleft()
            meanwhile()
            while not wait([future], MEANWHILE_SECONDS).done:
                meanwhile()
            try:
                results = future.result()
                size = 1 if sum(map(outline_count, results)) > OUTLINES_A_TASK else min(2 * size, largest)
                yield from results
            except BrokenProcessPool:
                # Any job under way may have killed the worker, so each gets another try on its own.
                suspects = task + [job for later, _ in running for job in later]
                running.clear()
                yield from map(self._alone, suspects)

    def warm_up(self) -> None:
        """Raises if workers cannot start at all."""
        self._submit([]).result()

    def close(self) -> None:
        wait_for_starts()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _alone(self, job: Job) -> Result:
        try:
            return self._submit([job]).result()[0]
        except BrokenProcessPool:
            self.warm_up()  # A broken installation is not the image's fault.
            return ShapeseekError(
                Reason.EXTRACTION_FAILED, "Reading the image crashed its worker, or took too long."
            )

    def _submit(self, jobs: list[Job]) -> Future[list[Result]]:
        return starting(lambda: self._submit_to_live_pool(jobs))

    def _submit_to_live_pool(self, jobs: list[Job]) -> Future[list[Result]]:
        if self._pool:
            try:
                return self._pool.submit(_extract_all, jobs)
            except BrokenProcessPool:
                self._pool.shutdown()
        self._pool = ProcessPoolExecutor(self._workers, CONTEXT, prepare_child, (self._niceness,))
        return self._pool.submit(_extract_all, jobs)


def _extract_all(jobs: list[Job]) -> list[Result]:
    from shapeseek.indexer.worker import extract  # Only workers load the decoders and kernels.

    return [extract(job) for job in jobs]
