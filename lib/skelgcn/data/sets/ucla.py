"""Northwestern-UCLA, in the JSON repack that published results use."""

import numpy as np

from ...layout import LAYOUTS
from ..clip import Poses
from ..clips import About
from ..formats.sources import File
from .dataset import DataSet, Facts

ACTIONS = {
    1: "pick up with one hand",
    2: "pick up with two hands",
    3: "drop trash",
    4: "walk around",
    5: "sit down",
    6: "stand up",
    8: "put on",
    9: "take off",
    11: "throw",
    12: "carry",
}


def parse(file: File) -> Poses:
    return np.array(file.json()["skeletons"], dtype=np.float32), {}


def _facts(action: int, subject: int, view: int) -> Facts | None:
    return (list(ACTIONS).index(action), subject, {"xview": view != 3}) if action in ACTIONS else None


NW_UCLA = DataSet(
    About(
        "nw-ucla",
        LAYOUTS["ucla20"],
        list(ACTIONS.values()),
        {"xview": (1020, 464)},
        credit="Northwestern-UCLA: Wang, Nie, Xia, Wu and Zhu, CVPR 2014",
    ),
    pattern=r"a(\d+)_s(\d+)_e\d+_v(0[123])",
    suffix=".json",
    facts=_facts,
    parse=parse,
    archives=["all_sqe.zip"],
    url="https://www.dropbox.com/s/10pcm4pksjy6mkq/all_sqe.zip?dl=1",
)
