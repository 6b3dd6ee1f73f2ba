"""What a model is given: input features, sampled frames and random turns, computed by the models' own code."""

import numpy as np
import pandas as pd
import torch

from ..data.clips import Clips
from ..data.sampling import Sampling
from ..models import features
from ..models.data_level import Config, DataLevel
from ..reports.text import printable
from .skeletons import draw, project, side_by_side, spaced, titled, view
from .style import BLUE, GREEN, INK, ORANGE, PAGE, PALE, PINK, Figure, data_name, finish, new_figure, styled

# For each feature: its title, and by how much its arrows are lengthened.
_DRAWN = {
    "J": ("J: from the mid-spine to each joint", 1),
    "V": ("V: motion over two frames, drawn 3 times as long", 3),
    "B": ("B: from each parent to its child", 1),
    "C": ("C: from the next frame's mid-spine to the joint a frame ago", 1),
    "P": ("P: from the first frame's mid-spine to each joint", 1),
    "M": ("M: motion to the next frame, drawn 6 times as long", 6),
}


def _own_axes(values: torch.Tensor, level: DataLevel, clip: Clips) -> np.ndarray:
    return values.roll(-level.roll, -1)[..., : clip.coords].numpy()


def _one(clip: Clips) -> tuple[torch.Tensor, str]:
    (title,) = titled(clip, None, limit=1)
    return torch.from_numpy(clip[0])[None], f"“{printable(title, 60)}” in {data_name(clip)}"


def vectors(clip: Clips) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For one clip, such as `clips[[0]]`: where each feature's arrows start, and the arrows, in the clip's shape."""
    level = DataLevel(clip.layout, Config.model_validate({}))
    b = level(_one(clip)[0])
    arrows = {
        "J": (b.centre, features.joints(b, absolute=False)),
        "V": (b.x, features.velocity(b)[..., 3:]),
        "B": (b.of_parents(b.x), features.bones(b)),
        "C": (features.shifted(b.centre, 1), features.displacement(b)),
        "P": (b.origin, features.position(b)),
        "M": (b.x, features.motion(b)),
    }
    return {
        name: (_own_axes(start.expand_as(arrow), level, clip), _own_axes(arrow, level, clip))
        for name, (start, arrow) in arrows.items()
    }


@styled
def inputs(clip: Clips, names: str = "JVBC") -> Figure:
    """A row for each feature of one clip: arrows on the skeleton, and their components at the busiest joint."""
    if not names or set(names) - set(_DRAWN):
        raise ValueError(f"Features are letters from {''.join(_DRAWN)}; got {names!r}.")
    arrows, array, layout = vectors(clip), clip[0], clip.layout
    shown = spaced(array.shape[1], 7 if len(array) == 1 else 4)
    shown = shown[1:-1] if len(shown) > 2 else shown  # motion and C are zero at the ends
    points, page = project(array, layout)[:, shown], view(array, layout)
    placed = side_by_side(points, 3)
    busiest = np.linalg.norm(arrows["V"][1][0], axis=-1).sum(0).argmax()
    figure = new_figure(PAGE, 0.3 + 1.75 * len(names))
    grid = figure.subplots(len(names), 2, width_ratios=[2.6, 1], squeeze=False)
    for name, (left, right) in zip(names, grid, strict=True):
        draw(left, placed, layout)
        for artist in left.collections:
            artist.set_alpha(0.5)
        starts, steps = (values[:, shown] @ page for values in arrows[name])
        drawn = steps.any(-1) & np.isfinite(points[..., 0])
        (x, y), (dx, dy) = (starts + placed - points)[drawn].T, _DRAWN[name][1] * steps[drawn].T
        left.quiver(
            x, y, dx, dy, angles="xy", scale_units="xy", scale=1, width=0.0013, headwidth=7, headlength=8, zorder=4
        )
        left.set(title=_DRAWN[name][0], adjustable="datalim")
        for axis, values, colour in zip("xyz", arrows[name][1][0, :, busiest].T, (PINK, GREEN, INK), strict=False):
            right.plot(np.arange(len(values)) + 1, values, color=colour, label=axis, lw=1)
        right.set_ylabel(f"{name} (data units)")
    right.set_xlabel("frame")
    grid[0, 1].set_title(printable(layout.joints[busiest], 30))
    figure.legend(handles=right.lines, loc="outside upper right", ncols=3)
    caption = f"{_one(clip)[1]}, at frames {', '.join(map(str, shown + 1))}. At right, the joint that moves most."
    return finish(figure, None, caption)


@styled
def sampling(clip: Clips, frames: int = 20, seed: int = 0) -> Figure:
    """The frames of one clip that a model sees at test and in three epochs of training."""
    name, sampler, length = _one(clip)[1], Sampling(frames=frames), torch.tensor(clip.frames)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        picks = {"test": sampler.middles(length)} | {f"epoch {n}": sampler.random(length) for n in (1, 2, 3)}
    table = pd.DataFrame({row: picked[0].numpy() + 1 for row, picked in picks.items()})
    figure = new_figure(PAGE, 1.5)
    axes = figure.subplots()
    axes.vlines(np.linspace(0, clip.frames[0], frames + 1) + 0.5, -0.5, 3.5, PALE, lw=0.8)
    for row, picked in table.items():
        axes.plot(picked, [row] * frames, "o", color=ORANGE if row == "test" else BLUE)
    axes.set(xlabel="frame", ylim=(3.5, -0.5), xmargin=0.01)
    return finish(figure, table, f"{name}: one frame from each of {frames} equal intervals.")


@styled
def rotations(clip: Clips, degrees: float = 30, seed: int = 0) -> Figure:
    """The middle frame of one clip as recorded, and under five of the random turns that training applies."""
    (x, name), layout = _one(clip), clip.layout
    x, level = (
        x[:, :, x.shape[2] // 2, None],
        DataLevel(layout, Config.model_validate({"normalise": "scale", "rotation": degrees})),
    )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        bodies = [level.train(number > 0)(x) for number in range(6)]
    # Off the origin, where a joint would pass for a missing one.
    turned = np.concatenate([_own_axes((b.x + 10) * b.seen, level, clip) for b in bodies], axis=1)
    views = {"from the sensor": project(turned, layout, turn=0)}
    if clip.coords == 3:
        depth = project(turned, layout, turn=90)[..., 0]
        views["from above"] = np.stack([views["from the sensor"][..., 0], depth], axis=-1)
    figure = new_figure(PAGE, 1.7 * len(views))
    places = side_by_side(views["from the sensor"], 5.5) - views["from the sensor"]
    for axes, (title, points) in zip(figure.subplots(len(views), squeeze=False)[:, 0], views.items(), strict=True):
        draw(axes, points + places, layout)
        axes.set_title(title)
    return finish(figure, None, f"{name}: as recorded (left), then turned at random within ±{degrees:g}°.")
