"""TFC-GCN: Wang and Deng, Sensors 23(12):5593, 2023. Equation numbers are the paper's.

The widths are a fit to the published size, not the authors' network. docs/readings.md gives each reading.
"""

from functools import partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ..layout import Layout
from ..settings import letters_of
from . import features
from .data_level import Config, Width
from .layers import Conv, GraphLayer, JointNorm, Norm, Semantics, TemporalLayer
from .network import Network
from .packing import as_built, at_each_frame, is_traced, mean_over_frames, packed, separated, widened
from .products import channels_first, channels_last, convolve_groups

Stream = Literal["CE", "PC", "PCP", "Gate"]


class TFCConfig(Config):
    RELEASED: ClassVar[dict[str, Any]] = Config.RELEASED | {
        "residual": True,
        "gate": "point",
        "second_person": False,
        "branch_widths": (48, 48, 24),
        "main_widths": (64, 96),
    }

    inputs: Annotated[str, letters_of("JVBC")] = "JBC"
    """Table 4: any of J, V, B and C."""
    streams: tuple[Stream, ...] = Field(("CE", "PC", "PCP", "Gate"), min_length=1, max_length=4)
    """Table 5."""
    attention: bool = True
    """SST-Att."""
    displacement: Literal["spine", "same-joint"] = "spine"
    """Eq. 4: what joint i at t - 1 is compared with at t + 1."""
    bone_ratio: bool = False
    """Add s_i of Eq. 5 to B."""
    literal: bool = False
    """Follow Eqs. 3, 5, 10 and 11 as printed."""
    gate: Literal["temporal", "point"] = "temporal"
    """Eq. 10: whether W1 and W2 are grouped kernels over five frames, or point convolutions."""
    residual: bool = False
    """Add a point convolution of the TFC block's input to its output. The paper mentions none."""
    second_person: bool = True
    """Add a learned vector when a clip has more than one person."""
    branch_widths: tuple[Width, Width, Width] = (56, 32, 16)
    """Of the three graph layers in the branch of each input."""
    main_widths: tuple[Annotated[Width, Field(ge=16)], ...] = Field((72, 112), min_length=1)
    """Of each stage after the branches are joined. A stage halves the frames."""


