"""The user's finished runs that can settle a claim about NTU or UAV-Human."""

from typing import Any

from ..data.clips import Clips
from ..data.store import open_store
from ..files import home
from ..training.run import RECORD, Run
from .results import Results, name_of, row_of
from .study import STUDIES

SETS = ("ntu60", "ntu120", "uav-human")


def runs() -> Results:
    """Those on an official split with the unchanged `paper` recipe, from scratch.

    Runs are compared with each other, so those of a model on a split must share the newest one's code and clips.
    """
    found: dict[tuple[Any, ...], tuple[str, Run]] = {}
    newest: dict[tuple[str, str], list[str]] = {}
    for path in sorted(home().glob(f"runs/*/{RECORD}"), key=lambda path: -path.stat().st_mtime):
        run = Run(path.parent)
        if run.data["name"] in SETS and run.data["official"] and (variant := _variant(run)):
            table, basis = (
                (run.caption, run.settings["model"]),
                [run.settings[key] for key in ("code", "train", "test")],
            )
            if newest.setdefault(table, basis) == basis:
                found.setdefault((*table, variant, run.settings["seed"]), (variant, run))
    return Results.of([row_of(*found[key]) for key in sorted(found)])


def stores() -> list[Clips]:
    """The prepared copies of NTU120, whose lengths FLAGCN describes."""
    return [open_store(folder) for folder in sorted(home().glob("stores/ntu120-*"))]


def _variant(run: Run) -> str | None:
    """The study's variant that the run is, if it was trained as its paper says."""
    from ..models import model_class
    from ..training.recipe import Recipe

    settings, model = run.settings, run.settings["model"]
    variants = [changes for study in STUDIES.values() if study.model == model for changes in study.variants.values()]
    if not variants or settings["start"] or settings["teacher"]:
        return None
    if settings["recipe"] != Recipe.of("paper", model).model_dump(mode="json", exclude={"config"}):
        return None
    Config = model_class(model).Config
    return next((name_of(one) for one in variants if Config(**one).model_dump(mode="json") == settings["config"]), None)
