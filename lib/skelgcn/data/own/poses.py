"""One clip from a file of any type that the library reads."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...layout import Layout
from ..clip import Poses, tidy
from ..formats import estimators, pose_csv
from ..formats.arrays import npy
from ..formats.options import Options
from ..formats.sources import File, existing, listing, members, reading
from ..sets.dataset import DataSet
from ..sets.irds import IRDS
from ..sets.ntu import NTU60
from ..sets.uav import UAV_HUMAN
from ..sets.ucla import NW_UCLA
from ..sets.utd import UTD_MHAD

DEPTH = 3  # how many folders above a clip's own its set may start, as in set/split/subject/label
JSON = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".npy", ".csv", ".tsv", ".txt", *JSON, ".zip", ".skeleton", ".mat")


def read_poses(path: str | Path, layout: Layout | str, **options: Any) -> np.ndarray:
    """float32 (persons, frames, joints, coords) from a file, or from a folder or zip with a JSON file a frame.

    A missing joint is zeros, and so is a frame that holds nobody. `options` are `coords`, `min_confidence`,
    `image_size` and `persons`: see `Options`. Those left out come from the clip's set's layout.json, if it has one.
    """
    settings = Options.near(path := existing(path), {"layout": layout, **options}, DEPTH)
    return tidy(parse(listing(path), settings, str(path))[0], settings.layout, str(path), keep_frames=True)


def parse(files: Sequence[File], options: Options, where: str) -> Poses:
    """The clip that these files hold together."""
    with reading(where):
        usable = [file for file in files if file.suffix in SUFFIXES and not file.is_layout]
        if len(usable) > 1 and (frames := [file for file in usable if file.suffix in JSON]):
            return estimators.parse(frames, options)
        if len(usable) != 1:
            raise ValueError(
                f"it holds {len(usable)} pose files. A clip is one file ({', '.join(SUFFIXES)}), or a folder or zip "
                "with a JSON file for each frame."
            )
        (file,) = usable
        if not file.size:
            return np.empty(0), {}
        if dataset := _maker(file):
            if options.layout != dataset.about.layout:
                raise ValueError(
                    f"it is a file of {dataset.about.name}, in layout {dataset.about.layout}, but the layout asked "
                    f"for is {options.layout}."
                )
            return dataset.parse(file)
        if file.suffix == ".zip":
            return parse([member for member in members(file) if member.suffix != ".zip"], options, where)
        if file.suffix == ".npy":
            array = npy(file)
            if array.ndim == 4 and len(array) > max(array.shape[1], 4):
                raise ValueError(f"its shape {array.shape} has more persons than frames. Put the persons' axis first.")
            return options.unnamed(array), {}
        return estimators.parse(usable, options) if file.suffix in JSON else pose_csv.parse(file, options)


def _maker(file: File) -> DataSet | None:
    """The data set whose own format the file is in, and which so fixes its layout."""
    if file.suffix == ".txt":
        if IRDS.clip(file.base[:-4]):
            return IRDS
        return UAV_HUMAN if re.match(r"\s*\d+\s*($|[\r\n]\s*\d+ *[\r\n])", file.text()) else None
    if file.suffix == ".json":
        return NW_UCLA if '"skeletons"' in file.text() else None
    return {".skeleton": NTU60, ".mat": UTD_MHAD}.get(file.suffix)
