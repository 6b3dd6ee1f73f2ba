"""A trained model, ready for raw clips."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import torch

from ..data.clip import Label, tidy
from ..hardware import keep_freed_memory, pick_device
from ..layout import Layout
from ..models.weights import Weights


@dataclass(frozen=True)
class Prediction:
    label: Label
    scores: np.ndarray
    """A probability for each of `Recognizer.classes`, in that order."""

    @property
    def confidence(self) -> float:
        return float(self.scores.max())


class Recognizer:
    def __init__(self, weights: Weights, device: str = "cpu") -> None:
        keep_freed_memory()
        self.about, self.device = weights.describe(), pick_device(device)
        self.model = weights.model.folded().to(self.device)
        self.classes, self.coords, self.sampling = weights.classes, weights.coords, weights.sampling
        self.layout = self.model.layout

    @classmethod
    def load(cls, source: str | PathLike[str], device: str = "cpu") -> "Recognizer":
        """From a run, its folder, a weights file, or the name of weights that ship with the package."""
        return cls(Weights.load(source), device)

    def sample(self, array: Any, layout: Layout | str | None = None) -> torch.Tensor:
        """A clip, checked and sampled as the model was tested: (1, persons, frames, joints, coords)."""
        if layout is not None and Layout.of(layout) != self.layout:
            raise ValueError(
                f"The clip is in layout {Layout.of(layout)}, but the model is for {self.layout}. "
                "Convert it by joint name with Layout.convert."
            )
        array = tidy(array, self.layout)
        if array.shape[-1] != self.coords:
            raise ValueError(f"The clip has {array.shape[-1]} coords, but the model was trained on {self.coords}.")
        frames = self.sampling.middles(torch.tensor([array.shape[1]]))[0].numpy()
        return torch.from_numpy(array.take(frames, 1) * (frames >= 0)[:, None, None])[None].to(self.device)

    @torch.inference_mode()
    def predict(self, array: Any, layout: Layout | str | None = None) -> Prediction:
        """Recognise (frames, joints, coords) or (persons, frames, joints, coords). State `layout` to have it checked."""
        scores = self.model(self.sample(array, layout))[0].softmax(0).cpu().numpy()
        return Prediction(self.classes[scores.argmax()], scores)
