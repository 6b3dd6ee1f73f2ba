"""`mini`: our own model for small devices. It is in neither paper."""

import torch
from torch import Tensor, nn

from ..layout import Layout
from .data_level import Config
from .features import FLAGCN_FEATURES, Bodies
from .layers import Conv, GraphLayer, JointNorm, Semantics, max_over_joints
from .network import Network


class MiniConfig(Config):
    kind: str = "a"


class Res(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.f = nn.Sequential(*layers)

    def forward(self, x):
        return (x + self.f(x)).relu()


class Parts(nn.Module):
    def __init__(self, layout, parts):
        super().__init__()
        self.w = nn.Parameter(torch.randn(parts, len(layout)) * len(layout) ** -0.5)

    def forward(self, x):
        return (self.w.to(x.dtype).expand(*x.shape[:2], -1, -1) @ x).flatten(2)[:, :, None]


class MaxJ(nn.Module):
    def forward(self, x):
        return max_over_joints(x)


class Mini(Network):
    name = "mini"
    Config = MiniConfig
    pooling = "max"

    def __init__(self, layout: Layout, classes: int, config: MiniConfig) -> None:
        super().__init__(layout, classes, config)
        R = nn.ReLU
        stem = lambda c: [JointNorm(9, layout), Conv(9, c), Semantics(c, layout), R()]
        G = lambda a, b: GraphLayer(a, b, layout)
        T = lambda c: Res(Conv(c, c, 3, norm=True))
        w = 96
        if config.kind == "a":
            layers = [*stem(32), G(32, 48), G(48, 48), Conv(48, w, norm=True), MaxJ(), R(), T(w), T(w)]
        if config.kind == "b":
            layers = [*stem(32), G(32, 48), G(48, 32), Parts(layout, 6), Conv(192, w, norm=True), R(), T(w), T(w)]
        if config.kind == "c":
            layers = [
                *stem(32),
                G(32, 48),
                Conv(48, 48, 3, 2, norm=True),
                R(),
                G(48, 64),
                Conv(64, 128, norm=True),
                MaxJ(),
                R(),
                T(128),
            ]
            w = 128
        self.main = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(w, classes))

    def inputs(self, bodies: Bodies) -> list[Tensor]:
        return [torch.cat([feature(bodies) for feature in FLAGCN_FEATURES.values()], -1)]

    def features(self, inputs: list[Tensor]) -> Tensor:
        return self.main(inputs[0]).amax((1, 2))
