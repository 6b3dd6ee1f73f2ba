"""Worker processes on this machine. They need no main guard, and end when their parent does."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self


class Pool:
    """A process of one thread for each of `devices`. `submit(work, job)` calls `work(job, device)` in a free one."""

    def __init__(self, devices: list[str]) -> None:
        self.threads = ThreadPoolExecutor(len(devices))
        self.processes: list[Any] = []
        self.free: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        for device in devices:
            self.free.put((device, self._start()))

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

    def submit(self, work: Callable[[bytes, str], Any], job: bytes) -> Future[Any]:
        return self.threads.submit(self._call, work, job)

    def _start(self) -> Any:
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes.append(process := subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        return process

    def _call(self, work: Callable[[bytes, str], Any], job: bytes) -> Any:
        device, process = self.free.get()
        try:
            if process.poll() is not None:
                process = self._start()
            pickle.dump((work, job, device), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            process.wait()
            raise ChildProcessError("Its worker died, perhaps for lack of memory. Try fewer workers.") from None
        finally:
            self.free.put((device, process))
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve() -> None:
    answers, calls = os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(2, 1)  # nothing that a library prints may reach the answers

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    while True:
        work, job, device = calls.get()
        try:
            answer = work(job, device)
        except Exception as error:
            answer = error
        answers.write(pickle.dumps(answer))
        answers.flush()
