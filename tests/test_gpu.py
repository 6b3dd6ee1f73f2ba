"""`make test-gpu`. The CPU is the reference."""

import numpy as np
import pytest
import torch

import skelgcn as sg
from skelgcn.data.batches import Batches
from skelgcn.data.sampling import Sampling
from skelgcn.training.plan import plan
from skelgcn.training.train import trainer_for

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
MODELS = ["tfc-gcn", "flagcn", "mini"]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_a_model_learns_and_predicts_the_same_on_the_cpu(model, precision):
    clips = sg.load("mannequin")
    run = sg.train(model, clips, epochs=10, frames=12, device="cuda", precision=precision)
    assert run.accuracy > 0.4
    scores = sg.Recognizer.load(run).predict(clips.split()[1][0]).scores
    np.testing.assert_allclose(scores, run.scores.iloc[0], atol=1e-2)  # cuDNN convolves float32 in TF32


@pytest.mark.parametrize("name", MODELS)
def test_gradients_equal_the_cpus(name):
    torch.manual_seed(0)
    model, x = sg.build(name, classes=5).eval(), torch.randn(4, 2, 16, 25, 3)
    gradients = []
    for device in ("cpu", "cuda"):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            loss = model.to(device)(x.to(device)).square().sum()
            gradients.append([one.cpu() for one in torch.autograd.grad(loss, list(model.parameters()))])
    for expected, found in zip(*gradients, strict=True):
        assert (found - expected).norm() <= 0.02 * expected.norm() + 1e-7


@pytest.mark.parametrize("fits", [True, False])
def test_resident_and_streamed_batches_equal_the_cpus(monkeypatch, fits):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2**34 * fits, 2**34))
    on_gpu, on_cpu = (Batches(sg.load("mannequin"), torch.device(device)) for device in ("cuda", "cpu"))
    assert on_gpu.data.is_cuda == fits
    first, second = (batches.take(np.arange(100), Sampling(frames=20)) for batches in (on_gpu, on_cpu))
    assert torch.equal(first.x.cpu(), second.x) and torch.equal(first.rows.cpu(), second.rows)


@pytest.mark.parametrize("model", MODELS)
def test_no_step_waits_for_the_device(model):
    trainer = trainer_for(plan(model, sg.load("mannequin"), device="cuda"))
    trainer.epoch(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        records = [trainer._step(numbers) for numbers in trainer.batches.shuffled(32)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(records).isfinite().all()


def test_a_compiled_model_learns():
    assert sg.train("mini", sg.load("mannequin"), epochs=10, device="cuda", compile=True).accuracy > 0.4
