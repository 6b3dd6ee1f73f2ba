"""Worker processes on this machine, for preparing data and for training."""

import math
import os
import signal
import threading
import time
from typing import Any


def worker() -> Any:
    """An executor of one process and one thread. It is loky's, which needs no main guard, unlike multiprocessing's."""
    from joblib.externals.loky import ProcessPoolExecutor

    threads = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    return ProcessPoolExecutor(1, initializer=_start, initargs=[os.getpid()], env=threads)


def _start(parent: int) -> None:
    """Leave an interrupt to the parent, and end if the parent is killed: a worker might hold a card for hours."""
    from joblib.externals.loky import process_executor

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # loky would replace a worker that has grown by 300 MB, with a warning, and a reader's would forget its files.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
