"""Worker processes on this machine, for preparing data and for training.

They are plain subprocesses. Unlike `multiprocessing`'s they need no main guard, may be started by a daemon, and end
when their parent does, because their pipe breaks.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """A process of one thread for each of `shares`. `submit(work, job)` calls `work(job, share)` in a free one.

    A share, such as a device or a list of files, is sent to its process once. A process that dies fails its job with a
    `ChildProcessError` that ends in `advice`, and is replaced.
    """

    def __init__(self, shares: Sequence[Any], advice: str = "") -> None:
        self.threads, self.advice = ThreadPoolExecutor(len(shares)), advice
        self.processes: list[Any] = []
        self.free: SimpleQueue[tuple[bytes, Any, bool]] = SimpleQueue()  # share, process, whether it has its share
        for share in shares:
            self.free.put((pickle.dumps(share), self._start(), False))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for process in self.processes:
            process.kill()
        self.threads.shutdown()
        for process in self.processes:
            with suppress(OSError), process:  # closes its pipes and waits for it
                process.kill()

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]:
        return self.threads.submit(self._call, pickle.dumps((work, job)))

    def _start(self) -> Any:
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes.append(process := subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        return process

    def _call(self, call: bytes) -> Any:
        share, process, has_share = self.free.get()
        try:
            if process.poll() is not None:
                process, has_share = self._start(), False
            process.stdin.write(call if has_share else share + call)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            process.wait()
            raise ChildProcessError(f"A worker died, perhaps for lack of memory. {self.advice}".strip()) from None
        finally:
            self.free.put((share, process, True))
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve() -> None:
    pipe, answers, calls = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(2, 1)  # nothing that a library prints may reach the answers

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(pipe))
        finally:
            os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    share = calls.get()
    while True:
        work, job = calls.get()
        try:
            answer = work(job, share)
        except Exception as error:
            answer = error
        answers.write(pickle.dumps(answer))
        answers.flush()
