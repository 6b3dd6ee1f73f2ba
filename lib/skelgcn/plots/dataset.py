"""What a data set holds: its classes, subjects and clip lengths."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from ..data.clips import Clips, ordered
from ..reports.text import printable
from .style import BLUE, ORANGE, PAGE, Figure, class_bars, data_name, finish, new_figure, styled


def _by_side(clips: Clips, protocol: str | None, column: str, order: list) -> pd.DataFrame:
    sides = dict(zip(("train", "test"), clips.split(protocol), strict=True))
    counts = {name: pd.Series(getattr(side, column), dtype=object).value_counts() for name, side in sides.items()}
    return pd.DataFrame({name: count.reindex(order, fill_value=0) for name, count in counts.items()})


def _split_name(clips: Clips, protocol: str | None) -> str:
    return f"{data_name(clips)}, split by {protocol or clips.protocols[0]}"


@styled
def classes(clips: Clips, protocol: str | None = None) -> Figure:
    """Training and test clips of each class."""
    table = _by_side(clips, protocol, "labels", clips.classes).rename_axis("class")
    return finish(class_bars(table, "clips"), table, f"Clips of each class in {_split_name(clips, protocol)}.")


@styled
def subjects(clips: Clips, protocol: str | None = None) -> Figure:
    """Training and test clips of each subject. A bar of two colours is a person seen on both sides."""
    known = ordered(set(clips.subjects) - {None})
    table = _by_side(clips, protocol, "subjects", known).rename_axis("subject")
    if not known:
        return finish(new_figure(PAGE, 0.1), None, f"The subjects in {data_name(clips)} are not known.")
    figure = new_figure(PAGE, 2)
    axes, places = figure.subplots(), np.arange(len(table))
    axes.bar(places, table["train"], color=BLUE, label="train")
    axes.bar(places, table["test"], bottom=table["train"], color=ORANGE, label="test")
    axes.set_ylim(0, 1.08 * table.sum(axis=1).max())
    step = len(table) // 60 + 1
    names = [printable(subject, 14) for subject in known[::step]]
    axes.set_xticks(places[::step], names, fontsize=7, rotation=90 * (len("  ".join(names)) > 100))
    axes.set(xlabel="subject", ylabel="clips")
    figure.legend(loc="outside upper right", ncols=2)
    return finish(figure, table, f"Clips of each subject in {_split_name(clips, protocol)}.")


@styled
def lengths(clips: Clips) -> Figure:
    """Clips by number of frames, as in FLAGCN's Fig. 5. The longest 1% may share the last bar."""
    ticks = MaxNLocator(14, integer=True, steps=[1, 2, 5, 10]).tick_values(0, np.percentile(clips.frames, 99))
    edges = [int(tick) for tick in ticks if tick >= 0]
    if clips.frames.max() > edges[-1]:
        edges.append(int(clips.frames.max()))
    counts, _ = np.histogram(clips.frames, np.array(edges) + 0.5)
    table = pd.DataFrame({"from frames": np.array(edges[:-1]) + 1, "to frames": edges[1:], "clips": counts})
    figure = new_figure(PAGE, 2.2)
    axes = figure.subplots()
    names = [f"{first}–{last}" for first, last, _ in table.to_numpy()]
    axes.bar_label(axes.bar(names, counts), fmt="{:,.0f}", fontsize=7)
    axes.tick_params("x", labelsize=7, rotation=30 * (len("  ".join(names)) > 100))
    axes.set(xlabel="length of the clip (frames)", ylabel="clips", ymargin=0.12)
    within = f"median {np.median(clips.frames):g} frames; {np.mean(clips.frames <= 100):.0%} have at most 100"
    return finish(figure, table, f"Lengths of the clips in {data_name(clips)}: {within}.")
