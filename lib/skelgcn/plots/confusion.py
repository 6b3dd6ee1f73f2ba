"""Results class by class. All are drawn from a table of counts: a row a true class, a column a predicted one.

`matrix` saves that table as its CSV, so `pd.read_csv(path, index_col=0)` is enough to draw them again.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm

from ..data.clip import Label
from ..data.clips import About, Clips
from ..reports.text import printable
from .style import INK, PALE, Figure, class_bars, data_name, finish, new_figure, styled


def count(
    labels: Sequence[Label], predictions: Sequence[Label], classes: Sequence[Label] | None = None
) -> pd.DataFrame:
    """How many clips of each true class were given each class. `classes` fixes the order (default: as met)."""
    if len(labels) != len(predictions):
        raise ValueError(f"There are {len(labels)} labels but {len(predictions)} predictions; give one for each clip.")
    met = dict.fromkeys([*labels, *predictions])
    place = {label: number for number, label in enumerate(met if classes is None else classes)}
    if unknown := [label for label in met if label not in place]:
        raise ValueError(f"The label {unknown[0]!r} is not one of the {len(place)} classes.")
    counts = np.zeros((len(place), len(place)), dtype=int)
    np.add.at(counts, ([place[label] for label in labels], [place[label] for label in predictions]), 1)
    return pd.DataFrame(counts, pd.Index(list(place), name="true class"), list(place))


def _shares(counts: pd.DataFrame) -> np.ndarray:
    """Percent of each row; NaN for a class with no clips."""
    values = counts.to_numpy(dtype=float)
    if values.shape[0] != values.shape[1] or not values.sum() > 0:
        raise ValueError(f"Counts must be a square table that holds some clips; got one of shape {values.shape}.")
    totals = values.sum(1, keepdims=True)
    return 100 * values / np.where(totals > 0, totals, np.nan)


def _score(counts: pd.DataFrame, model: str, data: Clips | About | str) -> str:
    right, total = np.trace(counts), counts.to_numpy().sum()
    return f"{model} on {data_name(data)}: {right:,} of {total:,} clips right ({right / total:.1%})."


@styled
def matrix(counts: pd.DataFrame, model: str, data: Clips | About | str) -> Figure:
    """The confusion matrix, as in TFC-GCN's Fig. 8. It grows with the classes, so that every name can be read."""
    shares, size = _shares(counts), len(counts)
    names = [printable(label, 32) for label in counts.index]
    cell = float(np.clip(5.2 / size, 0.095, 0.28))  # inches
    letters = min(8, 62 * cell)
    side = size * cell + 0.008 * letters * max(map(len, names)) + 0.5
    figure = new_figure(max(side + 0.8, 4), side)
    axes = figure.subplots()
    edges = np.arange(size + 1) - 0.5
    # The square root lets a few stray clips show beside a full diagonal.
    mesh = axes.pcolormesh(
        edges, edges, np.where(shares > 0, shares, np.nan), cmap="Blues", norm=PowerNorm(0.5, 0, 100)
    )
    if size <= 30:
        for row, column in np.argwhere(shares > 0):
            share = shares[row, column]
            text, colour = f"{share:.0f}" if share >= 1 else "<1", "white" if share > 30 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=min(7, 30 * cell), color=colour)
    guides = edges[:: 1 if size <= 30 else 5]
    axes.hlines(guides, edges[0], edges[-1], PALE, lw=0.4)
    axes.vlines(guides, edges[0], edges[-1], PALE, lw=0.4)
    axes.set_xticks(range(size), names, rotation=90)
    axes.set_yticks(range(size), names)
    axes.tick_params(length=0, labelsize=letters)
    axes.set(xlabel="predicted class", ylabel="true class", aspect="equal", ylim=(edges[-1], edges[0]))
    axes.spines[:].set(visible=True, color=PALE)
    bar = axes.inset_axes((1 + 0.1 / (size * cell), 0, 0.12 / (size * cell), 1))
    figure.colorbar(mesh, bar, label="clips of the true class (%)", ticks=[0, 5, 20, 50, 100])
    return finish(figure, counts.rename_axis("true class"), _score(counts, model, data))


@styled
def per_class(counts: pd.DataFrame, model: str, data: Clips | About | str) -> Figure:
    """The accuracy of each class that has clips, worst first."""
    table = pd.DataFrame({"accuracy (%)": np.diag(_shares(counts)), "clips": counts.sum(axis=1)}, counts.index)
    table = table.dropna().sort_values("accuracy (%)", kind="stable").rename_axis("class")
    return finish(class_bars(table[["accuracy (%)"]], "accuracy (%)", 100), table, _score(counts, model, data))


def pairs(counts: pd.DataFrame, top: int = 5) -> pd.DataFrame:
    """The commonest mistakes, by share of the true class. It has no rows if there were none."""
    shares, values = _shares(counts), counts.to_numpy()
    rows = [
        (counts.index[true], counts.index[given], values[true, given], round(shares[true, given], 1))
        for true, given in np.argwhere(values > 0)
        if true != given
    ]
    rows.sort(key=lambda row: -row[-1])
    return pd.DataFrame(rows[:top], columns=["true class", "taken for", "clips", "share of the class (%)"])


def mistakes(clips: Clips, predictions: Sequence[Label], top: int = 2) -> tuple[Clips, list[str]]:
    """Clips and titles for `strips` or `play`: for each common mistake, a clip that met it and one of the other class.

    If every prediction is right, the first clips are returned, titled as such.
    """
    outcomes = list(zip(clips.labels, predictions, strict=False))
    chosen = []
    for true, given, *_ in pairs(count(clips.labels, predictions, clips.classes), top).itertuples(index=False):
        chosen.append(outcomes.index((true, given)))
        others = [number for number, label in enumerate(clips.labels) if label == given]
        chosen += sorted(others, key=lambda number: outcomes[number] != (given, given))[:1]
    chosen = chosen or list(range(min(top, len(clips))))
    verdicts = ["recognised" if true == given else f"taken for {given}" for true, given in outcomes]
    return clips[chosen], [f"{clips.labels[number]}\n{verdicts[number]}" for number in chosen]
