"""A published data set: one file a clip, whose name tells its class, subject and sides."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..clip import Clip, Poses, Skipped
from ..clips import About
from ..formats.parallel import each
from ..formats.sources import File, listing, members, reading

EXCLUDED = "on the makers' exclusion list"

Facts = tuple[int, int, dict[str, bool]]  # class number from 0, subject, and for each protocol whether it trains


@dataclass(frozen=True)
class DataSet:
    """`pattern` matches a file's name without `suffix`; `facts` takes the numbers that its groups capture.

    `facts` returns None for a clip outside the set. `url` is where `archives[0]` may be downloaded; a set that must be
    asked for has a `page` instead.
    """

    about: About
    pattern: str
    suffix: str
    facts: Callable[..., Facts | None]
    parse: Callable[[File], Poses]
    archives: Sequence[str]
    url: str = ""
    sha256: str | None = None
    page: str = ""
    ignore: str | None = None  # a folder of the archive that holds other files under the same names

    def clip(self, id: str) -> Clip | None:
        """All that the name tells of a clip, or None if it is not a name in this set."""
        match = re.fullmatch(self.pattern, id, re.IGNORECASE)
        facts = self.facts(*map(int, match.groups())) if match else None
        if facts is None or facts[0] not in range(len(self.about.classes)):
            return None
        number, subject, trains = facts
        sides = {protocol: "train" if train else "test" for protocol, train in trains.items()}
        return Clip(id, self.about.classes[number], None, subject, sides)

    def clip_of(self, file: File) -> Clip | None:
        return self.clip(self._id(file)) if self._may_be(file) else None

    def read(self, paths: Sequence[Path], excluded: Collection[str] = ()) -> Iterator[Clip | Skipped]:
        """The clips in these zips and folders, in the order of their names. A folder without clips may hold zips."""
        files: dict[str, File] = {}
        for path in paths:
            found = listing(path)
            if not any(map(self.clip_of, found)):
                found = [member for file in found if file.suffix == ".zip" for member in members(file)]
            if not any(map(self.clip_of, found)):
                raise ValueError(
                    f"There is no clip of {self.about.name} in {path}: expected the {self.suffix} files of "
                    f"{' and '.join(self.archives)}, under their own names."
                )
            for file in filter(self._may_be, found):
                first = files.setdefault(self._id(file).upper(), file)
                if first is not file and self.clip_of(file):
                    with reading(file.where):
                        if first.read() != file.read():
                            raise ValueError(f"{first.where} has the same name but other content. Remove one.")

        clips, wanted = [], []
        for file in (files[id] for id in sorted(files)):
            if (clip := self.clip_of(file)) is None:
                yield Skipped(self._id(file), f"not the name of a clip of {self.about.name}")
            elif clip.id.upper() in excluded:
                yield Skipped(clip.id, EXCLUDED)
            else:
                clips.append(clip)
                wanted.append(file)
        parsed = each(partial(_parsed, self.parse), wanted, sum(file.size for file in wanted), self.about.name)
        for clip, (array, notes) in zip(clips, parsed, strict=True):
            yield replace(clip, array=array, notes=notes)

    def _may_be(self, file: File) -> bool:
        return file.suffix == self.suffix and self.ignore not in file.name.lower().split("/")

    def _id(self, file: File) -> str:
        return file.base[: -len(self.suffix)]


def _parsed(parse: Callable[[File], Poses], file: File) -> Poses:
    with reading(file.where):
        return parse(file) if file.size else (np.empty(0), {})
