"""Train many plans: here, on this machine's cores or cards, or on a Dask cluster."""

import io
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..hardware import pick_device
from ..models import model_class
from ..pool import Pool, cores
from ..training.plan import Plan
from ..training.train import execute, trainer_for
from .results import name_of

RUNS_A_CARD = 2
_ALONE = threading.Lock()  # torch has one random generator a process, and a Dask worker may have several threads


class StudyError(ChildProcessError):
    """Some runs failed. The others are finished and kept."""


def train_all(
    plans: Sequence[Plan], workers: int = 0, cluster: str = "", on_done: Callable[[Plan], Any] = lambda plan: None
) -> None:
    """Carry out the plans that are not done, in order, calling `on_done` after each.

    `workers` is the number of processes here: 0 is one a core, or `RUNS_A_CARD` a card. `cluster` is the address of a
    Dask scheduler, whose workers are used instead, each on its best device.
    """
    check_workers(workers, cluster)
    unique = {plan.path: plan for plan in plans}
    if not (left := [plan for plan in unique.values() if not plan.done]):
        print(f"All {len(unique)} runs exist.", flush=True)
        return
    failures, several = [], len({plan.test.fingerprint for plan in plans}) > 1
    with _dask(cluster) if cluster else _local(left, workers) as (submit, count):
        about = timedelta(seconds=round(_seconds(left, submit) / min(count, len(left))))
        print(f"{len(left)} of {len(unique)} runs are left: about {about} on {count} worker(s).", flush=True)
        futures = {submit(_train, pack(plan)): plan for plan in left}
        for number, future in enumerate(as_completed(futures), 1):
            plan = futures[future]
            changes = model_class(plan.model).Config(**plan.config).model_dump(mode="json", exclude_defaults=True)
            title = f"{plan.model} {name_of(changes)}, seed {plan.seed}"
            title += " on {name} {protocol}".format(**plan.data) * several
            error = future.exception() or (
                None if plan.done else "its folder is not on storage shared with this machine."
            )
            if error:
                failures.append(f"{title}: {error}")
            else:
                on_done(plan)
            print(f"{number}/{len(left)} {title}" + (f" failed: {error}" if error else " is done."), flush=True)
    if failures:
        raise StudyError("\n".join([f"{len(failures)} of {len(unique)} runs failed; the others are kept.", *failures]))


def check_workers(workers: Any, cluster: Any) -> None:
    if isinstance(workers, bool) or not isinstance(workers, int) or workers < 0:
        raise ValueError(f"workers={workers!r}: give a number of processes, or 0 for as many as suit this machine.")
    if not isinstance(cluster, str) or (cluster and ":" not in cluster):
        raise ValueError(f"cluster={cluster!r}: give the address of a Dask scheduler, such as 'tcp://host:8786'.")


def devices_for(device: torch.device, workers: int, runs: int) -> list[str]:
    """A device for each local worker. Plain "cuda" means all the cards, in turn."""
    cards = [f"cuda:{card}" for card in range(torch.cuda.device_count())] if str(device) == "cuda" else [str(device)]
    suited = {"cpu": cores(), "cuda": min(cores(), RUNS_A_CARD * len(cards))}.get(device.type, 1)
    return [cards[number % len(cards)] for number in range(min(workers or suited, runs))]


@contextmanager
def _local(left: list[Plan], workers: int) -> Iterator[tuple[Any, int]]:
    devices = devices_for(left[0].device, workers, len(left))
    with Pool(devices, "Try fewer workers.") as pool:
        yield pool.submit, len(devices)


@contextmanager
def _dask(address: str) -> Iterator[tuple[Any, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise ModuleNotFoundError("A cluster needs Dask: pip install 'skelgcn[cluster]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address!r} ({error}). Check the address.") from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", flush=True)
            client.wait_for_workers(1)
        yield partial(client.get_executor(pure=False).submit, device="auto"), len(client.nthreads())


class _ByPath(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.memmap) and value.filename and value.nbytes == Path(value.filename).stat().st_size:
            return np.memmap, (value.filename, value.dtype, "r", 0, value.shape)
        return NotImplemented


def pack(plan: Plan) -> bytes:
    """A plan for a worker. A store travels as its path; clips that are only in memory are copied."""
    content = io.BytesIO()
    _ByPath(content).dump((plan.path, plan))
    return content.getvalue()


def _unpack(job: bytes, device: str) -> Plan:
    try:
        path, plan = pickle.loads(job)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"A worker cannot see {error.filename}. Put SKELGCN_HOME on shared storage.") from None
    plan = replace(plan, device=pick_device(device))
    if plan.path != path:
        raise RuntimeError("A worker has other skelgcn code than this process. Use one version, and restart both.")
    if plan.device.index is not None:
        torch.cuda.set_device(plan.device)
    return plan


def _train(job: bytes, device: str) -> None:
    with _ALONE:
        execute(_unpack(job, device), progress=False)


def _seconds(left: list[Plan], submit: Callable[..., Future[float]]) -> float:
    """One worker's time for all the plans, from a timed step of each model at each size."""
    kinds = [(plan.model, plan.train.fingerprint, plan.recipe.frames, plan.recipe.batch) for plan in left]
    timed = {kind: submit(_time_a_clip, pack(plan)) for kind, plan in dict(zip(kinds, left, strict=True)).items()}
    each = {kind: 0.0 if future.exception() else future.result() for kind, future in timed.items()}
    return sum(each[kind] * len(plan.train) * plan.recipe.epochs for kind, plan in zip(kinds, left, strict=True))


def _time_a_clip(job: bytes, device: str) -> float:
    with _ALONE:
        plan = _unpack(job, device)
        batch = plan.train[:: max(1, len(plan.train) // plan.recipe.batch)][: plan.recipe.batch]
        trainer = trainer_for(replace(plan, train=batch, compile=False))
        trainer.epoch(0)  # the first step chooses kernels
        began = time.perf_counter()
        trainer.epoch(0)
        return (time.perf_counter() - began) / len(batch)