class FullConv2(nn.Module):
    """Eq. 6: a grouped, strided convolution of kernel 5. Each input channel feeds one output channel."""

    members: Tensor

    def __init__(self, c_in: int, c_out: int, stride: int, norm: bool = True) -> None:
        super().__init__()
        self.stride, bound = stride, (5 * c_in / c_out) ** -0.5
        self.weight = nn.Parameter(torch.empty(c_in, 5).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(c_out))
        members = F.one_hot(torch.arange(c_in) * c_out // c_in).T[..., None].float()
        self.register_buffer("members", members, persistent=False)
        self.norm = Norm(c_out) if norm else None

    def forward(self, x: Tensor) -> Tensor:
        x = convolve_groups(x, self.weight, self.members, self.bias, self.stride)
        return self.norm(x) if self.norm else x


class CrossExtraction(nn.Module):
    """Eq. 9. Each point convolution is one weight used twice, with a batch norm for each use."""

    def __init__(self, channels: int, c_out: int, stride: int) -> None:
        super().__init__()
        inner = channels // 4
        self.full_conv1 = Conv(channels, channels, 5, groups=channels, norm=True)
        self.point_conv1, self.point_conv2 = Conv(channels, inner), Conv(inner, channels)
        self.norms = nn.ModuleList(Norm(width) for width in (inner, inner, channels, channels))
        self.full_conv2 = FullConv2(channels, c_out, stride)

    def forward(self, h: Tensor) -> Tensor:
        h1 = F.silu(self.full_conv1(h))
        h1_ = self.norms[0](self.point_conv1(h1))
        h2 = self.norms[1](self.point_conv1(h + h1))
        h3 = F.silu(self.norms[2](self.point_conv2(h2)))
        h3_ = F.silu(self.norms[3](self.point_conv2(h1_ + h2)))
        return self.full_conv2(h3 + h3_)


class PooledPointConv(nn.Module):
    """Eq. 8 (PCP): an average and a maximum over three frames, each of its own point convolution."""

    def __init__(self, channels: int, c_out: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.conv1, self.conv2 = Conv(channels, c_out), Conv(channels, c_out)

    def forward(self, h: Tensor) -> Tensor:
        # Not avg_pool2d: with padding and channels last, torch has given it wrong gradients on CUDA and on MPS.
        padded = F.pad(separated(self.conv1(h), 1), (0, 0, 0, 0, 1, 1))
        before, now, after = (padded[:, tap : tap + h.shape[1] : self.stride] for tap in range(3))
        maximum = F.max_pool2d(
            channels_first(separated(self.conv2(h), 1, -torch.inf)), (3, 1), (self.stride, 1), (1, 0)
        )
        return (before + now + after) / 3 + channels_last(maximum)


class Gate(nn.Module):
    """Eq. 10. As printed the gate is a sigmoid of a sigmoid; we let the channel weights scale the map instead."""

    def __init__(self, channels: int, c_out: int, stride: int, config: TFCConfig) -> None:
        super().__init__()
        self.literal = config.literal
        make = FullConv2 if config.gate == "temporal" else partial(Conv, kernel=1)
        self.conv1, self.conv2 = (make(channels, c_out, stride=stride, norm=False) for _ in range(2))
        self.channel = nn.Sequential(
            nn.Linear(c_out, c_out // 4), nn.ReLU(), nn.Linear(c_out // 4, c_out), nn.Sigmoid()
        )

    def forward(self, h: Tensor) -> Tensor:
        g1, g2 = self.conv1(h), self.conv2(h)
        weights = at_each_frame(self.channel(mean_over_frames(g2).mean(2, keepdim=True)), g2)
        return g1 * torch.sigmoid(weights if self.literal else weights * g2)


class TFCBlock(nn.Module):
    """Section 3.3: the streams share the output's channels equally."""

    def __init__(self, channels: int, stride: int, config: TFCConfig) -> None:
        super().__init__()
        make = {
            "CE": lambda c: CrossExtraction(channels, c, stride),
            "PC": lambda c: nn.Sequential(Conv(channels, c, 1, stride, norm=True), nn.ReLU()),  # Eq. 7
            "PCP": lambda c: PooledPointConv(channels, c, stride),
            "Gate": lambda c: Gate(channels, c, stride, config),
        }
        names = [name for name in make if name in config.streams]
        self.streams = nn.ModuleDict({name: make[name]((channels + i) // len(names)) for i, name in enumerate(names)})
        self.residual = Conv(channels, channels, 1, stride, norm=True) if config.residual else None

    def forward(self, h: Tensor) -> Tensor:
        h = widened(h)
        joined = torch.cat([stream(h) for stream in self.streams.values()], -1)
        return joined + self.residual(h) if self.residual else joined


class SSTAtt(nn.Module):
    """Eq. 11. We add a sigmoid to each factor, then batch norm, a residual and Swish; `literal` has none of them."""

    def __init__(self, channels: int, config: TFCConfig) -> None:
        super().__init__()
        self.fcn = Conv(channels, channels // 4, norm=True)
        self.time, self.joint = Conv(channels // 4, channels), Conv(channels // 4, channels)
        self.norm = None if config.literal else Norm(channels)
        if config.literal:  # start near 1: eight products of unbounded factors with random signs would never train
            nn.init.ones_(self.time.bias)  # type: ignore[arg-type]
            nn.init.ones_(self.joint.bias)  # type: ignore[arg-type]

    def attention(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The two factors: (persons, frames, 1, channels) and (persons, 1, joints, channels)."""
        persons, frames, joints, channels = x.shape
        of_frames, of_joints = x.sum(2) / joints, mean_over_frames(x)
        means = torch.cat([of_frames, of_joints.view(persons, -1, channels)], 1)
        inner = F.hardswish(self.fcn(means[:, :, None]))
        time, joint = self.time(inner[:, :frames]), self.joint(inner[:, frames:]).reshape(of_joints.shape)
        return (time.sigmoid(), joint.sigmoid()) if self.norm else (time, joint)

    def forward(self, x: Tensor) -> Tensor:
        time, joint = self.attention(x)
        weighted = x * time * at_each_frame(joint, x)
        return F.silu(self.norm(weighted) + x) if self.norm else weighted


class TFCGCN(Network):
    """Fig. 1: a branch for each input, fused early; two stages of graph layer, TFC block and SST-Att."""

    name = "tfc-gcn"
    Config = TFCConfig
    Graph: ClassVar[Any] = GraphLayer  # (c_in, c_out, layout)
    Block: ClassVar[Any] = TFCBlock  # (channels, stride, config)
    Attention: ClassVar[Any] = SSTAtt  # (channels, config)

    def __init__(self, layout: Layout, classes: int, config: TFCConfig) -> None:
        super().__init__(layout, classes, config)
        first, second, third = config.branch_widths
        c_ins = {"J": 3 if config.literal else 6, "V": 6, "B": 9 if config.literal or config.bone_ratio else 6, "C": 3}

        def attention(channels: int) -> list[nn.Module]:
            return [self.Attention(channels, config)] if config.attention else []

        def branch(c_in: int) -> nn.Module:
            norm = JointNorm(c_in, layout) if config.semantics else Norm(c_in)
            semantics = [Semantics(first, layout)] if config.semantics else []
            return nn.Sequential(
                norm, self.Graph(c_in, first, layout), *semantics, TemporalLayer(first, 5, F.silu),
                self.Graph(first, second, layout), *attention(second),
                self.Graph(second, third, layout), *attention(third),
            )  # fmt: skip

        self.branches = nn.ModuleDict({name: branch(c_ins[name]) for name in config.inputs})
        self.main = nn.Sequential()
        for c_in, c_out in pairwise([third * len(config.inputs), *config.main_widths]):
            self.main.extend([self.Graph(c_in, c_out, layout), self.Block(c_out, 2, config), *attention(c_out)])
        self.head = nn.Sequential(nn.Dropout(0.25), nn.Linear(config.main_widths[-1], classes))
        if config.second_person:
            self.second_person = nn.Parameter(torch.zeros(config.main_widths[-1]))
        papers = type(self) is TFCGCN and (self.Graph, self.Block, self.Attention) == (GraphLayer, TFCBlock, SSTAtt)
        layers = {name: layer for name, layer in self.named_modules() if layer is not self}
        self._packable = layers if papers and not config.semantics else {}  # the layers whose reach is known below

    def inputs(self, bodies: features.Bodies) -> list[Tensor]:
        config = self.config
        make = {
            "J": lambda: features.joints(bodies, absolute=not config.literal),
            "V": lambda: features.velocity(bodies),
            "B": lambda: features.bone_geometry(bodies, ratio=config.literal or config.bone_ratio),
            "C": lambda: features.displacement(bodies, same_joint=config.displacement == "same-joint"),
        }
        return [make[name]() for name in config.inputs]

    def features(self, inputs: list[Tensor]) -> Tensor:
        fused = torch.cat([branch(x) for branch, x in zip(self.branches.values(), inputs, strict=True)], -1)
        return mean_over_frames(self.main(fused)).mean((1, 2))

    def person_features(self, inputs: list[Tensor]) -> Tensor:
        """`features`, with the padding left out where that gives the same values."""
        reaches = [2]  # frames each way: a branch has one kernel of 5, and each CE two more at its stage's frame rate
        for stage in range(len(self.config.main_widths)):
            reaches.append(reaches[-1] + 4 * 2**stage)
        if is_traced() or inputs[0].shape[1] <= 3 * reaches[-1] or not as_built(self, self._packable):
            return self.features(inputs)
        with packed(inputs, reaches) as shortened:
            return self.features(shortened)
