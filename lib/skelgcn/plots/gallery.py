"""The figures that show skeletons, and so need a data set at hand."""

from os import PathLike
from pathlib import Path

import pandas as pd

from ..data.clips import Clips
from ..files import write_atomically
from ..inference import saliency
from ..inference.recognizer import Recognizer
from ..reports.text import csv_text
from . import heatmaps, skeletons
from .style import data_name, save


def draw(clips: Clips, tfc_gcn: str | PathLike[str], flagcn: str | PathLike[str], folder: Path | str) -> list[Path]:
    """Write strips, both papers' heat maps and the masking check for the test clips, given each model's weights."""
    test, tfc, fla = clips.split()[1], Recognizer.load(tfc_gcn), Recognizer.load(flagcn)
    four = heatmaps.choose(tfc, test, heatmaps.TFC_FIG_9)
    figures = {
        "skeletons": skeletons.strips(skeletons.examples(test)),
        "heat-sst-att": heatmaps.strips(tfc, four, "SST-Att"),
        "heat-class-activation": heatmaps.strips(tfc, four, "class activation"),
        "heat-flagc-layers": heatmaps.layers(fla, heatmaps.choose(fla, test, heatmaps.FLAGCN_FIG_7)),
        "heat-frame-graph": heatmaps.frame_graphs(fla, heatmaps.choose(fla, test, heatmaps.FLAGCN_FIG_8)),
    }
    paths = [path for name, figure in figures.items() for path in save(figure, Path(folder) / f"{clips.name}-{name}")]
    checks = pd.concat(
        pd.concat({each.model.name: saliency.masking(each, test, how, limit=120)}, names=["model"])
        for each in (tfc, fla)
        for how in ("still", "missing")
    )
    others = {
        "heat-masking.csv": csv_text(checks.round(1).assign(data=data_name(clips))).encode(),
        "heat-class-activation.gif": heatmaps.animate(tfc, four).gif,
    }
    for name, content in others.items():
        paths.append(Path(folder) / f"{clips.name}-{name}")
        write_atomically(paths[-1], content)
    return paths
