"""Labels for a live stream of frames, in constant memory."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..data.clip import Label, checked
from ..settings import Settings
from .predictor import Predictor

Outcome = Literal["action", "not sure", "nobody there", "not enough frames yet"]


class StreamOptions(Settings):
    """Lengths are in frames. The defaults were chosen on validation subjects: see docs/deployment.md."""

    window: int = Field(ge=1, le=100_000)
    """How many of the latest frames are recognised. Default: three quarters of the median training clip."""
    stride: int = Field(ge=1)
    """How often. Default: a sixteenth of the window."""
    smoothing: int = Field(default=4, ge=1)
    """How many of the latest results are averaged."""
    margin: float = Field(default=0.1, ge=0, le=1)
    """By how much another label must lead to replace one that still reaches the threshold."""
    threshold: float = Field(ge=0, le=1)
    """Below this score the outcome is "not sure". Default: 15% of the way from chance to 1."""


@dataclass(frozen=True)
class Reading:
    outcome: Outcome
    since: int
    """The frame from which this is the best that is known: a window describes its middle better than its end."""
    label: Label | None = None
    """None unless the outcome is "action"."""
    confidence: float = 0.0


class Stream:
    """`Stream(recognizer).push(frame)`. Keywords are those of `StreamOptions`.

    Recognition starts with half a window, sampled like a whole clip. Frames that hold nobody are passed over; a
    quarter of a window of them in a row means that nobody is there, and the stream starts afresh.
    """

    def __init__(self, recognizer: Predictor, **options: Any) -> None:
        window, threshold = -(-3 * recognizer.clip_frames // 4), 0.15 + 0.85 / len(recognizer.classes)
        given = StreamOptions(window=window, stride=1, threshold=threshold).replace(**options)
        self.options = given.replace(stride=options.get("stride", max(1, given.window // 16)))
        self.recognizer, self.reading = recognizer, Reading("nobody there", 0)
        self._frames: deque[np.ndarray] = deque(maxlen=given.window)
        self._scores: deque[np.ndarray] = deque(maxlen=self.options.smoothing)
        self._now, self._last_seen, self._due = -1, -1, 0

    def push(self, frame: Any) -> Reading:
        """Take (joints, coords), (persons, joints, coords), or None for nobody. Each person keeps their place."""
        bodies = self._bodies(frame)
        self._now += 1
        if bodies.any():
            if not self._frames:
                self.reading, self._due = Reading("not enough frames yet", self._now), -(-self.options.window // 2)
            self._frames.append(bodies)
            self._last_seen, self._due = self._now, self._due - 1
            if not self._due:
                self.reading, self._due = self._recognise(), self.options.stride
        elif self._now - self._last_seen > self.options.window // 4:
            self._frames.clear()
            self._scores.clear()
            self.reading = Reading("nobody there", self._last_seen + 1)
        return self.reading

    def _bodies(self, frame: Any) -> np.ndarray:
        if frame is None or not np.size(frame):
            return np.empty(0)
        if np.ndim(frame) not in (2, 3):
            raise ValueError(f"A frame is (joints, coords) or (persons, joints, coords); got shape {np.shape(frame)}.")
        bodies = checked(np.expand_dims(frame, -3), self.recognizer.layout, "The frame")[:, 0]
        self.recognizer.check(bodies.shape[-1])
        return bodies.copy()  # a camera loop may fill the same array again

    def _recognise(self) -> Reading:
        clip = np.zeros((max(map(len, self._frames)), len(self._frames), *self._frames[0].shape[1:]), np.float32)
        for number, bodies in enumerate(self._frames):
            clip[: len(bodies), number] = bodies
        lag = (len(self._frames) + min(len(self._scores), self.options.smoothing - 1) * self.options.stride) // 2
        since = max(self.reading.since, self._now - lag) if self._scores else self.reading.since
        self._scores.append(self.recognizer.predict(clip).scores)
        scores = np.mean(self._scores, axis=0)
        best, classes = int(scores.argmax()), self.recognizer.classes
        if self.reading.outcome == "action":
            held = classes.index(self.reading.label)
            if scores[held] >= max(self.options.threshold, scores[best] - self.options.margin):
                best = held
        if scores[best] < self.options.threshold:
            return Reading("not sure", since, None, float(scores[best]))
        return Reading("action", since, classes[best], float(scores[best]))
