"""A parallel map that uses worker processes only when that is faster."""

import multiprocessing
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TypeVar

from lobula.utils.progress import Progress, ignore_progress

Item = TypeVar("Item")
Output = TypeVar("Output")

_MAX_PROCESSES = 8  # Each holds its own copy of the models.
_MIN_PARALLEL_SECONDS = 2.5
_CHUNK_SECONDS = 0.1  # Dispatching costs as much as a short item, so items are sent in chunks.
_QUEUED_CHUNKS_PER_PROCESS = 3
# For libraries that load after `_limit_to_one_thread`, or that it cannot limit.
_WORKER_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def map_parallel(
    function: Callable[[Item], Output],
    items: Sequence[Item],
    progress: Progress = ignore_progress,
    jobs: int | None = None,
) -> Iterator[Output]:
    """Yield `function(item)` for each item, in order.

    Outputs are computed less than a second ahead of their use, so memory stays constant.
    `function`, the items and the outputs must be picklable. Unless `jobs` is given, a short run
    stays in this process. A frozen program must call `multiprocessing.freeze_support()` at startup.
    """
    progress(0, len(items))
    for completed_count, output in enumerate(_map_adaptively(function, items, jobs), 1):
        progress(completed_count, len(items))
        yield output


def _map_adaptively(
    function: Callable[[Item], Output], items: Sequence[Item], jobs: int | None
) -> Iterator[Output]:
    completed_count, warm_start_time = 0, 0.0
    while jobs in (None, 1) and completed_count < len(items):
        yield function(items[completed_count])
        completed_count += 1
        warm_start_time = warm_start_time or time.monotonic()  # Excludes the first item's imports.
        seconds_per_item = (time.monotonic() - warm_start_time) / completed_count
        if (
            jobs is None
            and completed_count > 3
            and seconds_per_item * (len(items) - completed_count) > _MIN_PARALLEL_SECONDS
        ):
            break
    if completed_count < len(items):
        yield from _map_in_processes(function, items[completed_count:], jobs)


def _map_in_processes(
    function: Callable[[Item], Output], items: Sequence[Item], jobs: int | None
) -> Iterator[Output]:
    from joblib import cpu_count

    jobs = jobs or min(cpu_count(), _MAX_PROCESSES)
    pending: deque[Future[tuple[list[Output], float]]] = deque()
    submitted_count, chunk_length, working_directory = 0, 1, Path.cwd()
    with _open_executor(jobs) as executor:
        try:
            while pending or submitted_count < len(items):
                if (
                    submitted_count < len(items)
                    and len(pending) < _QUEUED_CHUNKS_PER_PROCESS * jobs
                ):
                    chunk = items[submitted_count : submitted_count + chunk_length]
                    pending.append(executor.submit(_map_chunk, working_directory, function, chunk))
                    submitted_count += len(chunk)
                    continue
                outputs, seconds = pending.popleft().result()
                if seconds < _CHUNK_SECONDS:
                    chunk_length = max(chunk_length, 2 * len(outputs))
                elif seconds > 4 * _CHUNK_SECONDS:
                    chunk_length = max(len(outputs) // 2, 1)
                yield from outputs
        finally:
            # After a cancellation or an error, no worker may still write to the caller's files.
            wait([future for future in pending if not future.cancel()])


def _open_executor(jobs: int) -> AbstractContextManager[Executor]:
    from joblib.externals.loky import get_reusable_executor

    # loky starts its workers through an interpreter, which a frozen program does not have. Plain
    # multiprocessing runs the main script again, which a user's script does not expect.
    if getattr(sys, "frozen", False):
        return ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    return nullcontext(get_reusable_executor(jobs, env=_WORKER_ENVIRONMENT))


def _map_chunk(
    working_directory: Path, function: Callable[[Item], Output], items: Sequence[Item]
) -> tuple[list[Output], float]:
    """Return the outputs of `items`, and the seconds that they took."""
    os.chdir(working_directory)  # Workers outlive a call, and paths may be relative.
    _limit_to_one_thread()
    start_time = time.monotonic()
    return [function(item) for item in items], time.monotonic() - start_time


@cache
def _limit_to_one_thread() -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
