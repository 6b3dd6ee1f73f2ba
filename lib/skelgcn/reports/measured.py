"""Tables of what we measured: ablations, whole models, and costs."""

import pandas as pd

from ..studies.results import FULL, PAPER_FRAMES, Results, name_of
from ..studies.study import Study
from . import papers
from .intervals import interval
from .table import Table

DIFFERENCE, LOW, HIGH, ACCURACY = "difference", "95% from", "95% to", "accuracy (%)"
COST_NOTE = "Parameters and FLOPs are counted as the papers do: NTU60, two persons, the frames of each model's paper."
CLEAN_NOTE = " 'Clean' leaves out the test clips that are copies of training clips."
QUICK_NOTE = "At the quick budget this only demonstrates the method: it says nothing of the papers' claims."


def ablation(study: Study, results: Results, quick: bool = False) -> Table:
    """A row for each variant that has runs, with its paired difference from the full model, in points."""
    results, rows = results.where(model=study.model), {}
    if results.runs.split.nunique() > 1:
        raise ValueError("An ablation compares runs on one split: choose it with `results.where(dataset=...)`.")
    if len(results.alike()) < len(results):
        raise ValueError("An ablation compares runs of one recipe and code; these were trained in several ways.")
    full = results.where(variant=FULL)
    for label, changes in study.variants.items():
        if runs := results.where(variant=name_of(changes)):
            row = rows[name_of(changes)] = {"variant": label, **_summary(runs)}
            row |= dict.fromkeys([DIFFERENCE, LOW, HIGH], float("nan"))
            if changes and full:
                gain = interval(runs.correct(clean=True), full.correct(clean=True))
                row |= {DIFFERENCE: round(gain.mean, 1), LOW: round(gain.low, 1), HIGH: round(gain.high, 1)}
    if not rows:
        return Table(pd.DataFrame(), f"{study.title}: no runs are recorded.")
    frame, stated = pd.DataFrame.from_dict(rows, orient="index"), papers.ablations(study.model)
    if not quick and any(name in stated.index for name in rows if name != FULL):
        frame = frame.join(stated)
    noise = "seeds and test clips"
    if frame.seeds.min() == 1:
        noise = "test clips alone where there is one seed, and is then too narrow"
    first, whole = results.runs.iloc[0], next(label for label, changes in study.variants.items() if not changes)
    caption = (
        f"{study.title}. Measured on {first.data}, {first.clips:,} test clips: {first.recipe} recipe, {first.frames} "
        f"frames, {first.epochs} epochs. The 95% interval of the difference from the full model ({whole}) "
        f"covers {noise}."
    )
    if (clean := len(results.where(variant=first.variant).correct(clean=True))) < first.clips:
        caption += f" Differences are on the {clean:,} clips that copy no training clip."
    return Table(frame.reset_index(drop=True), " ".join([caption, COST_NOTE, *[QUICK_NOTE] * quick]))


def scores(results: Results) -> Table:
    """A row for each model on each data set."""
    rows = []
    for (data, model, variant, *_), runs in results.runs.groupby(["data", "model", "variant", "split", "settings"]):
        first, stream = runs.iloc[0], {FULL: "joint", "stream=bone": "bone"}.get(variant, variant)
        row = {"data": data, "model": f"{model} {stream}" if model == "2s-agcn" or variant != FULL else model}
        row |= {"recipe": first.recipe, "frames": first.frames, "epochs": first.epochs}
        share = first.frames / PAPER_FRAMES.get(model, first.frames)
        row |= _summary(Results(runs.assign(paper_flops=share * runs.paper_flops), results.splits))
        leaks = any(results.splits[first.split]["leaked"])
        rows.append(row | {"clean (%)": round(100 * runs.clean_accuracy.mean(), 1) if leaks else float("nan")})
    if not rows:
        return Table(pd.DataFrame(), "No runs are recorded.")
    frame = pd.DataFrame(rows).dropna(axis=1, how="all")
    clean = CLEAN_NOTE * ("clean (%)" in frame)
    cost = "Parameters and FLOPs are counted on NTU60 with two persons; FLOPs are scaled to each run's frames."
    return Table(frame, f"Our runs: test accuracy at the last epoch, mean and sd over seeds.{clean} {cost}")


def costs(counted: pd.DataFrame) -> Table:
    """The timed models among those that `studies.costs` gave."""
    timed = counted.dropna(subset="ms")
    if timed.empty:
        return Table(pd.DataFrame(), "No costs are recorded.")
    frame = timed[["model", "frames"]].assign(**_costs(timed), GMAC=(timed.macs / 1e9).round(3))
    frame["ms"], frame["ms at 20 frames"] = timed.ms.round(1), timed.short_ms.round(1)
    caption = f"Our models, counted and timed on {timed.hardware.iloc[0]}: one clip, float32, both streams of 2s-AGCN."
    return Table(frame, f"{caption} {COST_NOTE} GMAC also counts graph aggregation.")


def _summary(results: Results) -> dict[str, float]:
    percent = 100 * results.runs.accuracy
    spread = {"seeds": len(percent), ACCURACY: round(percent.mean(), 1), "sd": round(percent.std(), 1)}
    return _costs(results.runs.iloc[0]) | spread


def _costs(counted: pd.DataFrame | pd.Series) -> dict[str, float]:
    return {papers.PARAMETERS: round(counted.parameters / 1e6, 3), papers.FLOPS: round(counted.paper_flops / 1e9, 3)}
