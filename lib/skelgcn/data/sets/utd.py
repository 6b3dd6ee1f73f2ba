"""UTD-MHAD: a MATLAB file a clip."""

import struct
import zlib
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ...layout import LAYOUTS
from ..clip import Poses
from ..clips import About
from ..formats.sources import MAX_FILE_BYTES, File
from .dataset import DataSet

CLASSES = (  # noqa: SIM905
    "swipe left, swipe right, wave, clap, throw, cross arms, basketball shoot, draw x, draw circle clockwise, "
    "draw circle anticlockwise, draw triangle, bowling, boxing, baseball swing, tennis swing, arm curl, tennis serve, "
    "push, knock, catch, pick up and throw, jog, walk, sit to stand, stand to sit, lunge, squat"
).split(", ")
NUMBERS = {1: "i1", 2: "u1", 3: "<i2", 4: "<u2", 5: "<i4", 6: "<u4", 7: "<f4", 9: "<f8"}  # by MATLAB's code
COMPRESSED = 15


def parse(file: File) -> Poses:
    """Not SciPy's `loadmat`, which one damaged byte can make crash the interpreter."""
    for kind, content in _elements(file.read()[128:]):
        if kind == COMPRESSED:
            _, content = next(_elements(zlib.decompressobj().decompress(content, MAX_FILE_BYTES)), (0, b""))
        match list(islice(_elements(content), 4)):
            case [_, (_, sizes), (_, b"d_skel"), (kind, values)] if kind in NUMBERS:
                joints, coords, *_ = np.frombuffer(sizes, "<u4")  # MATLAB drops a last axis of length 1
                return np.frombuffer(values, NUMBERS[kind]).reshape(-1, coords, joints).swapaxes(1, 2), {}
    raise ValueError("it is not a whole MATLAB file (format 5 to 7) with the array d_skel.")


def _elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each is a type, a size and so many bytes, padded to eight. A small one holds its type and size in four bytes."""
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from("<II", data, at)
        kind, size, tag = (kind & 0xFFFF, kind >> 16, 4) if kind >> 16 else (kind, size, 8)
        if at + tag + size > len(data):
            return
        yield kind, data[at + tag : at + tag + size]
        at += tag + size + (0 if kind == COMPRESSED else -(tag + size) % 8)


UTD_MHAD = DataSet(
    About(
        "utd-mhad",
        LAYOUTS["utd20"],
        CLASSES,
        {"xsub": (431, 430)},
        credit="UTD-MHAD: Chen, Jafari and Kehtarnavaz, ICIP 2015",
    ),
    pattern=r"a(\d+)_s(\d+)_t\d+_skeleton",
    suffix=".mat",
    facts=lambda action, subject: (action - 1, subject, {"xsub": subject % 2 == 1}),
    parse=parse,
    archives=["Skeleton.zip"],
    url="https://personal.utdallas.edu/~kehtar/UTD-MAD/Skeleton.zip",
)
