"""The fast forms of the products give what the plain ones give in float64."""

from copy import deepcopy

import pytest
import torch

import skelgcn as sg
from skelgcn.models import flagcn, layers, products, tfc_gcn

NTU = sg.Layout.of("ntu25")
LAYERS = {
    "widening graph layer": lambda: layers.GraphLayer(12, 20, NTU),
    "narrowing graph layer": lambda: layers.GraphLayer(12, 8, NTU),
    "temporal convolution": lambda: layers.Conv(12, 8, kernel=5, stride=2),
    "one long sequence": lambda: layers.Conv(12, 8, kernel=5),
    "TFC block": lambda: tfc_gcn.TFCBlock(12, 2, tfc_gcn.TFCConfig(streams=["CE", "PCP"])),
    "grouped convolution": lambda: tfc_gcn.FullConv2(12, 5, stride=2, norm=False),
    "FLAGC": lambda: flagcn.FLAGC(12, 16, NTU, flagcn.FLAGConfig()),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("route", [{}, {"_ONEDNN_LINEAR": None}, {"_CAPABILITY": "AVX512"}, {"_CAPABILITY": "AVX2"}])
def test_outputs_and_gradients(name, route, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    for setting, value in route.items():
        monkeypatch.setattr(products, setting, value)
    torch.manual_seed(0)
    fast, x = LAYERS[name](), torch.randn(1 if "sequence" in name else 3, 22, 25, 12)
    if "graph" in name:
        fast.mask.data[5] = 0  # it is left out of the sum, and must still have a gradient
    results = []
    for layer, given in ((fast, x.clone()), (deepcopy(fast).double(), x.double())):
        y = layer(given.requires_grad_())
        gradients = torch.autograd.grad(y.cos().mean(), [given, *layer.parameters()])
        with torch.no_grad():
            results.append([y, layer.eval()(given), *gradients])
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).norm() <= 1e-3 * expected.norm() + 1e-6


@pytest.mark.parametrize(("kernel", "frames"), [(1, 5), (1, 80), (5, 80)])
def test_an_output_can_be_changed_in_place(kernel, frames):
    conv, x = layers.Conv(4, 4, kernel), torch.randn(1, frames, 25, 4, requires_grad=True)
    gradients = [torch.autograd.grad(relu(conv(x)).sum(), x) for relu in (torch.relu, torch.relu_)]
    torch.testing.assert_close(*gradients)
