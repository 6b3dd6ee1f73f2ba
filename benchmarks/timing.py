"""Interleaved timing, peers from outside the project, and a generated set of NTU's size."""

import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

from skelgcn import Clips, Layout
from skelgcn.data.clip import Clip
from skelgcn.data.clips import About
from skelgcn.data.store import prepare
from skelgcn.files import home

Row = dict[str, Any]
NTU60_TRAIN, NTU120_CLIPS = 40_091, 113_945


def interleaved(
    contenders: dict[str, Callable[[], Any]], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> dict[str, np.ndarray]:
    """Seconds of each call, taking turns, after one turn that is not counted."""
    seconds = np.zeros((repeats + 1, len(contenders)))
    for turn in seconds:
        for place, call in enumerate(contenders.values()):
            began = clock()
            call()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            turn[place] = clock() - began
    return dict(zip(contenders, seconds[1:].T, strict=True))


def row(task: str, who: str, values: Any, unit: str) -> Row:
    """The median, and the quartiles as its spread."""
    low, median, high = np.percentile(values, [25, 50, 75])
    print(f"{task:34} {who:44} {median:10.4g} {unit:8} ({low:.4g} to {high:.4g})", flush=True)
    return {"task": task, "who": who, "median": median, "low": low, "high": high, "unit": unit}


def watched(*arguments: str) -> float:
    """Run Python; return the GB of memory that it held at most, not counting mapped files."""
    process, peak = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} failed.")
    return peak / 1e9


def peer(source: str, batch: int, device: torch.device) -> tuple[torch.nn.Module, torch.Tensor]:
    """From "file.py:factory", where `factory(batch)` returns a module for 60 classes and an input of that batch."""
    path, _, factory = source.rpartition(":")
    module, example = runpy.run_path(path)[factory](batch)
    return module.to(device), example.to(device)


def name_of(source: str) -> str:
    return Path(source).stem if source.endswith(".onnx") else source.rpartition(":")[2]


def ntu_sized(clips: int = NTU120_CLIPS) -> Clips:
    """A store of random bodies with NTU60's mix: 60 classes, 84 frames on average, two persons in 18% of the clips."""

    def generated() -> Iterator[Clip]:
        random = np.random.default_rng(0)
        motion = random.normal(size=(2, 10_000, 25, 3)).astype(np.float32)
        for number in range(clips):
            frames, start = int(np.clip(random.gamma(7, 12), 32, 300)), random.integers(9_000)
            array = motion[: 1 + (random.random() < 0.18), start : start + frames]
            yield Clip(str(number), number % 60, array, subject=number // 60 % 40)

    about = About("ntu-sized", Layout.of("ntu25"), synthetic=True)
    return prepare(home() / "stores" / f"ntu-sized-{clips}", lambda: (about, generated()))
