"""One epoch of training and one pass of scoring: the same on every device."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.batches import Batches
from ..data.sampling import Sampling
from ..hardware import autocast
from ..models.data_level import UPSIDE_DOWN
from ..models.layers import Norm
from ..models.network import Network
from ..models.weights import Weights
from .optimizers import optimizers_for
from .recipe import Recipe

TEMPERATURE = 2.0  # of distillation, which makes half of the loss when there is a teacher


class Trainer:
    """A model with its optimiser. Nothing in an epoch waits for the device until its losses are read, at the end."""

    def __init__(
        self, model: Network, batches: Batches, recipe: Recipe, precision: str, teacher: Weights | None = None
    ) -> None:
        self.model, self.batches, self.recipe, self.precision = model.to(batches.device), batches, recipe, precision
        self.teacher = teacher
        if teacher:
            teacher.model.to(batches.device)
        self.optimizers = optimizers_for(model, recipe, precision)
        self.scaler = torch.amp.GradScaler(batches.device.type, enabled=precision == "fp16")

    def epoch(self, number: int, on_step: Callable[[], Any] = lambda: None) -> dict[str, float]:
        """Train epoch `number` (from 0), drawing from torch's random generator. Returns its metrics."""
        recipe, batches, records = self.recipe, self.batches.shuffled(self.recipe.batch), []
        self.model.train()
        for step, numbers in enumerate(batches):
            rate = recipe.rate(number, (step + 0.5) / len(batches))
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = rate
            if (taken := number * len(batches) + step) < 10 or step == 0:
                self._set_momentum(max(0.1, 1 / (taken + 1)))
            records.append(self._step(numbers))
            on_step()
        losses, correct = torch.stack(records).cpu().T
        broken = ~losses.isfinite()
        broken[-1] |= not all(values.isfinite().all() for values in self.model.parameters())
        if broken.any():
            raise FloatingPointError(
                f"The loss stopped being finite in epoch {number + 1}, step {int(broken.nonzero()[0]) + 1}. The last "
                "good checkpoint is kept. Try a lower learning rate, or precision='fp32'."
            )
        return {"loss": float(losses.mean()), "accuracy": float(correct.sum()) / len(self.batches.clips), "lr": rate}

    def _set_momentum(self, momentum: float) -> None:
        """Batch norms start as plain averages. Else their initial variance of 1 outweighs small motions for long."""
        for module in self.model.modules():
            if isinstance(module, Norm):
                module.momentum = momentum

    def _step(self, numbers: np.ndarray) -> Tensor:
        recipe = self.recipe
        batch = self.batches.take(numbers, recipe.sampler, random=True, drop_joints=recipe.drop_joints)
        with autocast(self.batches.device, self.precision):
            logits = self.model(batch.x, batch.rows).float()
            loss = F.cross_entropy(logits, batch.targets, label_smoothing=recipe.label_smoothing)
            if self.teacher:
                same = self.teacher.sampling == recipe.sampler
                shown = batch if same else self.batches.take(numbers, self.teacher.sampling)
                with torch.no_grad():
                    taught = (self.teacher.model(shown.x, shown.rows).float() / TEMPERATURE).softmax(1)
                distance = F.kl_div((logits / TEMPERATURE).log_softmax(1), taught, reduction="batchmean")
                loss = (loss + TEMPERATURE**2 * distance) / 2
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizers[0])
        for muon in self.optimizers[1:]:  # the scaler would wait for the device before a step that is not fused
            self.scaler.unscale_(muon)
            muon.step()
        self.scaler.update()
        return torch.stack([loss.detach(), (logits.argmax(1) == batch.targets).sum()])

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"model": self.model, "scaler": self.scaler} | {type(one).__name__: one for one in self.optimizers}


def _in_order(batches: Batches, size: int) -> list[np.ndarray]:
    return np.array_split(np.arange(len(batches.clips)), -(-len(batches.clips) // size))


@torch.no_grad()
def score(model: Network, batches: Batches, sampling: Sampling, size: int) -> np.ndarray:
    """(clips, classes) probabilities, in float32 so that they are what a `Recognizer` will give."""
    model.eval()
    taken = (batches.take(numbers, sampling) for numbers in _in_order(batches, size))
    return torch.cat([model(batch.x, batch.rows).softmax(1) for batch in taken]).cpu().numpy()


@torch.no_grad()
def learn_stance(model: Network, batches: Batches) -> None:
    """Tell the model which way up bodies are, so that it can right a clip whose vertical axis points the other way.

    If some class is often upside down (a handstand), that is part of the action, and no clip is ever flipped.
    """
    level, before = model.data_level.eval(), model.data_level.stance.clone()
    level.stance.zero_()
    taken = (batches.take(numbers, Sampling(frames=8)) for numbers in _in_order(batches, 1024))
    heights = torch.cat([level.heights(level(batch.x[:, :1])) for batch in taken])
    stance = F.normalize(heights.mean(0), dim=0)
    inverted, targets = (heights @ stance < UPSIDE_DOWN).cpu().numpy(), batches.clips.targets
    if (np.bincount(targets, inverted) <= 0.1 * np.bincount(targets)).all():
        level.stance.copy_(stance if stance @ before >= 0 else -stance)  # starting weights keep their way up
