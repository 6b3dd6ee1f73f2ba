"""`load`: from a name or a path to prepared clips."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..files import digest, home
from . import shelf
from .clip import Item
from .clips import About, Clips
from .formats.contents import content
from .formats.options import Options
from .formats.sources import File, existing, listing, looked_for, members, single, stamp
from .own import held
from .own.folders import from_folders, pose_files
from .own.manifest import Manifest
from .own.poses import SUFFIXES, TABLES, what_it_is
from .report import report
from .sets import irds, ntu
from .sets.dataset import DataSet
from .sets.download import download
from .sets.penn import PENN_ACTION
from .sets.uav import UAV_HUMAN
from .sets.ucla import NW_UCLA
from .sets.utd import UTD_MHAD
from .shelf import REVISIONS, Origin, Read
from .store import open_store

Source = str | Path | Sequence[str | Path] | None

# None stands for a set that is built in.
DATASETS: dict[str, DataSet | None] = {"irds-sample": None, "mannequin": None} | {
    dataset.about.name: dataset
    for dataset in (ntu.NTU60, ntu.NTU120, UAV_HUMAN, UTD_MHAD, NW_UCLA, irds.IRDS, PENN_ACTION)
}


@dataclass(frozen=True)
class _Request:
    """A store that is asked for: all that decides it, and how to make it."""

    name: str
    reader: str  # one of REVISIONS
    sources: list[Path]
    content: Callable[[], str]  # a hash of what the sources hold
    read: Read
    options: Any = None
    released_key: Callable[[], Any] | None = None  # that by which 0.1.0 named the same store

    def origin(self) -> Origin:
        sources = list(map(str, self.sources))
        return Origin(self.name, self.reader, REVISIONS[self.reader], self.content(), digest(self.options), sources)

    def stored(self, origin: Origin) -> Path | None:
        folder = shelf.find(origin)
        return shelf.find_released(origin, self.released_key) if not folder and self.released_key else folder

    def open(self, quiet: bool) -> Clips:
        origin = self.origin()

        def unchanged(clips: Iterable[Item]) -> Iterator[Item]:
            yield from clips
            if self.content() != origin.content:
                raise ValueError(f"{self.sources[0]} changed while it was being read. Load it again.")

        def read() -> tuple[About, Iterable[Item]]:
            about, clips = self.read()
            return about, unchanged(clips)

        folder = self.stored(origin)
        clips = shelf.use(origin, folder, read)
        if not folder and not quiet:
            print(report(clips))
        return clips


def load(
    name: str | Path | Sequence[str | Path], source: Source = None, *, quiet: bool = False, **options: Any
) -> Clips:
    """The clips of a data set in `DATASETS`, or of one's own files; prepared once, then opened from their store.

    `source` is a zip, a folder, a file that another tool prepared, or a list of them. Without one, the archive is
    looked for in `SKELGCN_HOME` and downloaded if its makers allow that. A path in place of a name is a manifest, a
    labelled table, a folder of classes or a prepared file; it needs `layout=` or a layout.json.
    For the other options, see `Options`. Preparing prints a report, unless `quiet`.
    """
    paths = [existing(path) for path in ([source] if isinstance(source, str | Path) else source or []) if path]
    if not isinstance(name, str) or name.lower() not in DATASETS:
        if not name or (isinstance(name, str | Path) and not Path(name).expanduser().exists()):
            raise ValueError(
                f"{str(name)!r} is neither a data set nor a path: there is no {looked_for(str(name))}. "
                f"The data sets are {', '.join(DATASETS)}."
            )
        if paths:
            raise ValueError(f"Give the name of a data set and its source, or a path alone; got {name} and {source}.")
        if isinstance(name, str | Path):
            return _own(existing(name), options, quiet)
        if not all(map(held.files_of, paths := list(map(existing, name)))):
            raise ValueError("A list must be of files that another tool prepared. Join other clips in a manifest.")
        return _held(paths, options, None, quiet)
    if (dataset := DATASETS[name.lower()]) is None:
        if paths or options:
            raise ValueError(f"{name} is built in: it takes no source and no options. Name the set that you have.")
        return _built_in(name.lower())
    if paths and all(map(held.files_of, paths)):
        clips = _held(paths, options, dataset, quiet)
    elif options:
        raise ValueError(f"The makers' files of {name} take no options; got {', '.join(options)}.")
    else:
        clips = _published(dataset, paths, quiet)
    return _with(clips, fps=dataset.about.fps)  # which a store of 0.1.0 does not state


def source_in(name: str, folder: Path | None) -> Source:
    """The set's `source` in a folder of archives: `<name>.zip`, a folder `<name>`, or the makers' files."""
    if folder is None or (dataset := DATASETS[name]) is None:
        return None
    named = [path for path in (folder / f"{name}.zip", folder / name) if path.exists()]
    if found := named[:1] or _archives(dataset, folder):
        return found
    files = " and ".join(dataset.archives)
    raise FileNotFoundError(f"{folder} holds neither {name}.zip, a folder {name}, nor that set's {files}.")


def _built_in(name: str) -> Clips:
    from .sets import irds_sample, mannequin

    read = mannequin.read if name == "mannequin" else irds_sample.read
    return _Request(name, name, [], lambda: "built in", read).open(quiet=True)


def _published(dataset: DataSet, given: list[Path], quiet: bool) -> Clips:
    name = dataset.about.name
    paths = [path for source in given for path in _archives(dataset, source) or [source]]
    if not (paths := paths or _archives(dataset, home() / name) or _archives(dataset, home())):
        if (prepared := _without_source(name)) is not None:
            return prepared
        paths = [_fetch(dataset)]

    def request(excluded: list[str] | None) -> _Request:
        return _Request(
            name,
            name,
            paths,
            content=lambda: digest([content(name, paths, partial(dataset.contents, paths)), excluded]),
            read=lambda: (dataset.about, dataset.read(paths, set(excluded or ()))),
            released_key=lambda: [[stamp(path) for path in paths], excluded],
        )

    excluded = None
    if dataset.parse is ntu.parse and (excluded := ntu.exclusions(dataset, paths)) is None:
        without = request(None)
        try:
            if without.stored(without.origin()):  # asking again would slow every opening
                raise FileNotFoundError(f"Get it from {ntu.EXCLUSIONS_URL} and save it beside the source.")
            download(ntu.EXCLUSIONS_URL, home() / ntu.EXCLUSIONS, ntu.EXCLUSIONS_SHA256)
            excluded = ntu.exclusions(dataset, paths)
        except FileNotFoundError as error:
            print(f"Without the makers' exclusion list the splits of {name} are not official. {error}", file=sys.stderr)
    return request(excluded).open(quiet)


def _without_source(name: str) -> Clips | None:
    """The set's store, if it is plain which one is meant."""
    stores = {folder: origin for folder, origin in shelf.origins().items() if origin.name == name}
    current = [folder for folder, origin in stores.items() if origin.is_current]
    found = [open_store(folder) for folder in current or stores]
    if len({clips.fingerprint for clips in found}) != 1:
        return None
    if name != "irds" or current:
        return found[0]
    print("The store of irds from skelgcn 0.1.0 names the wrong sides; making a corrected copy.", file=sys.stderr)
    origin = Origin(name, name, REVISIONS[name], found[0].fingerprint)
    return shelf.use(origin, None, partial(irds.corrected, found[0]))


