"""One ONNX file, from raw clips to scores. Importing this module needs the `deploy` extra."""

import json
import logging
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..data.clips import Clips
from ..data.sampling import Sampling
from ..files import write_atomically
from ..models.network import Network

try:
    import onnx
    import onnxruntime
    import onnxscript.optimizer
    from onnxruntime import quantization
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"ONNX export needs {error.name}, from skelgcn's `deploy` extra: pip install onnx onnxscript onnxruntime"
    ) from None


class FromRawClips(nn.Module):
    """`tidy`, test sampling, the model and softmax, for a batch padded with zeros. An empty clip scores all zeros."""

    def __init__(self, model: Network, sampling: Sampling) -> None:
        super().__init__()
        self.model, self.sampling = model, sampling

    def forward(self, clips: Tensor) -> Tensor:
        batch, persons, frames, joints, coords = clips.shape
        x = torch.where(clips.abs().sum(-1, keepdim=True) < torch.inf, clips, 0).flatten(3)
        alike = (x[:, :, None] - x[:, None]).abs().amax((3, 4)) == 0
        original = alike.int().cumsum(2).diagonal(dim1=1, dim2=2) == 1  # (batch, persons): alike nobody before
        count = (x.abs().amax(3).amax(1) > 0).long().cumsum(1)  # (batch, frames): real frames so far
        wanted = self.sampling.middles(count[:, -1])
        at = (count[:, None] <= wanted[:, :, None]).sum(2).clamp(max=frames - 1)
        at = at[:, None] + frames * torch.arange(batch * persons).view(batch, persons, 1)
        x = F.embedding(at, x.flatten(0, 2)) * (original[:, :, None] & (wanted >= 0)[:, None])[..., None]
        with FlatProducts():
            return self.model(x.unflatten(3, (joints, coords))).softmax(1) * (count[:, -1:] > 0)


class FlatProducts(torch.overrides.TorchFunctionMode):
    """Give linear layers matrices. Each is then one Gemm with its bias; a bias added apart costs a fifth more."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not F.linear:
            return function(*args, **kwargs or {})
        x, *weights = args
        return F.linear(x.flatten(0, -2), *weights).unflatten(0, x.shape[:-1])


def export(
    model: Network, sampling: Sampling, about: dict[str, Any], path: Path, calibration: Iterable[np.ndarray] | None
) -> None:
    """Write a folded model with `about` as metadata; in INT8 if there are clips for `calibration`."""
    example = torch.ones(2, 3, 5, len(model.layout), about["coords"])
    axes = {axis: torch.export.Dim(name) for axis, name in enumerate(("batch", "persons", "frames"))}
    with _quiet():
        program = torch.onnx.export(
            FromRawClips(deepcopy(model).cpu(), sampling).eval(), (example,),
            dynamic_shapes=[axes], output_names=["scores"], opset_version=18, optimize=False, verbose=False,
        )  # fmt: skip
        assert program
        onnxscript.optimizer.optimize(program.model, input_size_limit=2**20)  # weights made of others become constants
        proto = program.model_proto
        if calibration is not None:
            proto = _quantised(proto, calibration)
    graph: Any = proto.graph
    del graph.value_info[:]
    for part in (proto, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # the exporter's stack traces, with the paths of this computer
    about = about | {"precision": "fp32" if calibration is None else "int8"}
    onnx.helper.set_model_props(proto, {name: json.dumps(value) for name, value in about.items()})
    write_atomically(path, proto.SerializeToString())


def _quantised(proto: Any, calibration: Iterable[np.ndarray]) -> Any:
    weights = {tensor.name: tensor.dims for tensor in proto.graph.initializer}
    products = [node for node in proto.graph.node if node.op_type in ("Gemm", "Conv") and node.input[1] in weights]

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"clips": clip[None]} for clip in calibration)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(proto, path)
        quantization.quantize_static(
            path, path, Reader(), per_channel=True, activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=[node.name for node in products if weights[node.input[1]][1] >= 32],
            extra_options={"OpTypesToExcludeOutputQuantization": ["Gemm"]},
        )  # fmt: skip
        return onnx.load(path)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser warn of their own insides, which a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def session(path: Path) -> onnxruntime.InferenceSession:
    """The file in ONNX Runtime, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def measure(path: Path, clips: Clips) -> dict[str, float]:
    """The file's size, its median time for one of these raw clips on one thread, and its accuracy on them."""
    runtime, seconds, correct = session(path), [], []
    classes = json.loads(runtime.get_modelmeta().custom_metadata_map["classes"])
    for clip, label in zip(clips, clips.labels, strict=True):
        began = time.perf_counter()
        (scores,) = runtime.run(None, {"clips": clip[None]})
        seconds.append(time.perf_counter() - began)
        correct.append(classes[scores.argmax()] == label)
    size, latency = path.stat().st_size / 1e6, 1e3 * float(np.median(seconds))
    return {"megabytes": size, "milliseconds": latency, "accuracy": float(np.mean(correct))}
