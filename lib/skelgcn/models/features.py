"""Input features of both papers, computed from coordinates in float32.

A feature that needs a missing joint is zero.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Bodies:
    """The persons of a batch, one after another, as the data level hands them on."""

    x: Tensor  # (persons, frames, joints, 3)
    seen: Tensor  # (persons, frames, joints, 1): 1, or 0 for a missing joint
    centre: Tensor  # (persons, frames, 1, 3): the middle of the spine
    origin: Tensor  # (persons, 1, 1, 3): the mean first centre of the clip's persons
    parents: Tensor  # (joints,)

    def of_parents(self, values: Tensor) -> Tensor:
        return values.index_select(2, self.parents)


def shifted(values: Tensor, frames: int) -> Tensor:
    """At frame t the value of frame t + `frames`, and zero beyond the clip's ends."""
    if frames > 0:
        return F.pad(values, (0, 0, 0, 0, 0, frames))[:, frames:]
    return F.pad(values, (0, 0, 0, 0, -frames, 0))[:, :frames]


def position(b: Bodies) -> Tensor:
    """FLAGCN Eq. 1 (P): each joint less the first frame's mid-spine."""
    return (b.x - b.origin) * b.seen


def bones(b: Bodies) -> Tensor:
    """FLAGCN Eq. 2 (B), and l_i of TFC-GCN Eq. 5: each joint less its parent."""
    return (b.x - b.of_parents(b.x)) * (b.seen * b.of_parents(b.seen))


def motion(b: Bodies, frames: int = 1) -> Tensor:
    """FLAGCN Eq. 3 (M): the next frame less this one."""
    return (shifted(b.x, frames) - b.x) * (shifted(b.seen, frames) * b.seen)


def joints(b: Bodies, absolute: bool = True) -> Tensor:
    """TFC-GCN Eq. 3 (J): each joint less this frame's mid-spine, after the absolute position if `absolute`."""
    relative = b.x - b.centre
    return (torch.cat([b.x, relative], -1) if absolute else relative) * b.seen


def velocity(b: Bodies) -> Tensor:
    """TFC-GCN's V: motion over one frame and over two."""
    return torch.cat([motion(b, 1), motion(b, 2)], -1)


def displacement(b: Bodies, same_joint: bool = False) -> Tensor:
    """TFC-GCN Eq. 4 (C): joint i at t - 1 less the mid-spine at t + 1, or less joint i there if `same_joint`."""
    later, later_seen = (b.x, b.seen) if same_joint else (b.centre, b.seen.amax(2, keepdim=True))
    return (shifted(b.x, -1) - shifted(later, 1)) * (shifted(b.seen, -1) * shifted(later_seen, 1))


def bone_geometry(b: Bodies, ratio: bool = False) -> Tensor:
    """TFC-GCN Eq. 5 (B): l_i, its angles a_i to the three axes and, if `ratio`, s_i with j the parent."""
    vector = bones(b)
    squares = vector * vector
    # arccos(l / |l|) as an arctangent, which stays exact for a bone along an axis and finite for one of no length.
    across = (squares.roll(1, -1) + squares.roll(2, -1)).clamp_min(1e-24).sqrt()
    angles = (torch.pi / 2 - torch.atan(vector / across)) * b.seen
    if not ratio:
        return torch.cat([vector, angles], -1)
    gap = (shifted(b.x, 2) - b.of_parents(b.x)) * (shifted(b.seen, 2) * b.seen * b.of_parents(b.seen))
    guarded = (angles - b.of_parents(angles)) * gap / (gap * gap + GUARD**2)
    return torch.cat([vector, angles, guarded], -1)


GUARD = 0.01  # s_i divides by d as d / (d² + GUARD²), so that it stays within ±π / (2 GUARD)

FLAGCN_FEATURES = {"P": position, "B": bones, "M": motion}
