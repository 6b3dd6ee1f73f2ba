"""Our batch norm gives what torch's gives when each frame is repeated as often as it counts."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from skelgcn.models import norms


@pytest.mark.parametrize("momentum", [0.1, None])
@pytest.mark.parametrize("counts", [None, [1, 0, 7, 1, 2, 1]])
@pytest.mark.parametrize("missing", [[], ["_MOMENTS", "_BACKWARD"]])
def test_outputs_two_derivatives_and_running_statistics(counts, momentum, missing, monkeypatch):
    for operator in missing:
        monkeypatch.setattr(norms, operator, None)
    torch.manual_seed(0)
    ours = nn.BatchNorm1d(7, momentum=momentum).double()
    nn.init.normal_(ours.weight)
    nn.init.normal_(ours.bias)
    theirs, x = deepcopy(ours), (3 + torch.randn(2, 3, 5, 7, dtype=torch.float64)).requires_grad_()
    times = torch.tensor(counts or [1] * 6)

    def repeated(values):
        return values.flatten(0, 1).repeat_interleave(times, 0).flatten(0, 1)

    for _ in range(2):
        outputs = {ours: repeated(norms.batch_norm(x, ours, counts and times)), theirs: theirs(repeated(x))}
    results = []
    for norm, y in outputs.items():
        loss, given = y.cos().sum(), [x, *norm.parameters()]
        first = torch.autograd.grad(loss, given, retain_graph=True)
        penalty = sum(one.square().sum() for one in torch.autograd.grad(loss, given, create_graph=True))
        results.append([y, *first, *torch.autograd.grad(penalty, given), *norm.buffers()])
    torch.testing.assert_close(*results)
