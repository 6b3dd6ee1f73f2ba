"""The files of a source, alike whether it is a zip, a folder or one file."""

import json
import os
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from tqdm import tqdm

from ..files import home

MAX_FILE_BYTES = 256 * 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class File:
    """`name` is the path inside the source, with slashes; `where` is the whole path, for messages."""

    name: str
    where: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return "." + self.base.rpartition(".")[2].lower()

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise ValueError(f"it holds {self.size:,} bytes; the limit for one clip's file is {MAX_FILE_BYTES:,}.")
        with self.open() as file:
            return file.read(self.size + 1)

    def text(self) -> str:
        data = self.read()
        return data.decode(json.detect_encoding(data))

    def json(self) -> Any:
        return json.loads(self.read())


@contextmanager
def reading(where: str | Path) -> Iterator[None]:
    """Turn whatever a bad file makes a parser raise into a `ValueError` that names the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ValueError(f"Cannot read {where}: byte {error.start} is not UTF-8 text. Save it as UTF-8.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"Cannot read {where}: it is damaged or cut off ({error}). Get it again.") from None
    except KeyError as error:
        raise ValueError(f"Cannot read {where}: it has no entry {error}.") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RuntimeError) as error:
        if str(error).startswith("Cannot read"):
            raise
        raise ValueError(f"Cannot read {where}: {error}") from error


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser().resolve()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    return path


def single(path: Path) -> File:
    return File(path.name, str(path), path.stat().st_size, partial(path.open, "rb"))


def listing(path: Path) -> list[File]:
    """The files at any depth, in the order of their names, without hidden ones."""
    if path.is_dir():
        found = [File(name, at, stat.st_size, partial(open, at, "rb")) for name, at, stat in _walk(str(path))]
    elif path.suffix.lower() == ".zip":
        with reading(path):
            archive = zipfile.ZipFile(path)
        members = ((info.filename.replace("\\", "/").removeprefix("./"), info) for info in archive.infolist())
        found = [File(name, f"{path}/{name}", info.file_size, partial(archive.open, info)) for name, info in members]
    else:
        return [single(path)]
    return sorted((file for file in found if not _CLUTTER.search(file.name)), key=lambda file: file.name)


def stamp(path: Path) -> list[Any]:
    """A value that changes whenever the file, or any file in the folder, does."""
    found = _walk(str(path)) if path.is_dir() else [("", "", path.stat())]
    return [str(path), sorted((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, _, stat in found)]


def each(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    """`work` on each item, in order, with a progress bar. Threads let one file inflate while another is parsed."""
    ahead: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(3) as pool:
        for item in progress(items, title):
            ahead.append(pool.submit(work, item))
            if len(ahead) > 16:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def progress(items: Any, title: str) -> Any:
    return tqdm(items, desc=f"Preparing {title}", unit=" clips", delay=3, mininterval=2)


_CLUTTER = re.compile(r"(^|/)(\.|__MACOSX/|$)")


def _walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[tuple[str, str, os.stat_result]]:
    """Follows links, but not round in a circle, and keeps out of the library's own stores and runs."""
    real = os.path.realpath(folder)
    if real in above or Path(real) in (home() / "stores", home() / "runs"):
        return
    for entry in list(os.scandir(folder)):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
        else:
            yield prefix + entry.name, entry.path, entry.stat()
