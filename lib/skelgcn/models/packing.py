"""The padded computation, without computing the padding frame by frame.

Far enough from a person's last real frame and from the clip's end, all padded frames have the same activations in
every layer. So each person is cut short, and one frame of that stretch counts for all that were cut. The persons then
follow each other in one sequence of shape (1, frames, joints, channels):

    real frames | margin | the stand-in | margin | gap | real frames | margin | the stand-in | margin | gap | filler

Gaps keep the persons apart, the filler rounds the length up, and neither counts. Batch norm and the means weigh each
frame by what it counts for, so outputs, gradients and running statistics are those of the padded computation.

Layers call the functions at the end of this file, which do the ordinary thing outside `packed`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WORTHWHILE = 0.8  # the largest share of the padded frames for which packing pays
MOST_PERSONS = 512  # the matrices from persons to frames grow with the square of their number


@dataclass
class _Rate:
    """The packed sequence at one frame rate."""

    counts: Tensor  # (frames,): how many frames of the padded computation each stands for
    owners: Tensor  # (frames, persons): 1 for the person that a frame belongs to
    starts: Tensor  # (persons,)
    ends: Tensor  # (persons,)
    padded: int  # frames of each person in the padded computation


class _Packing:
    """Where each frame lies, for layers that look `reach` frames each way and halve the frames `halvings` times."""

    def __init__(self, lengths: Tensor, shape: torch.Size, reach: int, halvings: int) -> None:
        self.persons, frames, self.joints = shape[:3]
        stride = 2**halvings
        after, gap = _rounded_up(reach + 1, stride), max(2, stride)  # `after` is the stand-in with its margin
        kept = (_rounded_up(lengths + reach, stride) + after).clamp_max(frames)
        total = int(kept.sum()) + self.persons * gap
        total = _rounded_up(total, max(16, 2 ** (total.bit_length() - 5)))  # libraries prepare code for each shape
        self.total = _rounded_up(total, stride)

        # For each person.
        self.starts = (kept + gap).cumsum(0) - (kept + gap)
        self.stand_ins, self.cuts = kept - after, frames - kept
        # For each packed frame: its person, its place in that person's run, and its number in the padded clip.
        places = torch.arange(self.total)
        self.owner = torch.searchsorted(self.starts, places, right=True) - 1
        place, stand_in, cut = places - self.starts[self.owner], self.stand_ins[self.owner], self.cuts[self.owner]
        self.frame = (place + cut * (place > stand_in)).clamp_max(frames - 1)

        owners = (self.owner[:, None] == torch.arange(self.persons)).float()
        self.rates: dict[int, _Rate] = {}  # by the length of the sequence
        for step in (2**halved for halved in range(halvings + 1)):
            counts = (place < kept[self.owner]) + (place == stand_in) * (cut // step)
            self.rates[self.total // step] = _Rate(
                counts[::step].float(),
                owners[::step],
                self.starts // step,
                (self.starts + kept) // step,
                frames // step,
            )
        self.wider: _Packing | None = None  # that of the next stage

    def places_of(self, person: Tensor, frame: Tensor) -> Tensor:
        """Where these frames of the padded clips lie. Those that were cut lie at their stand-in."""
        cut_before = (frame - self.stand_ins[person]).clamp_min(0).minimum(self.cuts[person])
        return self.starts[person] + frame - cut_before


_PACKING: ContextVar[_Packing] = ContextVar("packing")


@contextmanager
def packed(inputs: list[Tensor], reaches: list[int]) -> Iterator[list[Tensor]]:
    """The inputs, each (persons, frames, joints, channels), packed if that saves work, for the layers run inside.

    The layers before the first call of `widened` look `reaches[0]` frames each way. Each call starts a stage that
    halves the frames, and by whose end the layers have looked as far as the next of `reaches`. Only a CPU packs: on a
    GPU, the many small operations of the weighted batch norms cost more than the padding does.
    """
    shape = inputs[0].shape
    persons, frames = shape[:2]
    if frames % 2 ** (len(reaches) - 1) or persons > MOST_PERSONS or not inputs[0].is_cpu:
        yield inputs
        return
    lengths = (torch.cat(inputs, -1).flatten(2).any(2) * torch.arange(1, frames + 1)).amax(1)
    stages = [_Packing(lengths, shape, reach, halvings) for halvings, reach in enumerate(reaches)]
    if stages[-1].total > WORTHWHILE * persons * frames:
        yield inputs
        return
    for stage, following in pairwise(stages):
        stage.wider = following
    source, token = stages[0].owner * frames + stages[0].frame, _PACKING.set(stages[0])
    try:
        yield [x.flatten(0, 1).index_select(0, source)[None] for x in inputs]
    finally:
        _PACKING.reset(token)


def _rounded_up(value: Any, step: int) -> Any:
    return (value + step - 1) // step * step


def as_built(model: Any, built: dict[str, nn.Module]) -> bool:
    """Whether `model` holds only the layers in `built`, running our code, with no hook to see their activations."""
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False
    if not model.features.__module__.startswith("skelgcn."):
        return False
    for name, layer in model.named_modules():
        hooked = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
        ours = all(code.__module__.startswith(("skelgcn.", "torch.nn.")) for code in (type(layer), layer.forward))
        replaced = layer is not model and built.get(name) is not layer
        if hooked or replaced or not ours or not getattr(layer, "track_running_stats", True):
            return False
    return True


def is_traced() -> bool:
    """Whether the operations are being recorded for an export or a compilation, and so must not depend on values."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def is_packed() -> bool:
    return not is_traced() and _PACKING.get(None) is not None


