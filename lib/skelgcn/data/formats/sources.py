"""The files of a source, alike whether it is a zip, a folder or one file."""

import errno
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...files import home

MAX_FILE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class File:
    """`name` is the path inside the source, with slashes; `where` is the whole path, for messages."""

    name: str
    where: str
    size: int
    open: Callable[[], IO[bytes]]
    crc: int | None = None  # as a zip's directory states it

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return "." + self.base.rpartition(".")[2].lower()

    @property
    def is_layout(self) -> bool:
        return self.base.lower() == "layout.json"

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
    except json.JSONDecodeError as error:
        raise ValueError(f"Cannot read {where}: it is not valid JSON ({error}).") from None
    except KeyError as error:
        raise ValueError(f"Cannot read {where}: it has no entry {error}.") from None
    except (ValueError, TypeError, IndexError, AttributeError, OverflowError, RuntimeError) as error:
        if str(error).startswith("Cannot read"):
            raise
        raise ValueError(f"Cannot read {where}: {error}") from error
    except Exception as error:
        if not _is_damage(error):
            raise
        raise ValueError(f"Cannot read {where}: it is damaged or cut off ({error}). Get it again.") from None


def _is_damage(error: Exception) -> bool:
    if isinstance(error, OSError):  # a zip's bad offset gives EINVAL, and bzip2 a bare OSError
        return error.errno == errno.EINVAL or (type(error) is OSError and error.errno is None)
    by_name = type(error).__name__ in ("IsalError", "LZMAError")  # not every Python is built with lzma
    return by_name or isinstance(error, zipfile.BadZipFile | zlib.error | EOFError)


def existing(path: str | Path) -> Path:
    found = Path(path).expanduser().resolve()
    if not found.exists():
        raise FileNotFoundError(f"There is no file or folder {looked_for(path)}.")
    return found


def looked_for(path: str | Path) -> str:
    """The whole path, for a message. A notebook's working folder is often not the one that its user has in mind."""
    path = Path(path).expanduser()
    return str(path) if path.is_absolute() else f"{path.resolve()} (a relative path starts in {Path.cwd()})"


def single(path: Path) -> File:
    return File(path.name, str(path), path.stat().st_size, partial(_open, path))


def listing(path: Path) -> list[File]:
    """The files at any depth, in the order of their names, without hidden ones."""
    if path.is_dir():
        return _tidied(File(name, at, stat.st_size, partial(_open, at)) for name, at, stat in walk(str(path)))
    return members(single(path)) if path.suffix.lower() == ".zip" else [single(path)]


def members(file: File) -> list[File]:
    """The files in a zip. They keep it open, and it closes with the last of them."""
    with reading(file.where):
        try:
            archive = _Zip(file.where if Path(file.where).is_file() else io.BytesIO(file.read()))
        except UnicodeDecodeError as error:
            raise ValueError(f"the name {error.object!r} in it is not UTF-8. Unpack it, and pass the folder.") from None
    files = []
    for info in archive.infolist():
        name = info.filename.replace("\\", "/").removeprefix("./")
        files.append(File(name, f"{file.where}/{name}", info.file_size, partial(archive.open, info), info.CRC))
    return _tidied(files)


def stamp(path: Path) -> list[Any]:
    """The path, and the sizes and dates of its files: that by which release 0.1.0 named a store."""
    found = walk(str(path)) if path.is_dir() else [("", "", path.stat())]
    return [str(path), sorted((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, _, stat in found)]


class _Zip(zipfile.ZipFile):
    def __init__(self, file: Any) -> None:
        super().__init__(file, metadata_encoding="utf-8")  # macOS and Linux write such names without saying so

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process opens the archive for itself."""
        return _Zip, (self.filename or self.fp,)


def _open(path: str | Path) -> IO[bytes]:
    return Path(path).open("rb")


def _tidied(files: Iterable[File]) -> list[File]:
    clutter = re.compile(r"(^|/)(\.|~\$|__MACOSX/|Thumbs\.db$|desktop\.ini$|$)")
    return sorted((file for file in files if not clutter.search(file.name)), key=lambda file: file.name)


def walk(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[tuple[str, str, os.stat_result]]:
    """Follows links, but not round in a circle, and keeps out of the library's own stores and runs."""
    real = os.path.realpath(folder)
    if real in above or Path(real) in (home() / "stores", home() / "runs"):
        return
    for entry in list(os.scandir(folder)):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from walk(entry.path, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_file() or entry.is_symlink():  # a link to nothing fails when it is read
            yield prefix + entry.name, entry.path, entry.stat(follow_symlinks=entry.is_file())
