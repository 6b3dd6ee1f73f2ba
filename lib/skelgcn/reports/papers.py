"""The papers' own figures, from `results/papers`. Nothing here was measured by us."""

from typing import Any

import numpy as np
import pandas as pd

from ..files import shipped
from .table import Table

PARAMETERS, FLOPS, XSUB, CSV1 = "parameters (M)", "FLOPs (G)", "NTU60 X-Sub (%)", "UAV-Human CSv1 (%)"
CAPTIONS = {
    "tfc-gcn-table-1": "TFC-GCN's Table 1, as printed.",
    "tfc-gcn-table-2": "TFC-GCN's Table 2, as printed, and θ_lw recomputed from its figures.",
    "tfc-gcn-table-3": "TFC-GCN's Table 3, as printed, and θ_lw recomputed from its figures.",
    "tfc-gcn-table-4": "TFC-GCN's Table 4, as printed. Each row is a single run.",
    "tfc-gcn-table-5": "TFC-GCN's Table 5, as printed. Each row is a single run.",
    "flagcn-prose": "FLAGCN's Tables 5 and 6, as far as its text states them. The bounds follow from its comparisons.",
    "slips": "Slips in the two papers.",
}


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(shipped("results") / "papers" / f"{name}.csv")


def theta_lw(accuracy: Any, parameters: Any) -> Any:
    """TFC-GCN's Eq. 12, for an accuracy in percent and parameters in millions."""
    return np.log(accuracy / parameters + 1)


def table(name: str) -> Table:
    """One of `CAPTIONS`. A printed θ_lw is marked unless it is the true one, rounded or cut short."""
    if name not in CAPTIONS:
        raise ValueError(f"There is no table {name!r}. Choose from {', '.join(CAPTIONS)}.")
    frame = read(name).drop(columns="variant", errors="ignore")
    if "θ_lw" in frame:
        exact = theta_lw(frame[XSUB if XSUB in frame else CSV1], frame[PARAMETERS])
        error = frame["θ_lw"] - exact
        frame["recomputed"], frame["slip"] = exact.round(3), np.where((error > 0.005) | (error <= -0.01), "yes", "")
    return Table(frame, CAPTIONS[name])


def ablations(model: str) -> pd.DataFrame:
    """By variant: what the model's paper reports of it."""
    if model == "flagcn":
        return read("flagcn-ablations").set_index("variant")
    if model != "tfc-gcn":
        return pd.DataFrame()
    rows = pd.concat([read("tfc-gcn-table-4"), read("tfc-gcn-table-5")]).groupby("variant")[XSUB].first()
    return pd.DataFrame({"paper, on NTU60 (%)": rows, "paper's difference": (rows - rows["full"]).round(1)})
