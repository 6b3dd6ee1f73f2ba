"""The benchmark: `make benchmark ARGS="..."`. Run it on a quiet machine. docs/performance.md gives the method."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
import typer

from skelgcn.files import home, shipped
from skelgcn.hardware import describe, pick_device

from . import features, prediction, preparation, sharing, training
from .timing import NTU60_TRAIN, Row, interleaved, ntu_sized, row, watched

PARTS = ["start", "preparation", "training", "sharing", "runs", "prediction", "features"]
# A model, its recipe, and the clips in a timed epoch on a CPU. A GPU takes as many as NTU60 has.
TRAININGS = [("flagcn", "paper", 256), ("tfc-gcn", "paper", 64), ("tfc-gcn", "plain", 128), ("mini", "tuned", 512)]


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}. Default: all.")] = None,
    peer: Annotated[
        list[str] | None, typer.Option(help="MODEL=file.py:factory or MODEL=file.onnx; repeatable.")
    ] = None,
    release: Annotated[Path | None, typer.Option(help="A checkout of an earlier release, to train too.")] = None,
    device: str = "auto",
    repeats: int = 5,
    out: Annotated[Path | None, typer.Option(help="A CSV file for the rows.")] = None,
) -> None:
    """Time the library beside its plain baseline and any peers, on generated data."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        return print("Skipped: there is no CUDA device.")
    given = [entry.partition("=")[::2] for entry in peer or []]
    peers = {model: [source for name, source in given if name == model] for model in ("flagcn", "tfc-gcn", "mini")}
    if unknown := {*(parts or []), *dict(given)} - {*PARTS, *peers}:
        raise typer.BadParameter(f"{unknown.pop()!r} is neither a part ({', '.join(PARTS)}) nor one of {list(peers)}.")
    chosen, rows = pick_device(device), []
    hardware = f"{describe(chosen)}, torch {torch.__version__}"
    print(hardware)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SKELGCN_HOME"] = folder
        # oneDNN keeps 1,024 prepared kernels. That serves one training, but contenders would evict each other's.
        os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "30000"
        for part in parts or PARTS:
            rows += _measure(part, peers, release, chosen, repeats)
            if out:  # after each part, so that an interrupt keeps what has been measured
                pd.DataFrame(rows).assign(hardware=hardware).to_csv(out, index=False, float_format="%.4g")


def _measure(
    part: str, peers: dict[str, list[str]], release: Path | None, device: torch.device, repeats: int
) -> list[Row]:
    if part == "start":
        notebook = [str(shipped("notebooks") / "00_overview.ipynb"), str(home() / "00.ipynb"), "-p", "out", str(home())]
        commands = {
            "import skelgcn": ["-c", "import skelgcn"],
            "import and open a store": ["-c", "import skelgcn as sg; sg.load('mannequin')"],
            "import torch alone": ["-c", "import torch"],
            "import all that training needs": ["-c", "from skelgcn import train"],
            "notebook 00, whole": ["-m", "papermill", "--log-level", "ERROR", "--no-progress-bar", *notebook],
        }
        seconds = interleaved({who: partial(watched, *command) for who, command in commands.items()}, repeats)
        return [row("start", who, values, "s") for who, values in seconds.items()]
    if part == "preparation":
        turns = pd.DataFrame(preparation.measure(1500) for _ in range(repeats))
        units = {"seconds": "s", "baseline_seconds": "s", "speedup": "times", "peak_memory_bytes": "bytes"}
        return [row("prepare 1,500 NTU files", name, turns[name], unit) for name, unit in units.items()]
    if part == "features":
        return features.times(repeats)
    if part == "runs":
        return training.whole_runs(ntu_sized(), device)
    if part == "prediction":
        clip = next(clip for clip in ntu_sized(100) if len(clip) == 1 and clip.shape[1] > 80)
        return [one for model in peers for one in prediction.latencies(model, clip, peers[model], repeats)]
    if part == "sharing":
        return sharing.slowdowns(ntu_sized(100), repeats)
    rows = []
    for model, recipe, count in TRAININGS:
        modules = [source for source in peers[model] if not source.endswith(".onnx")]
        if recipe == "plain":  # EfficientGCN has no form for 20 frames
            modules = []
        clips = ntu_sized(count if device.type == "cpu" else NTU60_TRAIN)
        rows += training.rates(model, recipe, clips, modules, release, device, repeats)
    return rows


if __name__ == "__main__":
    typer.run(main)
