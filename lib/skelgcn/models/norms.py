"""Batch norm in training, where torch's own does not serve: for weighted frames, and on several CPU threads."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .products import sum_of_outer_products


def batch_norm(x: Tensor, norm: Any, counts: Tensor | None = None) -> Tensor:
    """What `norm` does to (persons, frames, joints, channels), if each frame occurred as often as `counts` says."""
    dtype = norm.weight.dtype
    frames = x.flatten(0, 1).to(dtype)
    total = x.shape[2] * (len(frames) if counts is None else int(counts.sum()))
    with torch.autocast(x.device.type, enabled=False):
        if counts is None:
            share = frames.new_full((1,), 1 / total)
            mean, variance = torch.batch_norm_update_stats(frames.detach().flatten(0, 1), None, None, 0)
        else:
            share = counts.to(dtype) / total
            mean, variance = _weighted_moments(frames.detach(), share)
        y = _Normalised.apply(frames, share, mean, (variance + norm.eps).rsqrt(), norm.weight, norm.bias)
    norm.num_batches_tracked.add_(1)
    momentum = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, momentum)
    norm.running_var.lerp_(variance * (total / (total - 1)), momentum)
    return y.view(x.shape).to(x.dtype)


def _weighted_moments(x: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    def average(values: Tensor) -> Tensor:
        return sum_of_outer_products(share[:, None], values.flatten(1)).view(x.shape[1:]).sum(0)

    mean = average(x)
    return mean, average(F.mse_loss(x, mean.expand_as(x), reduction="none"))  # (x - mean)² in one pass


class _Normalised(torch.autograd.Function):
    """For (frames, joints, channels), where each joint has its frame's `share` in `mean` and in the variance."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, share: Tensor, mean: Tensor, inverse_sd: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        scale = weight * inverse_sd
        ctx.save_for_backward(x, share, mean, inverse_sd, scale)
        return torch.addcmul(bias - mean * scale, x, scale)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, share, mean, inverse_sd, scale), grad = ctx.saved_tensors, grads[0]
        # torch takes both sums in one pass. A row is a whole frame, so that its threads share few cache lines.
        joints = x.shape[1]
        statistics = mean.repeat(joints), inverse_sd.repeat(joints)
        _, *sums = torch.ops.aten.native_batch_norm_backward(
            grad.flatten(1), x.flatten(1), None, None, None, *statistics, True, 0, [False, True, True]
        )
        of_weight, of_bias = (by_joint.view(joints, -1).sum(0) for by_joint in sums)
        # Through the statistics, a frame gets its share of offset + slope x.
        slope = -scale * inverse_sd * of_weight
        offset, share = -scale * of_bias - slope * mean, share[:, None, None]
        of_x = torch.addcmul(share * offset, x, share * slope).addcmul_(grad, scale)
        return of_x, None, None, None, of_weight, of_bias
