"""NumPy files and pickles, read without running their code or trusting their headers."""

import codecs
import math
import pickle
import tokenize
from collections import OrderedDict
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from ..clip import check_size
from .sources import File


def npy_rows(file: File, whole: bool = False) -> tuple[tuple[int, ...], Iterator[np.ndarray]]:
    """The shape of a .npy file, and its rows, read one at a time. If `whole`, the array is the only row."""
    with file.open() as stream:
        shape, fortran, dtype = _header(stream)
        start = stream.tell()
    if dtype.kind not in "fiub":
        raise ValueError(f"it holds {dtype} values, not numbers. Save a rectangular array of floats.")
    if not shape or min(shape) < 0 or math.prod(shape) * dtype.itemsize > file.size - start:
        raise ValueError(f"its header claims the shape {shape}, which a file of {file.size:,} bytes cannot hold.")
    if fortran and not whole:
        raise ValueError("it is in Fortran order. Save it again after numpy.ascontiguousarray.")
    count, row = (1, shape) if whole else (shape[0], shape[1:])
    check_size((1, 1, *row), "it")

    def rows() -> Iterator[np.ndarray]:
        with file.open() as stream:
            stream.read(start)
            for _ in range(count):
                values = np.frombuffer(stream.read(math.prod(row) * dtype.itemsize), dtype)
                yield values.reshape(row, order="F" if fortran else "C")

    return shape, rows()


def npy(file: File) -> np.ndarray:
    (array,) = npy_rows(file, whole=True)[1]
    return array


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    old = np.lib.format.read_magic(stream) == (1, 0)
    try:
        return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(stream)
    except (tokenize.TokenError, SyntaxError):
        raise ValueError("its header is damaged.") from None


def unpickle(file: File) -> Any:
    """Lists, dicts, text, numbers and arrays of them. Anything else is refused before it is imported."""
    with file.open() as stream:
        try:
            return _Unpickler(stream, encoding="latin1").load()
        except (pickle.UnpicklingError, MemoryError) as error:
            raise ValueError(f"it is not a whole pickle, or does not fit in memory ({error}).") from None


class _Dtype:
    """Stands in for NumPy's, which trusts the state in a pickle and crashes on a damaged one."""

    def __init__(self, code: str, *_: Any) -> None:
        self.real = np.dtype(code)
        if self.real.kind not in "fiubUS":
            raise ValueError(f"it holds an array of {self.real}; only numbers and text are loaded.")

    def __setstate__(self, state: Any) -> None:
        self.real = self.real.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        _, shape, dtype, fortran, data = state
        array = _from_bytes(data, dtype, shape, "F" if fortran else "C")
        super().__setstate__((1, array.shape, array.dtype, False, array.tobytes()))  # type: ignore[arg-type]


def _from_bytes(data: Any, dtype: _Dtype, shape: Any = (), order: Any = "C", axes: Any = None) -> np.ndarray:
    data = data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))
    array = np.frombuffer(data, dtype.real).reshape(shape, order="C" if order == "K" else order)
    return array.transpose(axes) if axes else array


_ALLOWED = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct
    "numpy._core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy._core.multiarray.scalar": lambda dtype, data: _from_bytes(data, dtype).item(),
    "numpy._core.numeric._frombuffer": _from_bytes,
    "_codecs.encode": lambda text, _: codecs.latin_1_encode(text)[0],
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy.core.", "numpy._core.")
        if key not in _ALLOWED:
            raise ValueError(f"it asks for {module}.{name}, which could run code. Only arrays and plain values load.")
        return _ALLOWED[key]
