"""A long recording as a timeline of segments, and how good streams and timelines are on clips joined end to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ..data.clip import Label, checked
from ..data.clips import Clips
from .recognizer import Recognizer
from .stream import Outcome, Reading, Stream


@dataclass(frozen=True)
class Segment:
    """The frames from `start` up to, but without, `end`."""

    start: int
    end: int
    outcome: Outcome
    label: Label | None
    confidence: float

    @property
    def name(self) -> str:
        return self.outcome if self.label is None else str(self.label)


def timeline(recognizer: Recognizer, recording: Any, **options: Any) -> list[Segment]:
    """Segments that cover a recording, shaped like a clip. Keywords are those of `StreamOptions`."""
    frames = checked(recording, recognizer.layout, "The recording").swapaxes(0, 1)
    return segments(in_hindsight(map(Stream(recognizer, **options).push, frames)))


def in_hindsight(readings: Iterable[Reading]) -> list[Reading]:
    """A stream's readings, one a frame, each moved back to the frames that it describes."""
    moved: list[Reading] = []
    for reading in readings:
        if moved and reading != moved[-1]:
            moved[reading.since :] = [reading] * (len(moved) - reading.since)
        moved.append(reading)
    return moved


def segments(readings: Iterable[Reading]) -> list[Segment]:
    """Readings, one a frame, merged where they agree."""
    found: list[Segment] = []
    for (outcome, label), group in groupby(readings, lambda reading: (reading.outcome, reading.label)):
        start, confidences = found[-1].end if found else 0, [reading.confidence for reading in group]
        found.append(Segment(start, start + len(confidences), outcome, label, float(np.mean(confidences))))
    return found


def joined(clips: Clips, seed: int = 0) -> tuple[list[np.ndarray], list[Reading]]:
    """The frames of the clips, and the truth for each: subject after subject, shuffled, with no pause between."""
    order = sorted(np.random.default_rng(seed).permutation(len(clips)), key=lambda n: str(clips.subjects[n]))
    frames = [frame for number in order for frame in clips[number].swapaxes(0, 1)]
    truth = [[Reading("action", 0, clips.labels[number], 1.0)] * clips.frames[number] for number in order]
    return frames, [reading for clip in truth for reading in clip]


def score(live: Sequence[Reading], truth: Sequence[Reading]) -> dict[str, float]:
    """Shares of all frames, live and in the timeline; and the timeline's F1 for segments that overlap by over half.

    A frame without a label counts as wrong. Overlap is intersection over union, so a segment has at most one match.
    """

    def right(readings: Sequence[Reading]) -> float:
        return float(np.mean([found.label == true.label for found, true in zip(readings, truth, strict=True)]))

    def match(a: Segment, b: Segment) -> bool:
        return 2 * (min(a.end, b.end) - max(a.start, b.start)) > max(a.end, b.end) - min(a.start, b.start)

    moved = in_hindsight(live)
    found, true = ([part for part in segments(each) if part.outcome == "action"] for each in (moved, truth))
    matches = sum(a.label == b.label and match(a, b) for a in found for b in true)
    return {
        "live_accuracy": right(live),
        "timeline_accuracy": right(moved),
        "not_sure": float(np.mean([reading.outcome == "not sure" for reading in live])),
        "segment_f1": 2 * matches / (len(found) + len(true)),
    }


def score_stream(recognizer: Recognizer, clips: Clips, seed: int = 0, **options: Any) -> dict[str, float]:
    """`score` on these clips, `joined`. Keywords are those of `StreamOptions`."""
    recognizer.check(clips.coords, clips.layout)
    frames, truth = joined(clips, seed)
    return score(list(map(Stream(recognizer, **options).push, frames)), truth)
