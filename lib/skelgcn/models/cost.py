"""What a model costs, counted truly and in the papers' convention."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from .layers import Conv
from .network import Network
from .tfc_gcn import FullConv2


@dataclass(frozen=True)
class Cost:
    parameters: int
    """Every trainable value."""
    macs: int
    """Multiply-accumulates of all matrix products and convolutions that run, graph aggregation included."""
    paper_flops: int
    """The papers' "FLOPs": multiply-accumulates of convolutions and linear layers, biases, and 2 for a batch norm."""


def cost(model: Network, frames: int, persons: int = 1) -> Cost:
    """The cost of one clip with all of its `persons` present."""
    if frames < 1 or persons < 1:
        raise ValueError(f"frames and persons must be 1 or more; got {frames} and {persons}.")
    counts: list[int] = []
    copy = deepcopy(model).float().cpu().eval()
    for module in copy.modules():
        module.register_forward_hook(lambda module, _, output: counts.append(_paper_flops(module, output)))
    # oneDNN runs an LSTM as one operation, which the counter does not know.
    with (
        torch.no_grad(),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        copy(torch.ones(1, persons, frames, len(model.layout), 3))
    return Cost(sum(p.numel() for p in model.parameters()), counter.get_total_flops() // 2, sum(counts))


def _paper_flops(module: nn.Module, output: Any) -> int:
    if isinstance(module, nn.BatchNorm1d):
        return 2 * output.numel()
    if not isinstance(module, Conv | FullConv2 | nn.Linear | nn.RNNBase):
        return 0
    values: Tensor = output[0] if isinstance(module, nn.RNNBase) else output
    return values[..., 0].numel() * sum(p.numel() for p in module.parameters(recurse=False))
