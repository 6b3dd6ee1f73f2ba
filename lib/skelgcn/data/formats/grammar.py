"""The text format of NTU RGB+D and UAV-Human: frames, each of bodies, each of a line a joint."""

import re

import numpy as np

from ..clip import MAX_FRAMES
from .tracks import MAX_TRACKS

_NOT_A_NUMBER = re.compile(r"[-+]?(nan\(\w*\)|1\.#(IND|INF|QNAN|SNAN)\d*)", re.IGNORECASE)  # as Windows prints it


def parse(text: str, joints: int, coords: int) -> tuple[list[int], np.ndarray, list[str], range]:
    """For each body its frame, its (joints, coords) and its id; then all frames. Ids are too long for a float."""
    lines = list(filter(str.strip, text.split("\n") if "\n" in text else text.split("\r")))

    def fault(at: int, problem: str) -> ValueError:
        numbers = [number for number, line in enumerate(text.splitlines(), 1) if line.strip()] or [1]
        return ValueError(f"line {numbers[min(at, len(numbers) - 1)]}: {problem}.")

    def count(at: int, what: str, most: int) -> int:
        if at >= len(lines):
            raise fault(at, f"the file is cut off here, before a number of {what}")
        if not (word := lines[at].strip()).isdecimal():
            raise fault(at, f"expected the number of {what}, found {word[:40]!r}")
        if len(word) > 18 or int(word) > most:
            raise fault(at, f"it claims {word[:40]} {what}; the limit is {most:,}")
        return int(word)

    frames, ids, starts, rows, at = [], [], [], [], 1
    usual = ([f"{joints}"], [f"{joints}\r"])
    clock = range(count(0, "frames", MAX_FRAMES) if lines else 0)
    for frame in clock:
        bodies = count(at, "bodies", MAX_TRACKS)
        at += 1
        for _ in range(bodies):
            if lines[at + 1 : at + 2] not in usual and (found := count(at + 1, "joints", 9999)) != joints:
                raise fault(at + 1, f"a body has {found} joints, but this format has {joints}")
            frames.append(frame)
            ids.append(lines[at].split(None, 1)[0])
            starts.append(at + 2)
            rows += lines[at + 2 : at + 2 + joints]
            at += 2 + joints
    if at < len(lines):
        raise fault(at, f"there is more after the {lines[0].strip()} frames that the first line announces")
    if not rows:
        return [], np.zeros((0, joints, coords), np.float32), [], clock
    if at > len(lines) or (not text[-1].isspace() and len(rows[-1].split()) < len(rows[-2].split())):
        raise fault(at, "the file is cut off here, inside a body")
    try:
        values = np.loadtxt(rows, np.float32, comments=None, usecols=range(coords))
    except ValueError:
        values = np.empty((len(rows), coords), np.float32)
        for number, row in enumerate(rows):
            try:
                words = _NOT_A_NUMBER.sub("nan", row).split()
                values[number] = [float(words[axis]) for axis in range(coords)]
            except (ValueError, IndexError):
                at = starts[number // joints] + number % joints
                raise fault(at, f"expected a joint's {coords} coordinates, found {row.strip()[:40]!r}") from None
    return frames, values.reshape(-1, joints, coords), ids, clock
