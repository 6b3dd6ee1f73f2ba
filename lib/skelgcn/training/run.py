"""A finished run: its folder, and what can be read from it without torch."""

import json
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RECORD, SCORES = "run.json", "scores.safetensors"


class Run:
    """`Run(folder)`. The record holds `settings`, `data`, `environment`, `history` and the `test` clips."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        try:
            self.record: dict[str, Any] = json.loads((self.path / RECORD).read_bytes())
        except FileNotFoundError:
            raise FileNotFoundError(f"{self.path} holds no {RECORD}: it is not the folder of a finished run.") from None
        except ValueError as error:
            raise ValueError(f"The run {self.path} is damaged ({error}). Delete that folder to train again.") from None
        if self.record["format"] > FORMAT:
            raise ValueError(f"The run {path} has format {self.record['format']}, from a newer skelgcn. Upgrade.")
        self.settings: dict[str, Any] = self.record["settings"]
        self.data: dict[str, Any] = self.record["data"]
        self.classes: list[Any] = self.data["classes"]

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def _scores(self) -> np.ndarray:
        return safetensors.numpy.load_file(self.path / SCORES)["scores"]

    @property
    def _correct(self) -> np.ndarray:
        return self._scores.argmax(1) == self.record["test"]["target"]

    @property
    def accuracy(self) -> float | None:
        """The last epoch's share of test clips recognised; None if there are no test clips."""
        return _mean(self._correct)

    @property
    def clean_accuracy(self) -> float | None:
        """The same without the test clips that are copies of training clips."""
        return _mean(self._correct[~np.array(self.record["test"]["leaked"], dtype=bool)])

    @property
    def top5(self) -> float | None:
        """The share of test clips whose class is among the five best; None for five classes or fewer."""
        best = np.argsort(-self._scores, axis=1)[:, :5]
        return _mean(np.equal(best.T, self.record["test"]["target"]).any(0)) if len(self.classes) > 5 else None

    @property
    def seconds(self) -> float:
        return sum(row["seconds"] for row in self.record["history"])

    @property
    def history(self) -> "pd.DataFrame":
        """By epoch: training loss and accuracy, learning rate, seconds. Test clips are scored once, at the end."""
        import pandas as pd

        return pd.DataFrame(self.record["history"]).set_index("epoch")

    @property
    def scores(self) -> "pd.DataFrame":
        """Probabilities by test clip id and class."""
        import pandas as pd

        return pd.DataFrame(self._scores, pd.Index(self.record["test"]["id"], name="id"), self.classes)

    @property
    def predictions(self) -> "pd.DataFrame":
        """By test clip id: label, predicted, correct, and leaked (a copy of a training clip)."""
        import pandas as pd

        test = self.record["test"]
        columns = {
            "label": [self.classes[target] for target in test["target"]],
            "predicted": [self.classes[target] for target in self._scores.argmax(1)],
            "correct": self._correct,
            "leaked": test["leaked"],
        }
        return pd.DataFrame(columns, pd.Index(test["id"], name="id"))

    @property
    def caption(self) -> str:
        """The data that the score is about, such as "utd-mhad xsub" or "ntu60 xsub (not the official split)"."""
        marks = ["synthetic data"] * self.data["synthetic"] + ["not the official split"] * self.data["unofficial"]
        return f"{self.data['name']} {self.data['protocol']}" + (f" ({', '.join(marks)})" if marks else "")

    def __repr__(self) -> str:
        title, leaked = f"{self.settings['model']} on {self.caption}", sum(self.record["test"]["leaked"])
        if self.accuracy is None:
            return f"{title}: no test clips"
        clean = f"{self.clean_accuracy:.1%} without them" if self.clean_accuracy is not None else "none is left"
        note = f"; {leaked} are copies of training clips, {clean}" if leaked else ""
        return f"{title}: {self.accuracy:.1%} of {len(self._scores):,} test clips{note}"


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
