"""The optimisers of a recipe."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ..models.network import Network
from .recipe import Recipe

NARROWEST = 12  # a matrix with fewer rows or columns, such as an input layer's or a depthwise kernel, is not Muon's


def optimizers_for(model: Network, recipe: Recipe, precision: str) -> list[torch.optim.Optimizer]:
    """One for all of the parameters; or for "muon", AdamW for the narrow ones and the last layer, and then Muon."""
    options: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay}
    if recipe.optimizer == "sgd":
        sgd = torch.optim.SGD(model.parameters(), momentum=0.9, nesterov=True, fused=True, **options)
        for values in model.parameters():  # the fused step would leave these unset if fp16 overflowed in its first call
            sgd.state[values]["momentum_buffer"] = torch.zeros_like(values)
        return [sgd]
    if recipe.optimizer != "muon":
        Adam = torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW
        return [Adam(model.parameters(), fused=True, **options)]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, values in model.named_parameters():
        wide = name.endswith(".weight") and min(len(values), values[0].numel()) >= NARROWEST
        (matrices if wide and values is not model.head[-1].weight else others).append(values)
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    return [torch.optim.AdamW(others, fused=True, **options), Muon(matrices, dtype, **options)]


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with its singular values made nearly equal (Jordan et al., 2024), as large as AdamW's step.

    torch's own takes no kernels, needs bf16 on every device, and works a matrix at a time. Here those of one shape
    go together. Gradients that overflowed in fp16 count as zero, so that no step has to wait for the device.
    """

    MOMENTUM = 0.95

    def __init__(self, matrices: list[Tensor], dtype: torch.dtype, lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for values in matrices:
            by_shape[values.shape].append(values)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, lr = group["params"], group["lr"]
            gradients = torch.stack([values.grad for values in matrices]).flatten(2).nan_to_num_(0, 0, 0)
            state = self.state[matrices[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            momentum = state["momentum"].lerp_(gradients, 1 - self.MOMENTUM)
            steps = orthogonalised(gradients.lerp_(momentum, self.MOMENTUM).to(self.dtype))
            size = 0.2 * max(steps.shape[1:]) ** 0.5
            for values, step in zip(matrices, steps, strict=True):
                values.mul_(1 - lr * group["weight_decay"]).add_(step.reshape(values.shape), alpha=-lr * size)


def orthogonalised(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take the singular values of each matrix to about 1."""
    if x.shape[1] > x.shape[2]:
        return orthogonalised(x.mT.contiguous()).mT
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
