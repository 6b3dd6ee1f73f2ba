"""Parsing on several cores, in order, with a progress bar."""

import multiprocessing
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from itertools import islice
from typing import Any, TextIO, TypeVar

from isal import isal_zlib
from tqdm import tqdm

from ... import processes

BYTES_FOR_A_WORKER = 50_000_000  # less is read before a process has started
MAX_WORKERS = 8
CHUNK = 32
AHEAD = 2  # chunks that a worker may read before they are wanted

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Sequence[Item], size: int, title: str) -> Iterator[Result]:
    """`work` on each item, in order, with a progress bar. `size` is the bytes to read; all else must pickle."""
    wanted = size // BYTES_FOR_A_WORKER
    workers = min(cores(), wanted) if wanted > 1 else 1
    return progress(_spread(work, items, workers) if workers > 1 else map(work, items), title, len(items))


def cores() -> int:
    """Those that a scheduler or container allows. A daemon, such as Dask's worker, may start no processes."""
    from joblib import cpu_count

    return 1 if multiprocessing.current_process().daemon else min(cpu_count(), MAX_WORKERS)


def progress(
    items: Iterable[Item], title: str, total: int | None = None, verb: str = "Preparing", unit: str = "clips"
) -> Iterator[Item]:
    yield from bar(items, f"{verb} {title}", total, unit=f" {unit}")


def asides() -> TextIO:
    """Where progress and remarks go: standard error, except in a notebook, which would show it in red."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return sys.stdout if in_notebook else sys.stderr


def bar(*arguments: Any, delay: float = 2, **keywords: Any) -> tqdm:
    """A progress bar that appears after `delay` seconds."""
    file = asides()
    every = 0.2 if file.isatty() else 5  # a log or a notebook keeps each update
    return tqdm(*arguments, file=file, delay=delay, mininterval=every, **keywords)


def _spread(work: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Result]:
    chunks = [items[start : start + CHUNK] for start in range(0, len(items), CHUNK)]
    # An executor of one for each share of the files, so that a worker holds only its own and opens their archive once.
    workers = [processes.worker() for _ in range(count)]
    try:
        for sent in [worker.submit(_keep, work, chunks[number::count]) for number, worker in enumerate(workers)]:
            sent.result()
        asked = (workers[number % count].submit(_chunk, number // count) for number in range(len(chunks)))
        waiting = deque(islice(asked, AHEAD * count))
        while waiting:
            results = waiting.popleft().result()
            waiting.extend(islice(asked, 1))
            yield from results
    except BrokenExecutor:
        raise ChildProcessError("A worker died while reading the files, perhaps for lack of memory.") from None
    finally:
        for worker in workers:
            worker.shutdown(kill_workers=True)


# The rest runs in a worker.
_share: dict[str, Any] = {}


def _keep(work: Callable[[Item], Result], chunks: list[Sequence[Item]]) -> None:
    _share.update(work=work, chunks=chunks)
    # ISA-L unpacks in a third of zlib's time. zipfile has no setting for it, but this process is ours alone.
    vars(zipfile).update(zlib=isal_zlib, crc32=isal_zlib.crc32)
    bytes(2**24)  # having freed a block this large, glibc reuses smaller ones and does not fault in each file's anew


def _chunk(number: int) -> list[Any]:
    return [_share["work"](item) for item in _share["chunks"][number]]
