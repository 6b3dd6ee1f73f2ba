"""Finished runs as a table: a row a run, with its predictions. Reading one needs neither torch nor the data.

On disk, `runs/<group>.csv` holds the rows, and `splits/<split>.json` the classes and test clips of each split, once.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..files import digest, shipped, write_atomically, write_json
from ..training.run import Run

FULL, FUSED = "full", "joint+bone"  # the variant that changes nothing; 2s-AGCN with both of its streams
PAPER_FRAMES = {"tfc-gcn": 288, "flagcn": 20, "st-gcn": 300, "2s-agcn": 300}  # at which the papers count costs
COSTS = ["parameters", "macs", "paper_flops"]
COLUMNS = [
    "data", "dataset", "protocol", "model", "variant", "seed", "accuracy", "clean_accuracy", "clips", "recipe",
    "frames", "epochs", "precision", *COSTS, "seconds", "commit", "hardware", "torch", "settings", "split", "predicted",
]  # fmt: skip
Row = tuple[dict[str, Any], dict[str, Any]]  # a run, and the split that it was scored on


@dataclass(frozen=True)
class Results:
    """In `runs`, accuracies are fractions and costs are those of `cost_on_ntu`, whatever the data."""

    runs: pd.DataFrame
    splits: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Results":
        return cls(
            pd.DataFrame([run for run, _ in rows], columns=COLUMNS), {run["split"]: clips for run, clips in rows}
        )

    @classmethod
    def read(cls, *groups: str, folder: Path | str | None = None) -> "Results":
        """Recorded groups, by default the project's own. One that has not been recorded has no runs."""
        folder, results = Path(folder or shipped("results")), cls.of([])
        for group in groups:
            if (path := folder / "runs" / f"{group}.csv").exists():
                runs = pd.read_csv(path, dtype={"commit": str, "predicted": str})
                splits = {name: (folder / "splits" / f"{name}.json").read_bytes() for name in runs.split.unique()}
                results += cls(runs, {name: json.loads(text) for name, text in splits.items()})
        return results

    def write(self, group: str, folder: Path) -> None:
        """Replace the group's rows with these."""
        for part in ("runs", "splits"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        for name, clips in self.splits.items():
            write_json(folder / "splits" / f"{name}.json", clips, indent=None)
        text = self.runs.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_atomically(folder / "runs" / f"{group}.csv", text.encode())

    def __len__(self) -> int:
        return len(self.runs)

    def __add__(self, other: "Results") -> "Results":
        """The runs of both, each once."""
        runs = pd.concat([part.runs for part in (self, other) if part] or [self.runs], ignore_index=True)
        return Results(
            runs.drop_duplicates(["split", "model", "variant", "seed", "settings"]), self.splits | other.splits
        )

    def where(self, **values: Any) -> "Results":
        """The runs with these values: `where(model="flagcn", dataset="irds")`."""
        return self.among((self.runs[list(values)] == list(values.values())).all(axis=1))

    def among(self, chosen: pd.Series) -> "Results":
        return Results(self.runs[chosen], self.splits)

    def alike(self) -> "Results":
        """Of a model's runs on some data, those that share the first one's test clips, recipe and code."""
        basis = self.runs.split + self.runs.settings.map(lambda text: str(json.loads(text) | {"config": None}))
        return self.among(basis == basis.groupby([self.runs.data, self.runs.model]).transform("first"))

    def predictions(self, number: int = 0) -> pd.DataFrame:
        """What `Run.predictions` gave for the run in that place."""
        run = self.runs.iloc[number]
        clips = self.splits[run.split]
        classes, predicted = np.array(clips["classes"], dtype=object), np.array(run.predicted.split(), dtype=int)
        columns = {"label": classes[clips["target"]], "predicted": classes[predicted]}
        columns |= {"correct": predicted == clips["target"], "leaked": np.array(clips["leaked"], dtype=bool)}
        return pd.DataFrame(columns, pd.Index(clips["id"], name="id"))

    def correct(self, clean: bool = False) -> pd.DataFrame:
        """By clip id and seed: whether the clip was recognised. `clean` leaves out copies of training clips."""
        if not self.runs.seed.is_unique:
            raise ValueError("These runs repeat a seed: choose one model, variant and data set with `where`.")
        tables = {seed: self.predictions(number) for number, seed in enumerate(self.runs.seed)}
        return pd.DataFrame({seed: table.correct[~(table.leaked & clean)] for seed, table in tables.items()})


def name_of(changes: dict[str, Any]) -> str:
    """What results call a variant: "full", "inputs=JV" or "streams=CE+PC"."""
    texts = {key: "+".join(value) if isinstance(value, list | tuple) else value for key, value in changes.items()}
    return " ".join(f"{key}={texts[key]}" for key in sorted(texts)) or FULL


def row_of(variant: str, *runs: Run) -> Row:
    """The row of a run; or of several streams, with their scores added by clip id and their costs summed."""
    run, recipe, test = runs[0], runs[0].settings["recipe"], runs[0].record["test"]
    if not test["id"]:
        raise ValueError(f"The run {run.path} has no test clips to compare on. Choose a protocol that has some.")
    predicted = np.sum([stream.scores.loc[test["id"]].to_numpy() for stream in runs], axis=0).argmax(1)
    correct, leaked = predicted == test["target"], np.array(test["leaked"], dtype=bool)
    clips = {"classes": run.classes, "id": test["id"], "target": test["target"], "leaked": leaked.astype(int).tolist()}
    costs = [cost_on_ntu(one.settings["model"], json.dumps(one.settings["config"]), recipe["frames"]) for one in runs]
    row = {
        "data": run.caption,
        "dataset": run.data["name"],
        "protocol": run.data["protocol"],
        "variant": variant,
        "accuracy": correct.mean(),
        "clean_accuracy": np.nan if leaked.all() else correct[~leaked].mean(),
        "clips": len(correct),
        "recipe": recipe["name"],
        "frames": recipe["frames"],
        "epochs": recipe["epochs"],
        "seconds": round(sum(one.seconds for one in runs), 1),
        "settings": json.dumps({key: run.settings[key] for key in ("config", "recipe", "code")}),
        "split": f"{run.data['name']}-{digest(clips)[:8]}",
        "predicted": " ".join(map(str, predicted)),
    }
    row |= {key: run.settings[key] for key in ("model", "seed", "precision")}
    row |= {key: run.record["environment"][key] for key in ("commit", "hardware", "torch")}
    return row | {key: sum(cost[key] for cost in costs) for key in COSTS}, clips


@cache
def cost_on_ntu(model: str, config: str = "{}", frames: int = 20) -> dict[str, int]:
    """The cost as the papers state it: NTU60's joints and classes, two persons, the frames of the model's paper.

    `config` is JSON. `frames` counts only for a model that has no paper.
    """
    from ..models import build
    from ..models.cost import cost

    counted = cost(build(model, "ntu25", 60, **json.loads(config)), PAPER_FRAMES.get(model, frames), 2)
    return {key: getattr(counted, key) for key in COSTS}
