"""A verdict on each claim of the two papers. The claims are the rows of `results/papers/claims.csv`.

By `kind`, a claim says that this lies from `low` to `high`:
    count, excess     the cost `subject` over, or less, the cost or number `against`
    accuracy, theta   the accuracy of `model` on `split`, or its θ_lw
    class             the accuracy on the class `against`; here `low` need only be within our interval
    lengths           the share of the data set's clips with at most `subject` frames
    gain              the accuracy of the variant `subject` less that of each in `against`; see `gains.py`
    heat              what masking the hottest joints of the map `subject` costs, beyond masking random ones
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.clips import Clips
from ..intervals import Fold, Interval, interval
from ..studies.results import Results, name_of
from ..studies.study import Study
from . import gains, papers
from .captions import title
from .gains import DIRECTION, HOLDS, NOISY, REVERSED, SMALLER, Finding

FAILS, DIFFER, UNKNOWN = "does not hold", "the two tests differ", "not recorded"
NEEDS = {"ntu": "needs NTU", "uav": "needs UAV-Human"}
VERDICTS = [HOLDS, DIRECTION, SMALLER, REVERSED, NOISY, FAILS, DIFFER, *NEEDS.values(), UNKNOWN]
COLUMNS = [
    "paper", "place", "claim", "kind", "stated", "ours", "mean", "low", "high", "figure", "log-loss", "verdict", "on",
    "note",
]  # fmt: skip
CAPTION = (
    "The papers' claims. Brackets hold our 95% interval; a gain is in points, over the closest rival. A verdict is "
    "about the data that it names, and leaves the claim open on others."
)


def verdicts(
    recorded: Results,
    official: Results,
    costs: pd.DataFrame,
    sets: Sequence[Clips] = (),
    heat: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A row for each claim. `official` runs settle it; until then a gain is judged on the `recorded` ones."""
    rows = []
    for claim in papers.read("claims").fillna({"high": np.inf, "split": ""}).itertuples():
        match claim.kind:
            case "count" | "excess":
                finding = _counted(claim, costs)
            case "lengths":
                finding = _lengths(claim, sets)
            case "heat":
                finding = None if heat is None else _masked(claim, heat)
            case "gain":
                finding = gains.finding(claim, recorded, official)
            case _:
                finding = _scored(claim, official)
        rows.append(_row(claim, finding))
    return pd.DataFrame(rows, columns=COLUMNS)


def on(studies: Iterable[Study], recorded: Results, official: Results) -> pd.DataFrame:
    """The verdicts on what the papers conclude from these studies."""
    names = {(study.model, name_of(changes)) for study in studies for changes in study.variants.values()}
    rows = []
    for claim in papers.read("claims").fillna({"split": ""}).query("kind == 'gain'").itertuples():
        if names.issuperset(gains.variants_of(claim)):
            rows.append(_row(claim, gains.finding(claim, recorded, official)))
    return pd.DataFrame(rows, columns=COLUMNS)


def _row(claim: Any, finding: Finding | None) -> dict[str, Any]:
    row = {key: getattr(claim, key) for key in ("paper", "place", "claim", "kind", "stated", "figure")}
    missing = UNKNOWN if claim.kind == "gain" else NEEDS.get(claim.split[:3], UNKNOWN)
    finding = finding or Finding("", missing, "")
    row |= {key: getattr(finding, key) for key in ("ours", "verdict", "on", "note")} | {"log-loss": finding.loss}
    if finding.interval:
        row |= {"mean": finding.interval.mean, "low": finding.interval.low, "high": finding.interval.high}
    return row


def _counted(claim: Any, costs: pd.DataFrame) -> Finding | None:
    def value(name: str) -> float:
        if "/" not in name:
            return float(name)
        model, variant, what = name.split("/")
        return costs[what][(costs.model == model) & (costs.variant == variant)].astype(float).mean()

    first, second = value(claim.subject), value(claim.against)
    ours = first / second if claim.kind == "count" else (first - second) / 1e6
    if np.isnan(ours):
        return None
    verdict = HOLDS if claim.low <= ours <= claim.high else FAILS
    if claim.subject.endswith("/ms"):
        return Finding(f"{ours:.3g}", verdict, costs.hardware.iloc[0])
    return Finding(f"{ours:.3g}", verdict, "our models", "our widths were fitted to the published sizes")


def _lengths(claim: Any, sets: Sequence[Clips]) -> Finding | None:
    name, protocol = claim.split.split()
    for clips in sets:
        if clips.name == name and clips.is_official(protocol):
            share = 100 * np.mean(clips.frames <= int(claim.subject))
            return Finding(f"{share:.1f}", HOLDS if claim.low <= share <= claim.high else FAILS, title(name))
    return None


def _masked(claim: Any, heat: pd.DataFrame) -> Finding | None:
    """A map must pass both masking tests, or fail both."""
    tests = heat[(heat.model == claim.model) & (heat["heat map"] == claim.subject)].set_index("test")
    if len(tests) < 2:
        return None
    gain, margin = tests["gain (points)"], tests["± (95%)"]
    found = {test: Interval(gain[test], gain[test] - margin[test], gain[test] + margin[test]) for test in tests.index}
    outcomes = {_side(one, claim.low, REVERSED) for one in found.values()}
    verdict = outcomes.pop() if len(outcomes) == 1 else DIFFER
    ours = "; ".join(f"{test} {one}" for test, one in found.items())
    return Finding(ours, verdict, title(tests.dataset.iloc[0]), "one trained model")


def _side(found: Interval, least: float, below: str) -> str:
    if found.low > least:
        return HOLDS
    return below if found.high < least else NOISY


def _scored(claim: Any, official: Results) -> Finding | None:
    """A stated accuracy is one on the official test subjects, so here the clips are the unit."""
    runs = gains.most_runs(official.where(data=claim.split), [(claim.model, claim.subject)])
    if not runs:
        return None
    first = runs.runs.iloc[0]
    correct = runs.by_clip(first.split)
    if claim.kind == "class":
        correct = correct[runs.predictions().label == claim.against]
        if not len(correct):
            return None
    found = interval([[Fold(np.arange(len(correct)), correct)]], step=100)
    values = np.clip([found.mean, found.low, found.high], 0, 100)
    if claim.kind == "theta":
        values = papers.theta_lw(values, first.parameters / 1e6)
    mean, low, high = values.tolist()
    found = Interval(mean, low, high, found.one_seed)
    verdict = _side(found, claim.low, FAILS)
    if claim.kind == "class":
        verdict = HOLDS if found.low <= claim.low <= found.high else FAILS
    ours = format(found, ".2f" if claim.kind == "theta" else ".1f")
    return Finding(ours, verdict, title(first.dataset), "; ".join(gains.caveats(runs, found)), found)
