"""A long recording as a timeline of segments, and how good streams and timelines are on clips joined end to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ..data.clip import Label, checked
from ..data.clips import Clips
from .predictor import Predictor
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


def timeline(recognizer: Predictor, recording: Any, **options: Any) -> list[Segment]:
    """Segments that cover a recording, which is shaped like a clip. Keywords are those of `StreamOptions`.

    A stream's readings are moved back to the frames that they describe. Lag then costs nothing, so by default the
    window is a whole median clip, and 12 results are averaged.
    """
    stream = Stream(recognizer, **{"window": recognizer.clip_frames, "smoothing": 12} | options)
    moved: list[Reading] = []
    for reading in map(stream.push, checked(recording, recognizer.layout, "The recording").swapaxes(0, 1)):
        if moved and reading != moved[-1]:
            moved[reading.since :] = [reading] * (len(moved) - reading.since)
        moved.append(reading)
    return segments(moved)


def segments(readings: Iterable[Reading]) -> list[Segment]:
    """Readings, one a frame, merged where they agree."""
    found: list[Segment] = []
    for (outcome, label), group in groupby(readings, lambda reading: (reading.outcome, reading.label)):
        start, confidences = found[-1].end if found else 0, [reading.confidence for reading in group]
        found.append(Segment(start, start + len(confidences), outcome, label, float(np.mean(confidences))))
    return found


def joined(clips: Clips, seed: int = 0) -> tuple[np.ndarray, list[Segment]]:
    """One recording of the clips, and its true segments: subject after subject, shuffled, with no pause between.

    Each clip is slid to start on the same spot, since nobody in a real recording leaps across the room in a frame.
    """
    clips = clips[sorted(np.random.default_rng(seed).permutation(len(clips)), key=lambda n: str(clips.subjects[n]))]
    recording = np.zeros((clips.persons.max(), clips.frames.sum(), len(clips.layout), clips.coords), np.float32)
    spots = [clip[:, 0][clip[:, 0].any(-1)].mean(0) for clip in clips]
    truth: list[Reading] = []
    for clip, spot, label in zip(clips, spots, clips.labels, strict=True):
        start, (persons, frames) = len(truth), clip.shape[:2]
        recording[:persons, start : start + frames] = (clip - spot + spots[0]) * clip.any(-1, keepdims=True)
        truth += [Reading("action", start, label, 1)] * frames
    return recording, segments(truth)


def score(found: Sequence[Segment], truth: Sequence[Segment]) -> dict[str, float]:
    """The shares of all frames that are right and "not sure", and F1 for segments that overlap by more than half.

    A frame without a label counts as wrong. Overlap is intersection over union, so a segment has at most one match.
    """
    actions = [part for part in found if part.outcome == "action"]
    pairs = [(a, b) for a in actions for b in truth if a.label == b.label]
    shared = np.array([max(0, min(a.end, b.end) - max(a.start, b.start)) for a, b in pairs])
    spanned = np.array([max(a.end, b.end) - min(a.start, b.start) for a, b in pairs])
    return {
        "accuracy": float(shared.sum() / truth[-1].end),
        "not_sure": sum(part.end - part.start for part in found if part.outcome == "not sure") / truth[-1].end,
        "segment_f1": float(2 * (2 * shared > spanned).sum() / (len(actions) + len(truth))),
    }


def score_stream(recognizer: Predictor, clips: Clips, seed: int = 0, **options: Any) -> dict[str, float]:
    """`score` of the live readings and of the timeline, on these clips `joined`. Keywords are `StreamOptions`."""
    recognizer.check(clips.coords, clips.layout)
    recording, truth = joined(clips, seed)
    live = segments(map(Stream(recognizer, **options).push, recording.swapaxes(0, 1)))
    ways = {"live": live, "timeline": timeline(recognizer, recording, **options)}
    return {f"{way}_{name}": value for way, found in ways.items() for name, value in score(found, truth).items()}
