"""The text format of NTU RGB+D and UAV-Human: frames, each of bodies, each of a line a joint."""

import re
from itertools import filterfalse

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..clip import MAX_FRAMES
from .tracks import MAX_TRACKS

_WORD = 16  # letters, with the space after them
_POWERS_OF_TEN = np.array([10**power for power in range(_WORD)], float)
_NOT_A_NUMBER = re.compile(r"[-+]?(nan\(\w*\)|1\.#(IND|INF|QNAN|SNAN)\d*)", re.IGNORECASE)  # as Windows prints it


def parse(text: str, joints: int, coords: int) -> tuple[list[int], np.ndarray, list[str], range]:
    """For each body its frame, its (joints, coords) and its id; then all frames. Ids are too long for a float."""
    lines = list(filterfalse(str.isspace, filter(None, text.split("\n" if "\n" in text else "\r"))))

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
    one = (["1"], ["1\r"])  # the lines that nearly every frame has, which need no checks
    usual = ([f"{joints}"], [f"{joints}\r"])
    clock = range(count(0, "frames", MAX_FRAMES) if lines else 0)
    for frame in clock:
        bodies = 1 if lines[at : at + 1] in one else count(at, "bodies", MAX_TRACKS)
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
    values, is_read = _plain_decimals(rows, coords)
    for number in np.flatnonzero(~is_read).tolist():
        try:
            words = _NOT_A_NUMBER.sub("nan", rows[number]).split()
            with np.errstate(over="ignore"):
                values[number] = [float(words[axis]) for axis in range(coords)]
        except (ValueError, IndexError):
            at = starts[number // joints] + number % joints
            raise fault(at, f"expected a joint's {coords} coordinates, found {rows[number].strip()[:40]!r}") from None
    return frames, values.reshape(-1, joints, coords), ids, clock


def _plain_decimals(rows: list[str], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` numbers of each row, and whether they were all like "-0.25 ", as nearly all are.

    This is over twice as fast as `np.loadtxt`. It gives the same numbers, since up to 15 digits and a power of ten are
    exact in float64, so that their quotient is rounded once.
    """
    width = count * _WORD
    try:
        text = np.array(rows, f"S{width}").view(np.uint8)
    except UnicodeEncodeError:
        return np.empty((len(rows), count), np.float32), np.zeros(len(rows), bool)
    windows, at = sliding_window_view(text, _WORD), np.arange(len(rows)) * width
    words, lengths = [], []
    for _ in range(count):
        words.append(windows[at])
        lengths.append((words[-1] == ord(" ")).argmax(1))  # 0 if there is no space
        at += lengths[-1] + 1
    length = np.concatenate(lengths).astype(np.uint8)
    letters = np.ascontiguousarray(np.concatenate(words).T[: length.max() + 1])  # (place in the word, word)
    places = np.arange(len(letters), dtype=np.uint8)[:, None]

    digits = letters - ord("0")
    is_digit = (digits < 10) & (places < length)
    is_point = (letters == ord(".")) & (places < length)
    is_negative = letters[0] == ord("-")
    digit_count, point_count = is_digit.sum(0, np.uint8), is_point.sum(0, np.uint8)
    is_plain = (digit_count > 0) & (point_count <= 1) & (digit_count + point_count + is_negative == length)

    whole = np.zeros(len(length))  # the number without its point
    for factor, digit in zip(1 + np.uint8(9) * is_digit, digits * is_digit, strict=True):
        whole *= factor
        whole += digit
    decimals = (is_point * (length - places - 1)).max(0)
    values = np.where(is_negative, -whole, whole) / _POWERS_OF_TEN[decimals]
    return np.ascontiguousarray(values.reshape(count, -1).T, np.float32), is_plain.reshape(count, -1).all(0)
