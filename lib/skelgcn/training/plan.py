"""All that decides a run's result, checked and hashed into the name of its folder."""

import operator
import warnings
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from ..data.clips import Clips
from ..files import IMPORTED_CODE, digest, home, training_code
from ..hardware import pick_device, pick_precision
from ..models import model_class
from ..models.weights import Weights
from .recipe import Recipe
from .run import RECORD


@dataclass(frozen=True)
class Plan:
    """A run that may or may not have happened yet. Made by `plan`, carried out by `train.execute`."""

    model: str
    config: dict[str, Any]
    recipe: Recipe
    train: Clips
    test: Clips
    data: dict[str, Any]
    seed: int
    device: torch.device
    precision: str
    start: Weights | None
    teacher: Weights | None
    compile: bool
    runs: Path

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "config": self.config,
            "recipe": self.recipe.model_dump(mode="json", exclude={"config"}),
            "seed": self.seed,
            "precision": self.precision,
            "compile": self.compile,
            "start": self.start and self.start.checksum,
            "teacher": self.teacher and self.teacher.checksum,
            "train": self.train.fingerprint,
            "test": self.test.fingerprint,
            "code": IMPORTED_CODE,
        }

    @cached_property
    def path(self) -> Path:
        return self.runs / f"{self.model}-{digest([self.settings, self.data])}"

    @property
    def done(self) -> bool:
        return (self.path / RECORD).exists()


def plan(
    model: str,
    clips: Clips,
    *,
    protocol: str | None = None,
    test: Clips | None = None,
    recipe: Recipe | str = "tuned",
    config: dict[str, Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    precision: str = "auto",
    start: str | PathLike[str] | None = None,
    teacher: str | PathLike[str] | None = None,
    compile: bool = False,
    **changes: Any,
) -> Plan:
    """Check the arguments of `train`, which describes them, and do no work."""
    if training_code() != IMPORTED_CODE:
        raise RuntimeError("skelgcn's code has changed since it was imported. Restart Python or the kernel to train.")
    Config = model_class(model).Config
    train, test, protocol = _sides(clips, protocol, test)
    if "epochs" in changes:
        changes.setdefault("min_steps", 0)
    recipe = Recipe.of(recipe, model).replace(**changes).sized_for(len(train))
    first, taught = (Weights.load(source) if source else None for source in (start, teacher))
    for weights in filter(None, (first, taught)):
        if weights.model.layout != clips.layout:
            raise ValueError(f"The weights are for layout {weights.model.layout}, but the clips are in {clips.layout}.")
    if first and first.model.name != model:
        raise ValueError(f"The starting weights are those of {first.model.name}, not {model}.")
    if taught and (taught.classes, taught.coords) != (clips.classes, clips.coords):
        raise ValueError("The teacher was trained on other classes or coords; train it on these clips first.")
    inherited = first.model.config.model_dump() if first else recipe.config
    official = clips.is_official(protocol, (train, test))
    data = {
        "name": clips.name,
        "protocol": protocol,
        "synthetic": clips.about.synthetic,
        "unofficial": bool(clips.about.expected) and not official,
        "official": official,
        "train_clips": len(train),
        "classes": clips.classes,
    }
    device = pick_device(device)
    return Plan(
        model, Config(**inherited | (config or {})).model_dump(mode="json"), recipe, train, test, data,
        operator.index(seed), device, pick_precision(device, precision), first, taught, compile, home() / "runs",
    )  # fmt: skip


def _sides(clips: Clips, protocol: str | None, test: Clips | None) -> tuple[Clips, Clips, str]:
    if not isinstance(clips, Clips) or not isinstance(test, Clips | None):
        raise TypeError("Training needs Clips: make them with skelgcn.load or Clips.from_arrays.")
    if test is None and protocol != "all":
        protocol = protocol or clips.protocols[0]
        clips, test = clips.split(protocol)
        if not len(test):
            raise ValueError(f"These clips have no test side under {protocol}. Give test=, or protocol='all'.")
    elif test is None:
        test = clips[:0]
    elif protocol:
        raise ValueError("Give a protocol or test clips, not both.")
    elif test.data is clips.data:  # they may be the two sides of a protocol
        fits = (name for name in clips.sides if {*clips.sides[name]} == {"train"} and {*test.sides[name]} == {"test"})
        protocol = next(fits, None)
    if (test.layout, test.coords) != (clips.layout, clips.coords):
        raise ValueError(f"Training clips are {clips.coords}D {clips.layout}, test clips {test.coords}D {test.layout}.")
    if unknown := set(test.labels) - set(clips.classes):
        raise ValueError(
            f"The test clips have the label {unknown.pop()!r}, which is not a class of the training clips."
        )
    if len(set(clips.targets.tolist())) < 2:
        raise ValueError(f"Training needs clips of two classes or more; the training side has {clips.labels[:1]}.")
    if unseen := set(test.labels) - set(clips.labels):
        warnings.warn(
            f"No training clip has the label {unseen.pop()!r}, so its test clips will be missed.", stacklevel=4
        )
    return clips, test, protocol or "given split"
