"""Joint heat maps: TFC-GCN's Fig. 9 and FLAGCN's Figs. 7 and 8, still and moving."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable

from ..data.clips import Clips
from ..inference.recognizer import Recognizer
from ..inference.saliency import heat_maps
from ..reports.text import printable
from .player import Player, play
from .skeletons import draw, draw_strip, project, spaced, titled, typical_first
from .style import HEAT, PAGE, Figure, data_name, finish, new_figure, styled

# How the papers' actions begin in NTU's names; after a bar, what stands in for them in other sets.
TFC_FIG_9 = ("cheer", "point", "sit", "put on glasses|wear on glasses")
FLAGCN_FIG_7 = ("wipe face|wave", "kick|lunge")
FLAGCN_FIG_8 = ("headache|phone", "cross hands|cross arms|clap")


def choose(recognizer: Recognizer, clips: Clips, actions: Sequence[str] = TFC_FIG_9) -> Clips:
    """For each action a clip of typical length, recognised if one of ten is. Other classes stand in for absent ones."""
    met, labels = [clips.classes[target] for target in np.unique(clips.targets)], []
    for action in actions:
        named = (label for word in action.split("|") for label in met if re.search(rf"\b{re.escape(word)}", str(label)))
        labels += [label for label in named if label not in labels][:1]
    labels = list(dict.fromkeys(labels + [met[number] for number in spaced(len(met), len(actions))[::-1]]))
    chosen = []
    for label in labels[: len(actions)]:
        numbers = typical_first(clips, clips.classes.index(label))[:10]
        chosen.append(next((n for n in numbers if recognizer.predict(clips[n]).label == label), numbers[0]))
    return clips[chosen]


def _heats(recognizer: Recognizer, clips: Clips, names: Sequence[str]) -> tuple[list[list[np.ndarray]], list[str]]:
    """For each clip its heat maps, and a title that says so if the model got it wrong."""
    heats, titles = [], titled(clips, None, limit=12)
    for number, array in enumerate(clips):
        maps, predicted = heat_maps(recognizer, array), recognizer.predict(array, clips.layout).label
        if unknown := [name for name in names if name not in maps]:
            raise ValueError(f"This {recognizer.model.name} has no heat map {unknown[0]!r}; it has {', '.join(maps)}.")
        heats.append([maps[name] for name in names])
        titles[number] += "" if predicted == clips.labels[number] else f"\ntaken for {predicted}"
    return heats, titles


def _stretched(heat: np.ndarray) -> np.ndarray:
    """From 0 at the coldest joint to 1 at the hottest."""
    return np.nan_to_num((heat - np.nanmin(heat)) / (np.nanmax(heat) - np.nanmin(heat) or 1))


def _contrast(heat: np.ndarray) -> str:
    """Stretching makes any map look decisive, so each says how far apart its ends are."""
    return f"coldest is {np.nanmin(heat) / (np.nanmax(heat) or 1):.0%} of hottest"


def _table(clips: Clips, number: int, name: str, heat: np.ndarray, frames: Sequence | np.ndarray) -> pd.DataFrame:
    keys = [[clips.ids[number]], [clips.labels[number]], [name], range(1, len(heat) + 1), frames]
    index = pd.MultiIndex.from_product(keys, names=["clip", "class", "heat map", "person", "frame"])
    return pd.DataFrame(heat.reshape(-1, heat.shape[-1]), index, list(clips.layout.joints))


def _finish(figure: Figure, tables: list[pd.DataFrame], what: str, recognizer: Recognizer, clips: Clips) -> Figure:
    bar = figure.colorbar(ScalarMappable(cmap=HEAT), ax=figure.axes, shrink=0.5, aspect=25, pad=0.01, panchor=False)
    bar.set_ticks([0, 1], labels=["coldest", "hottest"], fontsize=7)
    caption = f"{recognizer.model.name} on {data_name(clips)}: {what} Blue marks the side that the sensor names left."
    return finish(figure, pd.concat(tables), caption)


@styled
def strips(
    recognizer: Recognizer, clips: Clips, name: str = "class activation", frames: int | Sequence[float] = 10
) -> Figure:
    """A row for each clip, as in TFC-GCN's Fig. 9. `frames` is a count, or places in the clip from 0 to 1."""
    heats, titles = _heats(recognizer, clips, [name])
    columns = 2 if not isinstance(frames, int) and len(clips) > 1 else 1
    rows = -(-len(clips) // columns)
    figure, tables = new_figure(PAGE, 0.1 + (1.3 if columns == 1 else 2.1) * rows), []
    for number, (array, (heat,)) in enumerate(zip(clips, heats, strict=True)):
        length = array.shape[1]
        shown = (
            spaced(length, frames)
            if isinstance(frames, int)
            else np.minimum(np.multiply(frames, length), length - 1).astype(int)
        )
        axes = figure.add_subplot(rows, columns, number + 1)
        draw_strip(axes, array, clips.layout, shown, _stretched(heat[:, shown]))
        axes.set_title(
            f"{printable(titles[number].replace(chr(10), ', '), 60 // columns)} ({_contrast(heat[:, shown])})"
        )
        tables.append(_table(clips, number, name, heat[:, shown], shown + 1))
    return _finish(figure, tables, f"joints by {name}; numbers are frames.", recognizer, clips)


def frame_graphs(recognizer: Recognizer, clips: Clips) -> Figure:
    """FLAGCN's Fig. 8: the last layer's graph in the 2nd, 10th and 19th of 20 frames."""
    return strips(recognizer, clips, "frame graph", [(frame - 0.5) / 20 for frame in (2, 10, 19)])


@styled
def layers(recognizer: Recognizer, clips: Clips) -> Figure:
    """FLAGCN's Fig. 7: each layer's output, averaged over channels and frames, on the clip's middle frame."""
    names = ["FLAGC 1", "FLAGC 2", "FLAGC 3"]
    heats, titles = _heats(recognizer, clips, names)
    figure, tables = new_figure(5.5, 1.8 * len(clips)), []
    for number, row in enumerate(figure.subplots(len(clips), 3, squeeze=False)):
        points = project(clips[number], clips.layout)[:, clips.frames[number] // 2]
        for axes, name, heat in zip(row, names, heats[number], strict=True):
            mean = np.ma.masked_invalid(heat).mean(1).filled(np.nan)
            draw(axes, points, clips.layout, _stretched(mean))
            axes.set(title=name if number == 0 else "", adjustable="datalim")
            axes.set_xlabel(_contrast(mean), fontsize=7)
            tables.append(_table(clips, number, name, mean, ["mean"]))
        row[0].set_ylabel("\n".join(printable(line, 28) for line in titles[number].splitlines()))
    return _finish(figure, tables, "joints by the mean output of each layer.", recognizer, clips)


def animate(recognizer: Recognizer, clips: Clips, name: str = "class activation") -> Player:
    """The heat map on the moving skeletons."""
    heats, titles = _heats(recognizer, clips, [name])
    return play(clips, titles, [_stretched(heat) for (heat,) in heats])
