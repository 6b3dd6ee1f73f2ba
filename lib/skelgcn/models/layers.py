"""Layers that the models share. Activations are channels-last throughout: (persons, frames, joints, channels)."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layout import Layout
from . import packing
from .norms import batch_norm
from .products import channels_first, channels_last, convolve, is_large_on_x86, mix


class Norm(nn.BatchNorm1d):
    """Batch norm over the last axis."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and packing.is_packed():
            return batch_norm(x, self, packing.counts_of(x))
        if self.training and self._threads_collide(x):
            return batch_norm(x, self)
        return super().forward(x.reshape(-1, self.num_features)).view(x.shape)

    def _threads_collide(self, x: Tensor) -> bool:
        """In torch's own, each thread sums the gradients into a row. Rows that share a cache line slow each other."""
        if x.ndim != 4 or x.shape[3] != self.num_features or self.bias is None or self.running_mean is None:
            return False
        return self.track_running_stats and is_large_on_x86(x) and torch.get_num_threads() > 1 and x.shape[3] % 16 > 0


class JointNorm(Norm):
    """Batch norm with statistics of its own for each joint and channel."""

    def __init__(self, channels: int, layout: Layout) -> None:
        super().__init__(channels * len(layout))


class Conv(nn.Module):
    """A convolution along time, then batch norm if `norm`. With kernel 1 it is a point convolution."""

    def __init__(
        self, c_in: int, c_out: int, kernel: int = 1, stride: int = 1, groups: int = 1, norm: bool = False
    ) -> None:
        super().__init__()
        self.stride, self.groups = stride, groups
        bound = (c_in // groups * kernel) ** -0.5
        self.weight = nn.Parameter(torch.empty(c_out, c_in // groups, kernel).uniform_(-bound, bound))
        self.bias: nn.Parameter | None = nn.Parameter(torch.empty(c_out).uniform_(-bound, bound))
        self.norm = Norm(c_out) if norm else None

    def forward(self, x: Tensor, *graphs: Tensor) -> Tensor:
        x = self.product(x, *graphs)
        return self.norm(x) if self.norm else x

    def product(self, x: Tensor, *_: Tensor) -> Tensor:
        return convolve(x, self.weight, self.bias, self.stride, self.groups)

    @torch.no_grad()
    def fold(self) -> None:
        """Move the batch norm's stored statistics into the weights. For prediction only."""
        norm: Any = self.norm
        if norm:
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            self.weight.mul_(scale[:, None, None])
            bias = 0 if self.bias is None else self.bias
            self.bias = nn.Parameter((bias - norm.running_mean) * scale + norm.bias)
            self.norm = None


class GraphConv(Conv):
    """BN(Σ_k W_k A_k x) for K graphs, given as (joints, K, joints) or (persons, frames or 1, joints, K, joints).

    Both kinds may be given, the second kind first. The W_k lie side by side in one weight. The graphs are
    applied on whichever side of it has fewer channels.
    """

    def __init__(self, c_in: int, c_out: int, graphs: int = 3, bias: bool = False) -> None:
        super().__init__(graphs * c_in, c_out, norm=True)
        if not bias:
            self.bias = None

    def product(self, x: Tensor, *given: Tensor) -> Tensor:
        if len(given) == 1:
            return _graph_product(x, given[0], self.weight, self.bias)
        own, fixed = given
        if not is_large_on_x86(x):
            joined = torch.cat([own, fixed.expand(*own.shape[:2], -1, -1, -1)], -2)
            return _graph_product(x, joined, self.weight, self.bias)
        for_own, for_fixed = self.weight.tensor_split([own.shape[-2] * x.shape[3]], 1)
        return _graph_product(x, own, for_own, self.bias) + _graph_product(x, fixed, for_fixed, None)


def _graph_product(x: Tensor, graphs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    (persons, frames, joints, c_in), c_out = x.shape, len(weight)
    if c_in <= c_out:
        return convolve(mix(graphs.flatten(-3, -2), x).view(persons, frames, joints, -1), weight, bias)
    stacked = weight.unflatten(1, (-1, c_in)).transpose(0, 1).flatten(0, 1)
    products = convolve(x, stacked, None).reshape(persons, frames, -1, c_out)
    summed = mix(graphs.mT.flatten(-2), products)
    return summed if bias is None else summed + bias.to(summed.dtype)


def shortcut(c_in: int, c_out: int, stride: int = 1) -> nn.Module:
    """A residual path: the input itself where shapes agree, else a point convolution with batch norm."""
    return nn.Identity() if (c_in, stride) == (c_out, 1) else Conv(c_in, c_out, 1, stride, norm=True)


def hop_adjacency(layout: Layout) -> Tensor:
    """Λ^-1/2 A_k Λ^-1/2 for hop distances k = 0, 1, 2, as (joints, 3, joints)."""
    hops = torch.stack([torch.from_numpy(layout.hops(distance)) for distance in range(3)])
    scale = hops.sum(-1).clamp_min(1).rsqrt()
    return (scale[:, :, None] * hops * scale[:, None, :]).transpose(0, 1).contiguous()


class Similarity(torch.autograd.Function):
    """a bᵀ. Autograd would hand back b's gradient transposed, which makes the next operation ten times as slow."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return a @ b.mT

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        (a, b), (grad,) = ctx.saved_tensors, grads
        return grad @ b, grad.mT @ a


def max_over_joints(x: Tensor) -> Tensor:
    """(persons, frames, 1, channels). The pool remembers its winners, so its gradient is far cheaper than amax's."""
    if x.requires_grad:
        return channels_last(F.max_pool2d(channels_first(x), (1, x.shape[2])))
    return x.amax(2, keepdim=True)


class GraphLayer(nn.Module):
    """TFC-GCN's Eq. 2: Swish(BN(Σ_k W_k (A_k ⊙ M_k) x) + residual). Only the entries of M that meet an edge exist."""

    edges: Tensor
    strengths: Tensor

    def __init__(self, c_in: int, c_out: int, layout: Layout) -> None:
        super().__init__()
        adjacency = hop_adjacency(layout)
        self.shape = adjacency.shape
        self.register_buffer("edges", adjacency.flatten().nonzero()[:, 0], persistent=False)
        self.register_buffer("strengths", adjacency.flatten()[self.edges], persistent=False)
        self.mask = nn.Parameter(torch.ones(len(self.edges)))
        self.conv = GraphConv(c_in, c_out)
        self.residual = shortcut(c_in, c_out)

    def graphs(self) -> Tensor:
        """A_k ⊙ M_k as (joints, 3, joints)."""
        return (
            self.mask.new_zeros(self.shape.numel()).scatter(0, self.edges, self.strengths * self.mask).view(self.shape)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.conv(x, self.graphs()) + self.residual(x))


class TemporalLayer(nn.Module):
    """A convolution along time with batch norm, a residual, and then the activation."""

    def __init__(self, channels: int, kernel: int = 3, activation: Callable[[Tensor], Tensor] = torch.relu) -> None:
        super().__init__()
        self.conv, self.activation = Conv(channels, channels, kernel, norm=True), activation

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.conv(x) + x)


class Semantics(nn.Module):
    """Ours, after SGN: add a learned vector for each joint and for the frame's place in the clip."""

    WAVES = 8

    def __init__(self, channels: int, layout: Layout) -> None:
        super().__init__()
        self.joints = nn.Parameter(torch.randn(len(layout), channels) * 0.3)
        self.times = nn.Parameter(torch.randn(self.WAVES, channels) * 0.1)

    def forward(self, x: Tensor) -> Tensor:
        frames = x.shape[1]
        place = (torch.arange(frames, device=x.device)[:, None] + 0.5) / frames
        waves = torch.cos(place * torch.arange(1, self.WAVES + 1, device=x.device) * torch.pi)
        return x + (self.joints + (waves.to(self.times.dtype) @ self.times)[:, None]).to(x.dtype)
