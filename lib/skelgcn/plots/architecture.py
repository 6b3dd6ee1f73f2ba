"""A diagram of a model, drawn from the shapes that pass through it."""

from copy import deepcopy
from fractions import Fraction
from typing import Any

import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from torch import nn

from ..models.network import Network
from .style import GREY, INK, PAGE, PALETTE, Figure, finish, new_figure, styled

_FRAMES = 64  # of the probe; shapes are given as fractions of it
_NAMES = {"SSTAtt": "SST-Att", "TFCBlock": "TFC block", "GraphLayer": "Graph layer", "TemporalLayer": "Temporal conv"}
_NAMES |= {"Norm": "Batch norm", "JointNorm": "Batch norm", "Semantics": "Joint, frame embedding"}


def layers(model: Network) -> pd.DataFrame:
    """A row for each layer, in the order of the data: its part and branch, shapes in and out, and parameters."""
    model, rows = deepcopy(model).float().cpu().eval(), []

    def watch(layer: nn.Module, part: str, branch: str) -> None:
        def record(_: nn.Module, inputs: Any, output: torch.Tensor) -> None:
            size = sum(values.numel() for values in layer.parameters())
            rows.append((part, branch, _name(layer), _shape(inputs[0]), _shape(output), size))

        layer.register_forward_hook(record)

    for part, module in model.named_children():
        for branch, chain in module.items() if isinstance(module, nn.ModuleDict) else [("", module)]:
            for layer in chain.children():
                watch(layer, part, branch)
    with torch.no_grad():
        model(torch.ones(1, 1, _FRAMES, len(model.layout), 3))
    return pd.DataFrame(rows, columns=["part", "branch", "layer", "input", "output", "parameters"])


def _name(layer: nn.Module) -> str:
    if isinstance(layer, nn.Sequential):
        return ", ".join(map(_name, layer))
    name = _NAMES.get(type(layer).__name__, type(layer).__name__)
    if streams := getattr(layer, "streams", None):
        return f"{name}: {' | '.join(streams)}"
    return f"{name}, kernel {layer.kernel}" if hasattr(layer, "kernel") else name


def _shape(values: torch.Tensor) -> str:
    if values.ndim == 2:
        return str(values.shape[1])
    shorter = Fraction(_FRAMES, values.shape[1])
    return f"T{f'/{shorter}' * (shorter != 1)} × {values.shape[2]} × {values.shape[3]}"


def _between(before: pd.DataFrame, after: str, pooling: str) -> str:
    """What must have happened between the outputs `before` and an input of shape `after`."""
    shape = before["output"].iloc[0]
    if len(before) > 1:
        return "add" if shape == after else "concatenate"
    if shape == after:
        return ""
    axes = "joints" if "T" in after else "frames and persons" if " × 1 × " in shape else "frames, joints and persons"
    return f"{pooling} over {axes}"


def _box(axes: Axes, x: float, y: float, width: float, texts: list[str], colour: str) -> None:
    axes.add_patch(Rectangle((x - width / 2, y - 0.34), width, 0.68, facecolor=(colour, 0.2), edgecolor=colour, lw=0.6))
    axes.text(x - width / 2 + 0.006, y, texts[0], va="center_baseline", fontsize=6.5 if width < 0.4 else 7.5)
    axes.text(x + width / 2 - 0.006, y, texts[1], va="center_baseline", ha="right", fontsize=6, color=INK)


@styled
def diagram(model: Network) -> Figure:
    """The model from top to bottom, each layer with its output shape and its number of parameters."""
    table = layers(model)
    colours = {name: PALETTE[n % 6] for n, name in enumerate(table["layer"].str[:4][table["parameters"] > 0].unique())}
    figure = new_figure(PAGE, 1)
    axes = figure.subplots()

    def stage(y: float, text: str, before: list[float], after: list[float]) -> None:
        axes.text(0.5, y, text, ha="center", va="center", bbox={"boxstyle": "round", "fc": "white", "ec": GREY})
        for start, end in [((x, y - 0.66), (0.5, y - 0.36)) for x in before] + [
            ((0.5, y + 0.36), (x, y + 0.66)) for x in after
        ]:
            axes.plot(*zip(start, end, strict=True), color=GREY, lw=0.7, zorder=0)

    y, text, ends = 0, f"input features, from T frames of {len(model.layout)} joints", table[:0]
    places: list[float] = []
    for _, part in table.groupby("part", sort=False):
        branches = part.groupby("branch", sort=False)
        before, places = places, [(number + 0.5) / len(branches) for number in range(len(branches))]
        text = _between(ends, part["input"].iloc[0], model.pooling) if before else text
        if text:
            stage(y, text, before, places)
            y += 1
        for x, (branch, rows) in zip(places, branches, strict=True):
            boxes = [(f"Input {branch}", rows["input"].iloc[0], 0)] * bool(branch)
            boxes += rows[["layer", "output", "parameters"]].itertuples(index=False)
            for step, (name, shape, size) in enumerate(boxes):
                detail = shape + (f"  ({size:,})" if size and len(places) < 4 else "")
                colour = colours[name[:4]] if size else GREY
                _box(axes, x, y + step, min(0.56, 0.97 / len(places)), [name, detail], colour)
                if step or not text:
                    axes.plot([x, x], [y + step - 0.66, y + step - 0.34], color=GREY, lw=0.7)
        y, ends = y + len(boxes), branches.tail(1)
    axes.set(xlim=(0, 1), ylim=(y - 0.5, -0.6))
    axes.set_axis_off()
    figure.set_figheight(0.2 + 0.27 * y)
    return finish(
        figure,
        table,
        f"{model.name} for {model.layout} and {model.classes} classes: {table['parameters'].sum():,} parameters. Data "
        "flow downwards. Each box gives its output for one person, as frames × joints × channels, and its parameters.",
    )
