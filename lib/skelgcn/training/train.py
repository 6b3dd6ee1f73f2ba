"""Carry out a plan in its run folder: reuse it if finished, resume it if not."""

import io
import platform
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from .. import __version__
from ..data.batches import Batches
from ..data.clips import Clips
from ..files import CHECKOUT, digest, locked, write_atomically, write_json
from ..hardware import describe, keep_freed_memory
from ..models import build
from ..models.network import Network
from ..models.weights import FILE, Weights
from .loop import Trainer, learn_stance, score
from .plan import Plan, plan
from .progress import Progress
from .run import FORMAT, RECORD, SCORES, Run

CHECKPOINT = "checkpoint.pt"


def train(model: str, clips: Clips, *, progress: bool = True, **options: Any) -> Run:
    """Train a model and score its last epoch on the test clips. The same call later returns the same run at once.

    Args:
        model: "tfc-gcn", "flagcn", "mini", "st-gcn" or "2s-agcn".
        clips: a whole set, split by `protocol`; or the training clips, with `test`.
        protocol: one of `clips.protocols` (default: the first), or "all" to train on every clip.
        test: the test clips, in place of a protocol.
        recipe: "tuned" (default), "paper", "plain" or a `Recipe`. Further keywords change it: `epochs=40`.
        config: changes to the model's config, such as `{"inputs": "JV"}`.
        seed: of the starting weights, the order of the clips and the augmentation.
        device: "auto", "cpu", "mps", "cuda" or "cuda:1".
        precision: "auto", "fp32", "bf16" or "fp16".
        start: a run or weights to fine-tune. Its config is kept; its last layer is replaced if the classes differ.
        teacher: a run or weights to distil from.
        compile: pass the model through `torch.compile`.
        progress: whether to show progress.
    """
    return execute(plan(model, clips, **options), progress)


def execute(plan: Plan, progress: bool = True) -> Run:
    if not plan.done:
        with locked(plan.path), _seeds_kept(plan.device), _advice(plan):
            if not plan.done:
                plan.path.mkdir(exist_ok=True)
                _finish(plan, *_fit(plan, progress))
    return Run(plan.path)


def trainer_for(plan: Plan) -> Trainer:
    """The plan's model and optimiser, before the first step."""
    keep_freed_memory()
    _seed(plan, -1)
    model = build(plan.model, plan.train.layout, len(plan.train.classes), **plan.config)
    if plan.start:
        _start_from(model, plan.start, keep_head=plan.start.classes == plan.train.classes)
    trainer = Trainer(model, Batches(plan.train, plan.device), plan.recipe, plan.precision, plan.teacher)
    if model.config.normalise != "none":
        learn_stance(model, trainer.batches)
    if plan.compile:
        model.compile()
    return trainer


def _fit(plan: Plan, shown: bool) -> tuple[Network, list[dict[str, Any]]]:
    trainer, history, checkpoint, epochs = trainer_for(plan), [], plan.path / CHECKPOINT, plan.recipe.epochs
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        trainer.load_state_dict(saved["trainer"])
        history = saved["history"]
    progress = Progress(plan.model, epochs, len(history), plan.recipe.steps_per_epoch(len(plan.train)), shown)
    try:
        for epoch in range(len(history), epochs):
            _seed(plan, epoch)  # so a checkpoint needs no generator's state
            began = time.perf_counter()
            history.append({"epoch": epoch + 1, **trainer.epoch(epoch, progress.step)})
            history[-1]["seconds"] = time.perf_counter() - began
            content = io.BytesIO()
            torch.save({"trainer": trainer.state_dict(), "history": history}, content)
            write_atomically(checkpoint, content.getvalue())
            progress.epoch(history[-1])
    finally:
        progress.close()
    return trainer.model, history


def _finish(plan: Plan, model: Network, history: list[dict[str, Any]]) -> None:
    classes, test, sampling = plan.train.classes, plan.test, plan.recipe.sampler
    inherited = [weights.trained_on for weights in (plan.start, plan.teacher) if weights]
    seen = np.unique(np.concatenate([plan.train.hashes, *inherited]))
    Weights(model, classes, plan.train.coords, sampling, int(np.median(plan.train.frames)), seen).save(plan.path / FILE)
    scores = np.zeros((0, len(classes)), np.float32)
    if len(test):
        scores = score(model.folded(), Batches(test, plan.device), sampling, plan.recipe.batch)
    write_atomically(plan.path / SCORES, safetensors.numpy.save({"scores": scores}))
    targets = {label: target for target, label in enumerate(classes)}
    record = {
        "format": FORMAT,
        "settings": plan.settings,
        "data": plan.data,
        "environment": environment(plan.device),
        "history": history,
        "test": {
            "id": test.ids,
            "target": [targets[label] for label in test.labels],
            "leaked": np.isin(test.hashes, seen).tolist(),
        },
    }
    write_json(plan.path / RECORD, record)  # last: this marks the run as finished
    for leftover in [plan.path / CHECKPOINT, *plan.path.glob(".*.partial")]:
        leftover.unlink()


def environment(device: torch.device) -> dict[str, str]:
    """Versions and hardware. The commit is known in a git checkout."""
    commit = ""
    if CHECKOUT and (CHECKOUT / ".git").exists():
        command = "git describe --always --dirty"
        commit = subprocess.run(command, shell=True, cwd=CHECKOUT, capture_output=True, text=True).stdout.strip()
    versions = {"skelgcn": __version__, "torch": str(torch.__version__), "python": platform.python_version()}
    return versions | {"commit": commit, "hardware": describe(device)}


def _start_from(model: Network, start: Weights, keep_head: bool) -> None:
    state = start.model.state_dict()
    if not keep_head:
        last = f"head.{len(model.head) - 1}."
        state |= {name: values for name, values in model.state_dict().items() if name.startswith(last)}
    try:
        model.load_state_dict(state)
    except RuntimeError:
        raise ValueError("config changes the layers of the starting weights; fine-tune without it.") from None


def _seed(plan: Plan, epoch: int) -> None:
    torch.manual_seed(int(digest([plan.seed, epoch])[:8], 16))


@contextmanager
def _seeds_kept(device: torch.device) -> Iterator[None]:
    """Leave the caller's random generators as they were, and have cuDNN choose repeatable algorithms."""
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        torch.backends.cudnn.deterministic = before


@contextmanager
def _advice(plan: Plan) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Run the same cell or command again to resume from the last finished epoch.") from None
    except torch.OutOfMemoryError:
        raise MemoryError(
            f"{plan.device} ran out of memory for {plan.recipe.batch} clips of {plan.recipe.frames} frames. Give this "
            "run a card to itself (workers=1, or another device), or change the recipe in skelgcn.train: "
            f"batch={max(1, plan.recipe.batch // 2)}, or fewer frames. A changed recipe settles none of the claims."
        ) from None