def _rate(frames: int) -> _Rate:
    return _PACKING.get().rates[frames]


def widened(x: Tensor) -> Tensor:
    """`x` with the longer margins that the next stage needs."""
    if not is_packed() or not (wider := _PACKING.get().wider):
        return x
    step = _PACKING.get().total // x.shape[1]
    places = _PACKING.get().places_of(wider.owner[::step], wider.frame[::step]) // step
    _PACKING.set(wider)
    return x.squeeze(0).index_select(0, places)[None]


def separated(x: Tensor, frames: int, value: float = 0) -> Tensor:
    """`x` with `value` in so many `frames` before and after each person, as a convolution or pool pads a clip."""
    if not is_packed():
        return x
    rate, steps = _rate(x.shape[1]), torch.arange(frames)[:, None]
    return _Filled.apply(x, torch.cat([rate.starts - 1 - steps, rate.ends + steps]).flatten(), value)


class _Filled(torch.autograd.Function):
    """Fills gaps in place. Other layers that read `x` cannot notice: a gap has no weight in them, and no gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gaps: Tensor, value: float) -> Tensor:
        ctx.gaps = gaps
        return x.data.index_fill_(1, gaps, value)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return grads[0].index_fill_(1, ctx.gaps, 0), None, None


def mean_over_frames(x: Tensor) -> Tensor:
    """(persons, 1, joints, channels)."""
    if not is_packed():
        return x.sum(1, keepdim=True) / x.shape[1]  # the gradient of torch's own mean would be a copy as large as x
    rate = _rate(x.shape[1])
    sums = (rate.owners.T * rate.counts).to(x.dtype) @ x.flatten(2).squeeze(0)
    return sums.view(-1, 1, *x.shape[2:]) / rate.padded


def at_each_frame(values: Tensor, x: Tensor) -> Tensor:
    """Values of each person, (persons, 1, joints or 1, channels), in a shape that can multiply `x`."""
    if not is_packed():
        return values
    return (_rate(x.shape[1]).owners.to(values.dtype) @ values.flatten(1)).view(1, -1, *values.shape[2:])


def counts_of(x: Tensor) -> Tensor:
    """For a batch norm: how many frames of the padded computation each frame of a packed `x` stands for."""
    packing = _PACKING.get()
    # SST-Att normalises a row for each frame together with a row for each joint of each person, which counts once.
    singles = packing.persons * packing.joints if x.shape[2] == 1 else 0
    return F.pad(_rate(x.shape[1] - singles).counts, (0, singles), value=1)
