"""Batch norm in training, where torch's own does not serve: for weighted frames, and on several CPU threads."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .products import sum_of_outer_products

# Neither is documented, so plain formulas stand behind them.
_MOMENTS = getattr(torch, "batch_norm_update_stats", None)
_BACKWARD = getattr(torch.ops.aten, "native_batch_norm_backward", None)


def batch_norm(x: Tensor, norm: Any, counts: Tensor | None = None) -> Tensor:
    """What `norm` does to (persons, frames, joints, channels), if each frame occurred as often as `counts` says."""
    dtype = norm.weight.dtype
    frames = x.flatten(0, 1).to(dtype).contiguous()
    total = x.shape[2] * (len(frames) if counts is None else int(counts.sum()))
    with torch.autocast(x.device.type, enabled=False):
        share = frames.new_full((1,), 1 / total) if counts is None else counts.to(dtype) / total
        if counts is None and _MOMENTS:
            mean, variance = _MOMENTS(frames.detach().flatten(0, 1), None, None, 0)
        else:
            mean, variance = _weighted_moments(frames.detach(), share)
        y = _Normalised.apply(frames, norm.weight, norm.bias, share, mean, variance, norm.eps)
    norm.num_batches_tracked.add_(1)
    momentum = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, momentum)
    norm.running_var.lerp_(variance * (total / (total - 1)), momentum)
    return y.view(x.shape).to(x.dtype)


def _weighted_moments(x: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    def average(values: Tensor) -> Tensor:
        return sum_of_outer_products(share.expand(len(x))[:, None], values.flatten(1)).view(x.shape[1:]).sum(0)

    mean = average(x)
    return mean, average(F.mse_loss(x, mean.expand_as(x), reduction="none"))  # (x - mean)² in one pass


class _Normalised(torch.autograd.Function):
    """For (frames, joints, channels), where each joint has its frame's `share` in `mean` and `variance`."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, share: Tensor, mean: Tensor, variance: Tensor, eps: float
    ) -> Tensor:
        ctx.save_for_backward(x, weight, share, mean, variance)
        ctx.eps, scale = eps, weight * (variance + eps).rsqrt()
        return torch.addcmul(bias - mean * scale, x, scale)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, share, mean, variance), grad = ctx.saved_tensors, grads[0]
        if torch.is_grad_enabled():  # a second derivative must see how the statistics depend on x
            mean, variance = _weighted_moments(x, share)
        inverse_sd = (variance + ctx.eps).rsqrt()
        of_weight, of_bias = _sums(grad, x, mean, inverse_sd)
        # Through the statistics, a frame gets its share of offset + slope x.
        scale = weight * inverse_sd
        slope = -scale * inverse_sd * of_weight
        offset, share = -scale * of_bias - slope * mean, share[:, None, None]
        of_x = torch.addcmul(share * offset, x, share * slope).addcmul_(grad, scale)
        return of_x, of_weight, of_bias, None, None, None, None


def _sums(grad: Tensor, x: Tensor, mean: Tensor, inverse_sd: Tensor) -> list[Tensor]:
    """The gradients of the weight and of the bias."""
    if torch.is_grad_enabled() or not _BACKWARD:
        return [(grad * (x - mean)).sum((0, 1)) * inverse_sd, grad.sum((0, 1))]
    # torch takes both in one pass. A row is a whole frame, so that its threads share few cache lines.
    joints = x.shape[1]
    statistics = mean.repeat(joints), inverse_sd.repeat(joints)
    _, *by_joint = _BACKWARD(grad.flatten(1), x.flatten(1), None, None, None, *statistics, True, 0, [False, True, True])
    return [sums.view(joints, -1).sum(0) for sums in by_joint]
