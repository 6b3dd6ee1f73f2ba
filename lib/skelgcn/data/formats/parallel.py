"""Parsing on several cores.

The workers are plain subprocesses. Unlike `multiprocessing`'s they need no main guard, may be started by a daemon,
and end when their parent does, because their pipe breaks.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from tqdm import tqdm

BYTES_FOR_A_WORKER = 50_000_000  # less is read before a process has started
CHUNK = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(work: Callable[[Item], Result], items: Sequence[Item], size: int, title: str) -> Iterator[Result]:
    """`work` on each item, in order, with a progress bar. `size` is the bytes to read; all else must pickle."""
    workers = min(cores(), size // BYTES_FOR_A_WORKER)
    return progress(_spread(work, items, workers) if workers > 1 else map(work, items), title, len(items))


def cores() -> int:
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterator[Item]:
    every = 0.2 if sys.stderr.isatty() else 5  # a log or a notebook keeps each update
    yield from tqdm(items, f"Preparing {title}", total, unit=" clips", delay=2, mininterval=every)


def _spread(work: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Result]:
    chunks = [items[start : start + CHUNK] for start in range(0, len(items), CHUNK)]
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        workers: list[Any] = []
        for _ in range(count):
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            workers.append(stack.enter_context(subprocess.Popen(command, env=env, **pipes)))
            stack.callback(workers[-1].kill)
        for number, worker in enumerate(workers):
            with worker.stdin:
                pickle.dump((work, chunks[number::count]), worker.stdin)
        for number in range(len(chunks)):
            try:
                results = pickle.load(workers[number % count].stdout)
            except (EOFError, pickle.UnpicklingError):
                raise ChildProcessError("A process that was reading clips died, perhaps for lack of memory.") from None
            if isinstance(results, Exception):
                raise results
            yield from results


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    work, chunks = pickle.load(sys.stdin.buffer)
    for chunk in chunks:
        try:
            results: Any = [work(item) for item in chunk]
        except Exception as error:
            results = error
        answers.write(pickle.dumps(results))
        answers.flush()
