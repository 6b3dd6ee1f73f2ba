"""95% intervals for an accuracy, or a difference of two, that would vary with both the seed and the test clips."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit


@dataclass(frozen=True)
class Interval:
    """In points. With `one_seed` it knows only the noise of the test clips, and is too narrow."""

    mean: float
    low: float
    high: float
    one_seed: bool


def interval(correct: pd.DataFrame, other: pd.DataFrame | None = None) -> Interval:
    """The accuracy in `correct`, less that in `other`. Each is by clip id and seed, and they are joined by id.

    Seeds and clips are crossed random effects. The variance has a term for each model's seeds and one for the clips
    that they share, and the degrees of freedom are Satterthwaite's.
    """
    if other is not None and len(odd := correct.index.symmetric_difference(other.index)):
        raise ValueError(f"These runs were scored on different clips: only one side has {odd[0]!r}.")
    tables = [100 * table.loc[correct.index].to_numpy(float) for table in (correct, other) if table is not None]
    by_clip = tables[0].mean(1) - sum(table.mean(1) for table in tables[1:])
    clips, one_seed = len(by_clip), any(table.shape[1] == 1 for table in tables)
    if clips < 2:
        return Interval(by_clip.mean(), -np.inf, np.inf, one_seed)
    # This term already holds the luck of each seed on each clip, so the seeds' terms take only what exceeds that.
    variance = by_clip.var(ddof=1) / clips
    doubt = variance**2 / (clips - 1)
    for table in tables:
        if (seeds := table.shape[1]) > 1:
            by_seed = table.mean(0)
            residual = (table - by_seed).var(1, ddof=1).sum() / (clips - 1)
            variance += max(0, by_seed.var(ddof=1) - residual / clips) / seeds
            doubt += (by_seed.var(ddof=1) / seeds) ** 2 / (seeds - 1)
    half = stdtrit(max(1, variance**2 / doubt), 0.975) * variance**0.5 if variance else 0.0
    low, high = np.clip(by_clip.mean() + np.array([-half, half]), 0 if other is None else -100, 100)
    return Interval(by_clip.mean(), low, high, one_seed)
