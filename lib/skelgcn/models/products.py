"""The two products that the models are made of: along time and channels, and over joints.

Each has a plain form, which runs anywhere, and forms that give the same values faster on a CPU in float32.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .packing import is_traced, separated

_CAPABILITY = torch.backends.cpu.get_cpu_capability()
_X86 = torch.backends.mkldnn.is_available() and _CAPABILITY.startswith("AVX")
_ONEDNN_LINEAR = getattr(torch.ops.mkldnn, "_linear_pointwise", None)  # not public, so F.linear stands behind it


def channels_first(x: Tensor) -> Tensor:
    """The view that torch's convolutions and pools expect. No value moves."""
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def _on_x86(x: Tensor) -> bool:
    return x.is_cpu and _X86 and not is_traced() and bool(torch.backends.mkldnn.enabled)


def _has_fast_forms(x: Tensor) -> bool:
    """Whether `x` is float32 on an x86 processor, outside an export, a compilation or a count of operations."""
    return _on_x86(x) and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _splits_gradients(x: Tensor) -> bool:
    """With AVX2, oneDNN is the faster for an output and for the input's gradient, and MKL for the weight's."""
    return torch.is_grad_enabled() and _CAPABILITY == "AVX2" and _has_fast_forms(x)


def _is_long(x: Tensor) -> bool:
    """Whether `x` has enough frames to repay what a fast form spends before it starts."""
    return x.shape[0] * x.shape[1] >= 64


def is_large_on_x86(x: Tensor) -> bool:
    """Whether the fast forms apply to `x`, and repay their setting up."""
    return _has_fast_forms(x) and _is_long(x)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int = 1, groups: int = 1) -> Tensor:
    """Convolve (persons, frames, joints, c_in) along frames with a (c_out, c_in / groups, kernel) weight."""
    kernel = weight.shape[-1]
    if kernel == groups == 1:
        return _pointwise(x[:, ::stride] if stride > 1 else x, weight.squeeze(2), bias)
    if x.shape[2] == groups == 1:  # after the joints are pooled, one product beats a small convolution
        padded = F.pad(x, (0, 0, 0, 0, kernel // 2, kernel // 2))
        taps = [padded[:, tap : tap + x.shape[1] : stride] for tap in range(kernel)]
        return _pointwise(torch.stack(taps, -1).flatten(3), weight.flatten(1), bias)
    x = separated(x, kernel // 2)
    if len(x) == stride == groups == 1 and kernel % 2 and _splits_gradients(x):
        return _AlongTime.apply(x, weight, bias)
    return _conv2d(x, weight, bias, stride, groups)


def convolve_groups(x: Tensor, weight: Tensor, members: Tensor, bias: Tensor, stride: int) -> Tensor:
    """Convolve each channel with its row of `weight`, then sum the channels that each row of `members` marks."""
    if _has_fast_forms(x):
        return convolve(convolve(x, weight[:, None], None, stride, groups=len(weight)), members, bias)
    return convolve(x, members * weight, bias, stride)  # a dense kernel that is mostly zeros beats small groups


def _conv2d(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int = 1, groups: int = 1) -> Tensor:
    apart = bias is not None and x.requires_grad and _has_fast_forms(x)  # oneDNN is slow at a bias's gradient
    padding = (weight.shape[-1] // 2, 0)
    y = F.conv2d(channels_first(x), weight.unsqueeze(3), None if apart else bias, (stride, 1), padding, groups=groups)
    return channels_last(y) + bias if apart else channels_last(y)  # type: ignore[operator]


def _pointwise(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x Wᵀ + b. F.linear calls MKL, which on AMD processors with AVX-512 has a third of oneDNN's speed."""
    if _splits_gradients(x):
        return _Pointwise.apply(x.contiguous(), weight, bias)
    if torch.is_grad_enabled() and _on_x86(x):
        return _conv2d(x, weight.unsqueeze(2), bias)
    if _ONEDNN_LINEAR and _has_fast_forms(x) and (_is_long(x) or _CAPABILITY != "AVX2"):
        return _ONEDNN_LINEAR(x, weight.contiguous(), bias, "none", [], "")  # a strided weight is 100 times as slow
    return F.linear(x, weight, bias)


class _Pointwise(torch.autograd.Function):
    """A point convolution that takes each gradient by its faster route."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _pointwise(x, weight, bias).detach()  # a view could not be changed in place afterwards

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = ctx.saved_tensors, grads[0].contiguous()
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            _pointwise(grad, weight.T, None) if for_x else None,
            sum_of_outer_products(grad.flatten(0, 2), x.flatten(0, 2)) if for_weight else None,
            grad.sum((0, 1)).sum(0) if for_bias else None,
        )


class _AlongTime(torch.autograd.Function):
    """The convolution of one long sequence, on whose weight gradient oneDNN spends three times what it needs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _conv2d(x.detach(), weight, bias).detach()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), grad = ctx.saved_tensors, grads[0].contiguous()
        frames, kernel = x.shape[1], weight.shape[2]
        padded = F.pad(x, (0, 0, 0, 0, kernel // 2, kernel // 2))
        taps = [padded[:, tap : tap + frames].flatten(0, 2) for tap in range(kernel)]
        return (
            _conv2d(grad, weight.transpose(0, 1).flip(2), None),
            torch.stack([sum_of_outer_products(grad.flatten(0, 2), tap) for tap in taps], -1),
            grad.sum((0, 1)).sum(0) if ctx.needs_input_grad[2] else None,
        )


def sum_of_outer_products(a: Tensor, b: Tensor) -> Tensor:
    """aᵀ b for long, narrow matrices. MKL would keep to one core, so each thread gets a run of the rows."""
    parts = math.gcd(len(a), 4 * torch.get_num_threads())
    return (a.unflatten(0, (parts, -1)).mT @ b.unflatten(0, (parts, -1))).sum(0)


def mix(matrix: Tensor, x: Tensor) -> Tensor:
    """`matrix` times the joints of each frame."""
    matrix = matrix.to(x.dtype)
    if matrix.ndim == 2 and is_large_on_x86(x):
        return _SparseMix.apply(matrix, x.contiguous())
    if matrix.ndim == 2 and not torch.compiler.is_exporting():
        matrix = matrix.expand(*x.shape[:2], -1, -1)  # else matmul transposes all of x to make one product
    return matrix @ x


class _SparseMix(torch.autograd.Function):
    """A skeleton's matrix is nine tenths zeros. An embedding bag sums just the joints that each row names."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, x: Tensor) -> Tensor:
        ctx.save_for_backward(matrix, x)
        persons, frames, joints, channels = x.shape
        rows, columns = matrix.nonzero(as_tuple=True)
        row_starts = torch.searchsorted(rows.contiguous(), torch.arange(len(matrix)))
        frame = torch.arange(persons * frames)[:, None]
        sums = F.embedding_bag(
            (frame * joints + columns).flatten(),
            x.detach().view(-1, channels),
            (frame * len(rows) + row_starts).flatten(),
            mode="sum",
            per_sample_weights=matrix[rows, columns].repeat(len(frame)),
        )
        return sums.view(persons, frames, len(matrix), channels).detach()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (matrix, x), (grad,), (for_matrix, for_x) = ctx.saved_tensors, grads, ctx.needs_input_grad
        return (
            (grad @ x.mT).sum((0, 1)) if for_matrix else None,
            mix(matrix.T, grad) if for_x else None,
        )