def _archives(dataset: DataSet, folder: Path) -> list[Path]:
    """The set's archives, if the folder holds them all under the makers' names."""
    paths = [folder / archive for archive in dataset.archives]
    if not all(path.is_file() for path in paths):
        return []
    # Two sets call their archive Skeleton.zip.
    shared = dataset.archives == UTD_MHAD.archives
    return [] if shared and not any(map(dataset.clip_of, listing(paths[0]))) else paths


def _fetch(dataset: DataSet) -> Path:
    name, first = dataset.about.name, dataset.archives[0]
    folder = home() / name if (home() / first).exists() and len(dataset.archives) == 1 else home()
    if not dataset.url:
        raise FileNotFoundError(
            f"{name} must be requested from its makers at {dataset.page}. Get {' and '.join(dataset.archives)} and put "
            f"{'them' if len(dataset.archives) > 1 else 'it'} in {folder}, or pass the path as `source`."
        )
    return download(dataset.url, folder / first, dataset.sha256)


def _held(paths: list[Path], given: dict[str, Any], dataset: DataSet | None, quiet: bool) -> Clips:
    files = list(dict.fromkeys(file for path in paths for file in held.files_of(path)))
    labels = [held.label_file(file) for file in files if file.suffix == ".npy" and held.label_file(file).exists()]
    options = Options.near(files[0].parent, given, layout=dataset and dataset.about.layout)
    name = dataset.about.name if dataset else paths[0].stem

    def deciding() -> Iterator[tuple[str, File]]:
        for number, path in enumerate(files + labels):  # their order and names decide the clips' order and sides
            inside = members(single(path)) if path.suffix.lower() == ".npz" else [single(path)]
            yield from ((f"{number}/{path.name}/{file.name}", file) for file in inside)

    request = _Request(
        name if dataset else f"own-{name}",
        "own",
        files + labels,
        content=partial(content, "held", files + labels, deciding),
        read=partial(held.read, files, options, name, dataset),
        options=[asdict(options), dataset and name],
    )
    return request.open(quiet) if dataset else _with(request.open(quiet), name=name)


def _own(path: Path, given: dict[str, Any], quiet: bool) -> Clips:
    if (path / "frames.f32").exists():
        return open_store(path)
    if held.files_of(path):
        return _held([path], given, None, quiet)
    if path.is_file() and path.suffix.lower() not in (".zip", *TABLES):
        advice = "List it in a manifest, or put it in a folder for its class."
        known = path.suffix.lower() in SUFFIXES
        raise ValueError(f"{path} is not a set of clips. {advice if known else what_it_is(single(path))}")
    options = Options.near(path, given)
    manifest = Manifest.at(path, options)
    name = manifest.path.parent.name if manifest and manifest.path.stem.lower() == "manifest" else path.stem

    def own_content() -> str:
        if not manifest:
            return content("folders", [path], lambda: ((file.name, file) for file in pose_files(listing(path))))
        clips = list(dict.fromkeys(clip for clip, _ in manifest.rows))  # a recording once, for all its spans
        listed = content("manifest", [manifest.path, *clips], partial(_listed, clips))
        return digest([listed, [facts for _, facts in manifest.rows], manifest.notes])

    def read() -> tuple[About, Iterable[Item]]:
        return About(name, options.layout), manifest.read(name) if manifest else from_folders(path, options, name)

    request = _Request(f"own-{name}", "own", [manifest.path if manifest else path], own_content, read, asdict(options))
    return _with(request.open(quiet), name=name)  # the folder may have had another name


def _listed(clips: list[Path]) -> Iterator[tuple[str, File]]:
    for number, path in enumerate(clips):
        files = [file for file in listing(path) if file.suffix in SUFFIXES] if path.is_dir() else [single(path)]
        yield from ((f"{number}/{file.name}", file) for file in files)


def _with(clips: Clips, **facts: Any) -> Clips:
    return replace(clips, about=replace(clips.about, **facts))
