"""What every notebook starts with: its parameters, checked, and the data, runs and folder that they name."""

import os
import re
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt, field_validator

from .data.catalogue import DATASETS, load
from .data.clips import Clips
from .files import CHECKOUT
from .settings import Settings

if TYPE_CHECKING:
    from .training.plan import Plan
    from .training.run import Run

# The quick budget shows that things work: few frames and steps, on no more clips than these.
QUICK: dict[str, Any] = {"frames": 12, "epochs": 10, "batch": 32}
QUICK_CLIPS = 600


def _numbers(seeds: Any) -> Any:
    """Papermill's `-p seeds 0` gives a number and `-p seeds 0,1,2` gives text."""
    if isinstance(seeds, str) and re.fullmatch(r"\[?\d+(\s*[, ]\s*\d+)*\]?", seeds.strip()):
        return [int(seed) for seed in re.findall(r"\d+", seeds)]
    return [seeds] if isinstance(seeds, int) else seeds


class Parameters(Settings):
    """The parameters that all notebooks share. An empty `source` or `protocol` means the data set's default."""

    dataset: str = "mannequin"
    source: str = ""
    protocol: str = ""
    budget: Literal["quick", "full"] = "quick"
    recipe: Literal["tuned", "paper", "plain"] = "tuned"
    seeds: Annotated[tuple[StrictInt, ...], BeforeValidator(_numbers), Field(min_length=1)] = (0,)
    device: str = "auto"
    out: str = "out"

    @field_validator("dataset")
    @classmethod
    def _known(cls, dataset: str) -> str:
        if dataset not in DATASETS and not resolve(dataset).exists():
            raise ValueError(f"choose from {', '.join(DATASETS)}, or give the path of your own data")
        return dataset

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice")
        return seeds

    @field_validator("device")
    @classmethod
    def _present(cls, device: str) -> str:
        if device != "auto":
            from .hardware import pick_device

            pick_device(device)
        return device

    @cached_property
    def clips(self) -> Clips:
        """The data set, prepared if need be."""
        name = self.dataset if self.dataset in DATASETS else resolve(self.dataset)
        clips = load(name, source=resolve(self.source) if self.source else None)
        clips.split(self.protocol)  # refuses an unknown protocol
        return clips

    @property
    def folder(self) -> Path:
        """Where this execution's figures and tables go."""
        folder = resolve(self.out)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def plan(self, model: str, seed: int | None = None, **options: Any) -> "Plan":
        """The run of `model` that these parameters ask for. `options` are those of `skelgcn.train`."""
        from .training.plan import plan

        clips, protocol = self.clips, self.protocol or self.clips.protocols[0]
        if self.budget == "quick":
            clips, options = _thinned(clips, protocol), QUICK | {"sampling": "uniform"} | options
        recipe = "tuned" if (model, self.recipe) == ("mini", "paper") else self.recipe  # no paper gives mini one
        shared: dict[str, Any] = {"protocol": protocol, "recipe": recipe, "device": self.device}
        return plan(model, clips, seed=self.seeds[0] if seed is None else seed, **shared | options)

    def train(self, model: str, seed: int | None = None, **options: Any) -> "Run":
        """That run, trained now unless it exists."""
        from .training.train import execute

        return execute(self.plan(model, seed, **options))

    def __repr__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.model_dump().items())


def parameters(namespace: dict[str, Any], *extra: str) -> Parameters:
    """Check a notebook's `globals()`: the shared parameters, and that it holds no others but those named in `extra`.

    Papermill only warns of a misspelt name and would go on with the default, so here that is an error.
    """
    known = [*Parameters.model_fields, *extra]
    injected = re.findall(r"^(\w+) = ", _injected(namespace), re.MULTILINE)
    if unknown := [name for name in injected if name not in known and not name.startswith("PAPERMILL_")]:
        raise ValueError(f"This notebook has no parameter {unknown[0]!r}. Choose from {', '.join(known)}.")
    return Parameters(**{name: namespace[name] for name in Parameters.model_fields if name in namespace})


def _injected(namespace: dict[str, Any]) -> str:
    """The cell that papermill added, from the kernel's history."""
    return next((cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")), "")


def resolve(path: str | os.PathLike[str]) -> Path:
    """A path from the current folder; but from the checkout's root in its `notebooks/`, where Jupyter and nbval run."""
    here = Path.cwd()
    return (CHECKOUT if CHECKOUT and here == CHECKOUT / "notebooks" else here) / Path(path).expanduser()


def versions() -> str:
    """The versions and hardware of this execution."""
    from .hardware import describe, pick_device

    found = [f"{name} {sys.modules[name].__version__}" for name in ("skelgcn", "torch", "numpy")]
    return f"{', '.join(found)}; {describe(pick_device())}"


def _thinned(clips: Clips, protocol: str) -> Clips:
    """At most `QUICK_CLIPS` a side, evenly from each class."""
    kept = []
    for side in ("train", "test"):
        numbers = (clips.sides[protocol] == side).nonzero()[0]
        numbers = numbers[clips.targets[numbers].argsort(kind="stable")]
        count = min(len(numbers), QUICK_CLIPS)
        kept += [numbers[place * len(numbers) // count] for place in range(count)]
    return clips[sorted(kept)]
