"""Size, latency and accuracy of trained models as ONNX files, and their scores on a stream.

    python -m benchmarks.deployment RUN... --data FOLDER

A RUN is a run folder, a folder of them, or WEIGHTS=DATASET for a weights file. Of the runs of a model on a split,
one is measured: with the tuned recipe if there is one, the lowest seed, and the newest. In a folder of runs, ablations
and runs on unofficial splits are passed over.

FOLDER holds the archives, as for `skelgcn record`. Rows go to results/deployment.csv and results/stream.csv, where
they replace those of the same model and data. Use a quiet machine.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import torch

import skelgcn as sg
from skelgcn.data.catalogue import source_in
from skelgcn.files import shipped, write_atomically
from skelgcn.hardware import describe
from skelgcn.inference.timeline import score_stream
from skelgcn.models import model_class

STREAMED = ("tfc-gcn", "flagcn", "mini")  # the baselines would take several times as long as all the rest


def main(runs: list[str], data: Path | None, results: Path, stream_clips: int) -> None:
    torch.set_num_threads(1)
    machine = {"hardware": describe(torch.device("cpu")), "onnxruntime": onnxruntime.__version__}
    for weights, name, protocol in _chosen(runs):
        clips = sg.load(name, source_in(name, data))
        recognizer, (train, test) = sg.Recognizer.load(weights), clips.split(protocol)
        marked = f"{name} {protocol or clips.protocols[0]}" + " (synthetic data)" * clips.about.synthetic
        key = {"data": marked, "model": recognizer.about["model"]}
        row = key | {"frames": recognizer.sampling.frames, "clips": len(test)}
        some = test[np.random.default_rng(0).permutation(len(test))[:stream_clips]]
        with tempfile.TemporaryDirectory() as folder:
            files = {
                precision: sg.OnnxRecognizer(recognizer.export(Path(folder) / "model.onnx", calibration))
                for precision, calibration in (("fp32", None), ("int8", train))
            }
        for precision, file in files.items():
            row |= {f"{precision}_{what}": value for what, value in file.measure(test).items()}
        _merge(results / "deployment.csv", row | machine)
        if key["model"] in STREAMED:
            cut = {"clips": len(some), "clip_accuracy": files["fp32"].measure(some)["accuracy"]}
            _merge(results / "stream.csv", key | cut | score_stream(files["fp32"], some))


def _chosen(runs: list[str]) -> Iterator[tuple[Any, str, str | None]]:
    """(weights, data set, protocol) for each measurement."""
    found: list[sg.Run] = []
    for given in runs:
        if not Path(given).is_dir():
            weights, _, name = given.rpartition("=")
            if not weights:
                raise ValueError(f"{given} is neither a folder of runs nor WEIGHTS=DATASET.")
            yield weights, name, None
        elif (Path(given) / "run.json").exists():
            found.append(sg.Run(given))
        else:
            records = sorted(Path(given).glob("*/run.json"), key=lambda path: path.stat().st_mtime)
            found += filter(_is_whole, (sg.Run(path.parent) for path in records))
    found.sort(key=lambda run: (run.settings["recipe"]["name"] == "tuned", -run.settings["seed"]))
    best = {(run.data["name"], run.data["protocol"], run.settings["model"]): run for run in found}
    for (name, protocol, _), run in sorted(best.items()):
        print(f"{run} ({run.settings['recipe']['name']} recipe, {run.path.name})", flush=True)
        yield run, name, protocol


def _is_whole(run: sg.Run) -> bool:
    """On an official split, with the model as its recipe has it."""
    model, recipe = run.settings["model"], run.settings["recipe"]["name"]
    if not run.data["official"] or recipe == "custom":
        return False
    whole = model_class(model).Config(**sg.Recipe.of(recipe, model).config)
    return run.settings["config"] == whole.model_dump(mode="json")


def _merge(path: Path, row: dict[str, Any]) -> None:
    rows = pd.concat([*([pd.read_csv(path)] if path.exists() else []), pd.DataFrame([row])])
    rows = rows.drop_duplicates(["data", "model"], keep="last").sort_values(["data", "model"])
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, rows.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode())
    print(", ".join(f"{name} {value:.4g}" for name, value in row.items() if isinstance(value, float)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--results", type=Path, default=shipped("results"))
    parser.add_argument("--stream-clips", type=int, default=300, help="at most so many test clips, drawn at random")
    main(**vars(parser.parse_args()))
