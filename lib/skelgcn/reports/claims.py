"""A verdict on each quantitative claim of the two papers. The claims are the rows of `results/papers/claims.csv`.

By `kind`, a claim says that this lies from `low` to `high`:
    count, excess     the cost `subject` over, or less, the cost or number `against`
    accuracy, theta   the accuracy of `model` on `split`, or its θ_lw
    gain              the accuracy of the variant `subject` less that of each in `against`
    class             the accuracy on the class `against`; here `low` need only be within our interval
    lengths           the share of the data set's clips with at most `subject` frames
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from ..data.clips import Clips
from ..studies.results import Results, name_of
from ..studies.study import Study
from . import papers
from .intervals import Interval, interval
from .table import Table

HOLDS, FAILS, NOISE = "holds", "does not hold", "within noise"
NAMES = {"ntu60": "NTU60", "ntu120": "NTU120", "uav-human": "UAV-Human", "utd-mhad": "UTD-MHAD", "nw-ucla": "NW-UCLA"}
STAND_INS = {"ntu60 xsub": "utd-mhad xsub", "ntu60 xview": "nw-ucla xview"}
CAPTION = "The papers' claims. Brackets hold our 95% interval; of several rivals, one that decides the verdict."
Finding = tuple[str, str, str]  # ours, the data, the verdict


def verdicts(recorded: Results, official: Results, costs: pd.DataFrame, sets: Sequence[Clips] = ()) -> Table:
    """`official` runs settle a claim. Until then `recorded` ones on a small set are reported, and leave it open."""
    rows: list[tuple[Any, Finding | None]] = []
    for claim in papers.read("claims").fillna({"high": np.inf}).itertuples():
        if claim.kind in ("count", "excess"):
            rows.append((claim, _counted(claim, costs)))
        else:
            rows.append((claim, _lengths(claim, sets) if claim.kind == "lengths" else _best(claim, recorded, official)))
    fit = "Our widths were fitted to the published sizes, so a size that holds shows only that such a network exists."
    return _table(rows, f"{CAPTION} {fit}")


def on(studies: Iterable[Study], recorded: Results, official: Results) -> Table:
    """The verdicts on what the papers conclude from these studies."""
    names = {(study.model, name_of(changes)) for study in studies for changes in study.variants.values()}
    gains = papers.read("claims").query("kind == 'gain'").itertuples()
    chosen = [claim for claim in gains if all((claim.model, rival) in names for rival in claim.against.split())]
    return _table([(claim, _best(claim, recorded, official)) for claim in chosen], CAPTION)


def judge(found: Sequence[Interval], least: float) -> str:
    """Whether every one of the quantities is above `least`."""
    if any(one.high < least for one in found):
        return FAILS
    return HOLDS if all(one.low > least for one in found) else NOISE


def _table(findings: list[tuple[Any, Finding | None]], caption: str) -> Table:
    rows = [(one.paper, one.place, one.claim, one.stated, *(found or ("", "", _needs(one)))) for one, found in findings]
    return Table(pd.DataFrame(rows, columns=["paper", "place", "claim", "paper's", "ours", "data", "verdict"]), caption)


def _best(claim: Any, recorded: Results, official: Results) -> Finding | None:
    if (settled := _scored(claim, official.where(data=claim.split))) or claim.kind != "gain":
        return settled
    if claim.split not in STAND_INS:
        return _scored(claim, recorded.where(data=claim.split))
    found = _scored(claim, recorded.where(data=STAND_INS[claim.split]))
    return found and (*found[:2], f"{found[2]}; {_needs(claim)}")


def _needs(claim: Any) -> str:
    return {"ntu": "needs NTU", "uav": "needs UAV-Human"}.get(claim.split[:3], "not recorded")


def _counted(claim: Any, costs: pd.DataFrame) -> Finding:
    def value(name: str) -> float:
        if "/" not in name:
            return float(name)
        model, variant, what = name.split("/")
        return costs[what][(costs.model == model) & (costs.variant == variant)].astype(float).mean()

    first, second = value(claim.subject), value(claim.against)
    ours = first / second if claim.kind == "count" else (first - second) / 1e6
    if np.isnan(ours):
        return "", "", "not recorded"
    data = costs.hardware.iloc[0] if claim.subject.endswith("/ms") else "our models"
    return f"{ours:.3g}", data, f"{HOLDS if claim.low <= ours <= claim.high else FAILS} on {data}"


def _lengths(claim: Any, sets: Sequence[Clips]) -> Finding | None:
    name, protocol = claim.split.split()
    for clips in sets:
        if clips.name == name and clips.is_official(protocol):
            share = 100 * np.mean(clips.frames <= int(claim.subject))
            return f"{share:.1f}", name, f"{HOLDS if claim.low <= share <= claim.high else FAILS} on {NAMES[name]}"
    return None


def _scored(claim: Any, results: Results) -> Finding | None:
    if not (subject := results.where(model=claim.model, variant=claim.subject)):
        return None
    first, correct, rivals = subject.runs.iloc[0], subject.correct(clean=claim.kind == "gain"), []
    equal = results.where(**first[["split", "recipe", "frames", "epochs"]])
    for rival in claim.against.split() if claim.kind == "gain" else []:
        model, _, variant = rival.rpartition("/")
        rivals.append(equal.where(model=model or claim.model, variant=variant))
    if not all(rivals):
        return None
    data = first.data + (f", {len(correct)} clean clips" if len(correct) < first.clips else "")
    if claim.kind == "class":
        labels = subject.predictions().label
        correct = correct.loc[labels.index[labels == claim.against]]
        if correct.empty:
            return None
    found = [interval(correct, rival.correct(clean=True)) for rival in rivals] or [interval(correct)]
    if claim.kind == "theta":
        mean, low, high = papers.theta_lw(np.maximum(0, astuple(found[0])[:3]), first.parameters / 1e6)
        found = [Interval(mean, low, high, found[0].one_seed)]
    verdict = judge(found, claim.low)
    least = min((one for one in found if judge([one], claim.low) == verdict), key=lambda one: one.mean)
    if claim.kind == "class":
        verdict = HOLDS if least.low <= claim.low <= least.high else FAILS
    ours = "{:.{n}f} [{:.{n}f}, {:.{n}f}]".format(*astuple(least)[:3], n=2 if claim.kind == "theta" else 1)
    caveat = " (one seed)" * any(one.one_seed for one in found)
    return ours.replace("-", "−"), data, f"{verdict} on {NAMES[first.dataset]}{caveat}"
