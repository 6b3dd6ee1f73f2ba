"""A trained model, ready for raw clips."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.clip import Label, tidy
from ..data.clips import Clips
from ..hardware import keep_freed_memory, pick_device
from ..layout import Layout
from ..models.weights import Weights

CALIBRATION_CLIPS = 256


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
        self.layout, self.clip_frames = self.model.layout, weights.clip_frames

    @classmethod
    def load(cls, source: str | PathLike[str], device: str = "cpu") -> "Recognizer":
        """From a run, its folder, a weights file, or the name of weights that ship with the package."""
        return cls(Weights.load(source), device)

    def check(self, coords: int, layout: Layout | str | None = None) -> None:
        """Refuse data of another kind than the model was trained on."""
        if layout is not None and Layout.of(layout) != self.layout:
            raise ValueError(
                f"The clip is in layout {Layout.of(layout)}, but the model is for {self.layout}. "
                "Convert it by joint name with Layout.convert."
            )
        if coords != self.coords:
            raise ValueError(f"The clip has {coords} coords, but the model was trained on {self.coords}.")

    def sample(self, array: Any, layout: Layout | str | None = None) -> torch.Tensor:
        """A clip, checked and sampled as the model was tested: (1, persons, frames, joints, coords)."""
        array = tidy(array, Layout.of(layout or self.layout))
        self.check(array.shape[-1], layout)
        frames = self.sampling.middles(torch.tensor([array.shape[1]]))[0].numpy()
        return torch.from_numpy(array.take(frames, 1) * (frames >= 0)[:, None, None])[None].to(self.device)

    @torch.inference_mode()
    def predict(self, array: Any, layout: Layout | str | None = None) -> Prediction:
        """Recognise (frames, joints, coords) or (persons, frames, joints, coords). A stated `layout` is checked."""
        scores = self.model(self.sample(array, layout))[0].softmax(0).cpu().numpy()
        return Prediction(self.classes[scores.argmax()], scores)

    def export(self, path: str | PathLike[str], int8: Clips | None = None) -> Path:
        """Write one ONNX file from raw clips to scores. Give training clips as `int8` to calibrate an 8-bit one."""
        from .export import export

        path, calibration = Path(path).expanduser(), None
        if path.suffix.lower() != ".onnx" or not path.parent.is_dir():
            raise ValueError(f"Cannot export to {path}: name a file that ends in .onnx, in a folder that exists.")
        if int8 is not None:
            if not isinstance(int8, Clips) or not len(int8):
                raise ValueError("int8 takes the Clips to calibrate on, such as clips.split()[0].")
            self.check(int8.coords, int8.layout)
            calibration = int8[np.random.default_rng(0).permutation(len(int8))[:CALIBRATION_CLIPS]]
        export(self.model, self.sampling, self.about, path, calibration)
        return path
