"""What a user may say about poses whose files do not say it themselves."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...layout import LAYOUTS, Layout
from .sources import listing, reading, single

LAYOUT_FILES = [f"{stem}.{suffix}" for stem in ("layout", "Layout", "LAYOUT") for suffix in ("json", "JSON")]
IMAGE_LAYOUTS = [layout for name, layout in LAYOUTS.items() if name.startswith(("coco", "openpose"))]


@dataclass(frozen=True)
class Options:
    layout: Layout
    coords: int | None = None  # 2 or 3, where a file leaves open whether a third number is depth or confidence
    min_confidence: float = 0.3  # a joint below it is missing
    image_size: tuple[float, float] | None = None  # (width, height), if x and y are given as shares of them
    persons: int | None = None  # keep at most so many, the most fully seen
    folders: str | None = None  # what the folders above a clip stand for, such as "subject/label"
    protocol: str | None = None  # whose split a CTR-GCN file holds, if its name does not tell

    def __post_init__(self) -> None:
        size = np.asarray((1, 1) if self.image_size is None else self.image_size)
        for name, (right, wanted) in {
            "coords": (self.coords in (None, 2, 3) and not isinstance(self.coords, float), "2 or 3"),
            "min_confidence": (
                isinstance(self.min_confidence, int | float) and 0 <= self.min_confidence <= 1,
                "0 to 1",
            ),
            "image_size": (size.shape == (2,) and size.dtype.kind in "if" and size.min() > 0, "(width, height)"),
            "persons": (self.persons is None or (isinstance(self.persons, int) and self.persons > 0), "1 or more"),
            "folders": ("label" in str(self.folders or "label").split("/"), 'like "subject/label", with a "label"'),
        }.items():
            if not right:
                raise ValueError(f"{name} must be {wanted}; got {getattr(self, name)!r}.")

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        """From keywords or the content of a layout.json, in which a layout's own fields may stand at the top."""
        given, known = dict(given), [field.name for field in fields(cls)]
        own = {field.name: given.pop(field.name) for field in fields(Layout) if field.name in given}
        if strays := sorted(given.keys() - known):
            raise ValueError(f"Unknown option {strays[0]!r}. Choose from {', '.join(known)}.")
        layout = given.pop("layout", None) or own
        if isinstance(layout, dict):
            if not {"joints", "parents"} <= layout.keys():
                raise ValueError(
                    "State the layout of the joints; it is never guessed from a shape. Pass layout=..., or put a "
                    'layout.json beside the data, such as {"layout": "coco17"} or {"joints": [...], "parents": [...]}. '
                    f"Built in: {', '.join(LAYOUTS)}."
                )
            layout = Layout(**layout)
        changes = {key: own[key] for key in ("up", "centre") if key in own and "joints" not in own}
        return cls(replace(Layout.of(layout), **changes), **given)

    @classmethod
    def near(cls, path: Path, given: dict[str, Any], above: int = 0, **defaults: Any) -> "Options":
        """`given` wins over the nearest layout.json: in the folder or zip, beside the file, or some levels `above`."""
        folder = path if path.is_dir() else path.parent
        files = listing(path) if path.suffix.lower() == ".zip" else []
        beside = (one / name for one in [folder, *folder.parents[:above]] for name in LAYOUT_FILES)
        files += [single(file) for file in beside if file.is_file()]
        given = {key: value for key, value in given.items() if value is not None}
        for file in (file for file in files if file.is_layout):
            with reading(file.where):
                stated = file.json()
                stated = stated if isinstance(stated, dict) else {"layout": stated}
                if not above or cls._concerns(stated, given.get("layout")):
                    return cls.of(({} if "joints" in stated else defaults) | stated | given)
        return cls.of(defaults | given)

    @classmethod
    def _concerns(cls, stated: dict[str, Any], layout: Layout | str | None) -> bool:
        """A file that was only come across may be another program's, or be about clips in another layout."""
        if layout and stated.keys() & {"layout", "joints"}:
            return cls.of(stated).layout.joints == Layout.of(layout).joints
        return bool(stated.keys() & {"joints", *(field.name for field in fields(cls))})

    def coordinates(self, values: np.ndarray, confidence: np.ndarray | None = None) -> np.ndarray:
        """(..., coords) with zeros for the joints whose confidence is low."""
        values = np.array(values[..., : self.coords], dtype=np.float32)
        if confidence is not None:
            values[confidence < self.min_confidence] = 0
        if self.image_size is not None:
            if _like_pixels(values[..., :2]):
                raise ValueError("its x and y are already pixels. Leave out image_size, which is for shares of it.")
            values *= np.array([*self.image_size, self.image_size[0]], np.float32)[: values.shape[-1]]
        return values

    def unnamed(self, values: np.ndarray) -> np.ndarray:
        """`coordinates` for (..., channels) whose channels have no names: x, y, perhaps z, perhaps a confidence."""
        channels = values.shape[-1] if values.ndim else 0
        if channels not in (3, 4) or (channels == 3 and self.coords == 3):
            return self.coordinates(values) if channels == 2 or self.coords == channels else values
        rest, last = values[..., :-1], values[..., -1]
        if channels == 4 and not like_confidence(last):
            raise ValueError("a joint has four numbers, but the fourth is not a confidence from 0 to 1.")
        flat = self.coords == 2 or self.layout in IMAGE_LAYOUTS
        unsure = last.any() and like_confidence(last, 10) and _like_pixels(rest)  # COCO's flags and raw scores pass 1
        if channels == 4 or (flat and like_confidence(last)) or (unsure and self.coords == 2):
            return self.coordinates(rest, last if last.any() else None)
        if unsure:
            raise ValueError("a joint's third number may be a confidence or a depth. Say which with coords=2 or 3.")
        return self.coordinates(values)


def like_confidence(values: np.ndarray, most: float = 1.25) -> bool:
    """Heat-map scores may pass 1 by a little."""
    return not ((values < 0) | (values > most)).any()


def _like_pixels(values: np.ndarray) -> bool:
    return bool((np.abs(values) > 50).any())
