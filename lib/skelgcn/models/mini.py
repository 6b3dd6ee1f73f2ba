"""`mini`: our own model for small devices. It is in neither paper.

It takes FLAGCN's inputs and its order of space before time, with two narrow graph layers of TFC-GCN's.
"""

import torch
from torch import Tensor, nn

from ..layout import Layout
from .data_level import Config
from .features import FLAGCN_FEATURES, Bodies
from .layers import Conv, GraphLayer, JointNorm, Semantics, TemporalLayer, max_over_joints
from .network import Network


class MiniConfig(Config):
    semantics: bool = True


class Mini(Network):
    name = "mini"
    Config = MiniConfig
    pooling = "max"

    def __init__(self, layout: Layout, classes: int, config: MiniConfig) -> None:
        super().__init__(layout, classes, config)
        semantics = [Semantics(32, layout)] if config.semantics else []
        self.spatial = nn.Sequential(
            JointNorm(9, layout), Conv(9, 32), *semantics, nn.ReLU(),
            GraphLayer(32, 48, layout), GraphLayer(48, 48, layout), Conv(48, 96, norm=True),
        )  # fmt: skip
        self.temporal = nn.Sequential(TemporalLayer(96, 3, torch.relu), TemporalLayer(96, 3, torch.relu))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(96, classes))

    def inputs(self, bodies: Bodies) -> list[Tensor]:
        return [torch.cat([feature(bodies) for feature in FLAGCN_FEATURES.values()], -1)]

    def features(self, inputs: list[Tensor]) -> Tensor:
        x = max_over_joints(self.spatial(inputs[0])).relu()  # (persons, frames, 1, 96)
        return self.temporal(x).amax((1, 2))
