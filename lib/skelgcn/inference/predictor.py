"""What turns a raw clip into a label, whichever library runs the model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.clip import Label, tidy
from ..layout import Layout


@dataclass(frozen=True)
class Prediction:
    label: Label
    scores: np.ndarray
    """A probability for each of the recognizer's `classes`, in that order."""

    @property
    def confidence(self) -> float:
        return float(self.scores.max())


class Predictor:
    """`about` is what `Weights.describe` gives. A subclass supplies `_scores`."""

    def __init__(self, about: dict[str, Any]) -> None:
        self.about, self.layout = about, Layout(**about["layout"])
        self.classes, self.coords, self.clip_frames = about["classes"], about["coords"], about["clip_frames"]

    def check(self, coords: int, layout: Layout | str | None = None) -> None:
        """Refuse data of another kind than the model was trained on."""
        if layout is not None and Layout.of(layout) != self.layout:
            raise ValueError(
                f"The clip is in layout {Layout.of(layout)}, but the model is for {self.layout}. "
                "Convert it by joint name with Layout.convert."
            )
        if coords != self.coords:
            raise ValueError(f"The clip has {coords} coords, but the model was trained on {self.coords}.")

    def predict(self, array: Any, layout: Layout | str | None = None) -> Prediction:
        """Recognise (frames, joints, coords) or (persons, frames, joints, coords). A stated `layout` is checked."""
        scores = self._scores(self._tidied(array, layout))
        return Prediction(self.classes[scores.argmax()], scores)

    def _tidied(self, array: Any, layout: Layout | str | None = None) -> np.ndarray:
        array = tidy(array, Layout.of(layout or self.layout))
        self.check(array.shape[-1], layout)
        return array

    def _scores(self, clip: np.ndarray) -> np.ndarray:
        raise NotImplementedError
