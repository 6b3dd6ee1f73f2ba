"""A user's own clips in folders that are named after the classes, or in tables that have a label column."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..clip import Item, Skipped
from ..formats.columns import SIDES
from ..formats.estimators import holds_one_frame
from ..formats.options import Options
from ..formats.sources import File, listing, reading
from . import entries, poses
from .entries import Entry


def pose_files(files: list[File]) -> list[File]:
    """Those in the classes' folders or, if there are none, the tables that lie side by side."""
    readable = [file for file in files if file.suffix in poses.SUFFIXES and not (poses.is_note(file) or file.is_layout)]
    top = _top(files)
    in_classes = [file for file in readable if file.name.count("/") > top]
    return in_classes or [file for file in readable if file.suffix in poses.TABLES]


def from_folders(source: Path, options: Options, name: str) -> Iterator[Item]:
    """A clip is a file, or a folder of single frames. The folders above it give its facts."""
    files = listing(source)
    if any(file.base.lower() == "manifest.csv" for file in files) and len(files) > 1:
        raise ValueError(f"{source} holds a manifest.csv deeper down. Pass that file's path, unpacked if in a zip.")
    folders: dict[str, list[File]] = {}
    for file in pose_files(files):
        folders.setdefault(file.name.rpartition("/")[0], []).append(file)
    used = {file.name for inside in folders.values() for file in inside}
    others = [file for file in files if file.name not in used and not file.is_layout]
    if not folders:
        unread = [poses.what_it_is(file) for file in others if file.suffix not in poses.SUFFIXES]
        cause = f"{source} has no folder for each class with the clips inside, and no manifest.csv."
        raise ValueError(" ".join([cause, *unread[:1]]))
    yield from (Skipped(file.name, "not a pose file in a class folder") for file in others)

    found = []
    for folder, inside in folders.items():
        if _are_frames(inside, options):
            found.append(Entry(folder, f"{source}/{folder}", inside))
        else:
            found += [Entry(file.name, file.where, [file]) for file in inside]
    if max(name.count("/") for name in used) > _top(files):
        _name_by_folders(found, source, options)
    yield from entries.read(found, options, name)


def _top(files: list[File]) -> int:
    """How deep the set starts: where its layout.json lies."""
    return min((file.name.count("/") for file in files if file.is_layout), default=0)


def _name_by_folders(found: list[Entry], source: Path, options: Options) -> None:
    above = [PurePosixPath(entry.id).parts[:-1] for entry in found]
    if not all(above):
        raise ValueError(f"{source} has no folder for each class with the clips inside, and no manifest.csv.")
    is_split = all(len(parts) > 1 and parts[-2].lower() in SIDES for parts in above)
    levels = (options.folders or ("split/label" if is_split else "label")).split("/")
    for entry, parts in zip(found, above, strict=True):
        if len(parts) < len(levels) or parts[: -len(levels)] != above[0][: -len(levels)]:
            raise ValueError(
                f"The folders of {found[0].id} and {entry.id} in {source} do not both fit {'/'.join(levels)!r}. Say "
                'what each level stands for, as in folders="subject/label/take", or list the clips in a manifest.csv.'
            )
        named = zip(levels, parts[-len(levels) :], strict=True)
        entry.facts = {level: part for level, part in named if level in ("label", "subject", "split")}


def _are_frames(files: list[File], options: Options) -> bool:
    """Whether these are files of one frame each. The first that holds somebody tells."""
    for file in files:
        if file.suffix in (".json", ".npy", ".txt") and file.size:
            with reading(file.where):
                if poses.maker_of(file):
                    return False
                if (is_frame := holds_one_frame(file, options)) is not None:
                    return is_frame
    return False
