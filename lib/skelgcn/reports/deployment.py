"""What `benchmarks/deployment.py` recorded, as tables."""

from pathlib import Path

import pandas as pd

from ..files import shipped
from .table import Table

LATENCY, ACCURACY, INT8 = "latency (ms)", "accuracy (%)", "INT8 "


def files(folder: Path | None = None) -> Table:
    """Size, latency and accuracy of each model's two ONNX files."""
    if (rows := _read("deployment", folder)).empty:
        return Table(rows, "No ONNX files are recorded.")
    frame = rows[["data", "model"]].copy()
    for name, column, scale, places in [
        ("MB", "megabytes", 1, 2),
        (LATENCY, "milliseconds", 1, 2),
        (ACCURACY, "accuracy", 100, 1),
    ]:
        for prefix, precision in (("", "fp32"), (INT8, "int8")):
            frame[prefix + name] = (scale * rows[f"{precision}_{column}"]).round(places)
    caption = f"Our recorded runs in ONNX Runtime, on {rows.hardware[0]}: the median time for a raw test clip."
    short = " The baselines had a shorter training, on fewer frames." * (rows.frames.nunique() > 1)
    return Table(frame, caption + short)


def streams(folder: Path | None = None) -> Table:
    """The scores of `inference.timeline.score`, in percent."""
    if (rows := _read("stream", folder)).empty:
        return Table(rows, "No streams are recorded.")
    names = {"clip_accuracy": "cut clips", "live_accuracy": "live frames", "timeline_accuracy": "timeline frames"}
    names |= {"timeline_not_sure": "timeline not sure", "timeline_segment_f1": "segment F1"}
    percents = {f"{name} (%)": (100 * rows[key]).round(1) for key, name in names.items()}
    frame = rows[["data", "model", "clips"]].assign(**percents)
    return Table(frame, "Our recorded runs on test clips joined end to end, with the default options.")


def _read(name: str, folder: Path | None) -> pd.DataFrame:
    path = (folder or shipped("results")) / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()
