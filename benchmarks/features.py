"""What users do with a model and their own files, through the API and the command, on a small and a large input."""

import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from torch.utils.data import DataLoader

import skelgcn as sg
from skelgcn.data.own.poses import read_poses
from skelgcn.files import home
from skelgcn.inference.saliency import masking
from skelgcn.inference.stream import Stream
from skelgcn.inference.timeline import timeline

from .timing import Row, interleaved, ntu_sized, row

Calls = dict[str, Callable[[], Any]]
CLIPS, FRAMES = (20, 2000), (1800, 108_000)  # a minute and an hour at 30 frames a second
COMMAND = [sys.executable, "-c", "from skelgcn.cli import app; app()"]


def times(repeats: int) -> list[Row]:
    """Seconds on the CPU, with `mini-irds`. The continuous model is a `mini` whose spans are as long as its clips."""
    recognizer = sg.Recognizer.load("mini-irds")
    exported = recognizer.export(home() / "mini.onnx")
    tasks = {"one model": _of_a_model(recognizer)}
    tasks |= {f"{count:,} clips": _of_clips(recognizer, exported, ntu_sized(count)) for count in CLIPS}
    continuous = _continuous(recognizer.clip_frames)
    tasks |= {f"{count:,} frames": _of_a_recording(recognizer, exported, continuous, count) for count in FRAMES}
    return [
        row(task, who, seconds, "s")
        for task, calls in tasks.items()
        for who, seconds in interleaved(calls, repeats).items()
    ]


def _of_a_model(recognizer: sg.Recognizer) -> Calls:
    path = home() / "exported.onnx"
    return {
        "Recognizer.load": partial(sg.Recognizer.load, "mini-irds"),
        "export": partial(recognizer.export, path),
        "export, INT8": partial(recognizer.export, path, sg.load("irds-sample")),
        "skelgcn export": partial(_command, "export", path),
        "skelgcn --help": partial(_command, "--help"),
    }


def _of_clips(recognizer: sg.Recognizer, exported: Path, clips: sg.Clips) -> Calls:
    arrays, folder = list(clips), home() / f"clips-{len(clips)}"
    files = [folder / str(label) / f"{id}.npy" for id, label in zip(clips.ids, clips.labels, strict=True)]
    for file, array in zip(files, arrays, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, array)
    return {
        "Clips.from_arrays": partial(sg.Clips.from_arrays, arrays, clips.labels, layout="ntu25"),
        "load a folder": partial(_first_load, folder),
        "load it again": partial(sg.load, folder, layout="ntu25", quiet=True),
        "DataLoader, one pass": lambda: deque(DataLoader(clips.dataset(frames=20), batch_size=32), maxlen=0),
        "predict": lambda: [recognizer.predict(array).outcome for array in arrays],
        "masking": partial(masking, recognizer, clips, limit=len(clips)),
        "skelgcn predict": partial(_command, "predict", *files),
        "skelgcn predict, ONNX": partial(_command, "predict", "--weights", exported, *files),
    }


def _of_a_recording(recognizer: sg.Recognizer, exported: Path, continuous: sg.Recognizer, frames: int) -> Calls:
    recording, file = _recording(frames), home() / f"recording-{frames}.csv"
    np.savetxt(file, recording.reshape(frames, -1), "%.5f", ",")
    return {
        "read_poses, CSV": partial(read_poses, file, "ntu25"),
        "timeline": partial(timeline, recognizer, recording),
        "timeline, continuous model": partial(timeline, continuous, recording),
        "stream, a tenth of it": lambda: deque(map(Stream(recognizer).push, recording[: frames // 10]), maxlen=0),
        "skelgcn predict --timeline": partial(_command, "predict", "--timeline", file),
        "skelgcn predict --timeline, ONNX": partial(_command, "predict", "--timeline", "--weights", exported, file),
    }


def _recording(frames: int) -> np.ndarray:
    """The sample's clips, end to end and repeated."""
    joined = np.concatenate([clip[0] for clip in sg.load("irds-sample")])
    return joined[np.arange(frames) % len(joined)]


def _continuous(span: int) -> sg.Recognizer:
    np.save(home() / "whole.npy", _recording(16 * span))
    lines = [f"whole.npy,{2 * number * span},{(2 * number + 1) * span},{number % 2}" for number in range(8)]
    (table := home() / "spans.csv").write_text("\n".join(["path,start,end,label", *lines]))
    spans = sg.load(table, layout="ntu25", quiet=True)
    return sg.Recognizer.load(sg.train("mini", spans, protocol="all", continuous=True, epochs=1, progress=False))


def _first_load(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, SKELGCN_HOME=empty):
        sg.load(folder, layout="ntu25", quiet=True)


def _command(*arguments: str | Path) -> None:
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
