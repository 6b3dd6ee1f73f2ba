"""The recorded runs, in named groups: which variants, on which splits, with which recipe and seeds."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.clips import Clips
from .results import name_of
from .study import STUDIES, Study, plans_of

if TYPE_CHECKING:
    from ..training.plan import Plan

REVERSED = "-reversed"  # ends the name of a protocol whose sides are swapped
VALIDATION = ("validation-1", "validation-2")  # each half of the training side's subjects, scored after the other
LONGER = (2000, 4000)  # each is twice the steps of the one before


@dataclass(frozen=True)
class Group:
    """Every variant of `studies` on each (data set, split) with each seed. `options` are those of `train`."""

    studies: list[Study]
    splits: list[tuple[str, str]]
    seeds: tuple[int, ...] = (0, 1, 2)
    options: dict[str, Any] = field(default_factory=dict)
    weights: tuple[str, ...] = ()
    """The models whose weights are kept with the rows."""

    def plans(self, sets: dict[str, Clips], **options: Any) -> list[tuple[str, "Plan"]]:
        """Each run's variant and plan, on those of its splits that `sets` has; seed by seed."""
        makers = [_planner(sets[name], split, self.options | options) for name, split in self.splits if name in sets]
        return [one for seed in self.seeds for make in makers for one in plans_of(self.studies, make, [seed])]


def _planner(clips: Clips, split: str, options: dict[str, Any]) -> Any:
    from ..training.plan import plan

    if split in VALIDATION:
        train, test = halves(clips, VALIDATION.index(split))
    elif split.endswith(REVERSED):
        test, train = clips.split(split.removesuffix(REVERSED))
    else:
        return partial(plan, clips=clips, protocol=split, **options)
    return lambda model, **changes: plan(model, train, test=test, **options | changes).named(split)


def halves(clips: Clips, fold: int) -> tuple[Clips, Clips]:
    """Half of the training side's subjects, and the other half. NW-UCLA tests a new view, and so do its halves."""
    rest, held = clips.split()[0].hold_out(fold, 2)
    if clips.name == "nw-ucla":
        rest = rest[np.char.endswith(rest.ids, f"v0{1 + fold}")]
        held = held[np.char.endswith(held.ids, f"v0{2 - fold}")]
    return rest, held


def _whole(*models: str) -> list[Study]:
    return [Study(model, model, {model: {}}) for model in models]


def _at_lengths(model: str, *slow_learners: dict[str, Any]) -> Study:
    """The full model and those variants, at the steps of the `ablation` recipe and at each of `LONGER`."""
    lengths = [{}, *({"min_steps": steps} for steps in LONGER)]
    variants = [learner | length for learner in ({}, *slow_learners) for length in lengths]
    return Study(model, model, {name_of(changes): changes for changes in variants})


UTD, IRDS, UCLA, PENN = ("utd-mhad", "xsub"), ("irds", "xsub"), ("nw-ucla", "xview"), ("penn-action", "given")
FOUR_SETS = [UTD, IRDS, UCLA, PENN]
SIX_SPLITS = [*FOUR_SETS, *((name, protocol + REVERSED) for name, protocol in (UTD, IRDS))]
HALVES = [(name, half) for name, _ in FOUR_SETS for half in VALIDATION]
NTU60 = [("ntu60", "xsub"), ("ntu60", "xview")]
OFFICIAL = [*NTU60, ("ntu120", "xsub"), ("ntu120", "xset"), ("uav-human", "csv1"), ("uav-human", "csv2")]

ABLATION, PAPER = {"recipe": "ablation"}, {"recipe": "paper"}
PAPERS = ("tfc-gcn", "flagcn")
TWO_STREAMS = Study("2s-AGCN", "2s-agcn", {"joint": {}, "bone": {"stream": "bone"}})
LENGTHS = [
    _at_lengths("tfc-gcn", {"inputs": "V"}, {"inputs": "B"}),
    _at_lengths("flagcn", {"temporal": "lstm"}, {"inputs": "B"}),
]

GROUPS = {
    "length": Group(LENGTHS, HALVES, (0, 1), ABLATION),
    "ablations": Group([*STUDIES.values(), *_whole("st-gcn"), TWO_STREAMS], SIX_SPLITS, (0, 1), ABLATION),
    "headline": Group(_whole(*PAPERS, "mini"), FOUR_SETS, options={"recipe": "long"}, weights=PAPERS),
    "paper": Group(_whole(*PAPERS), [UTD, UCLA], options=PAPER),
    "official": Group(_whole(*PAPERS), OFFICIAL, (0,), PAPER),
    "official-ablations": Group(list(STUDIES.values()), NTU60[:1], options=PAPER),
    "official-rotation": Group([STUDIES["flagcn-rotation"]], NTU60[1:], options=PAPER),
}
