"""The clips that a run trains on, is validated on and is tested on."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.clips import Clips


@dataclass(frozen=True)
class Sides:
    train: Clips
    val: Clips | None
    test: Clips
    data: dict[str, Any]
    """What a caption says of them."""

    @property
    def most_persons(self) -> int:
        return max(int(clips.persons.max()) for clips in (self.train, self.val, self.test) if clips)


def sides(clips: Clips, protocol: str | None, test: Clips | None, val: Clips | None, continuous: bool) -> Sides:
    """Split `clips` by the protocol, unless there are `test` clips. Validation clips are never trained on."""
    if not isinstance(clips, Clips) or not all(isinstance(other, Clips | None) for other in (test, val)):
        raise TypeError("Training needs Clips: make them with skelgcn.load or Clips.from_arrays.")
    train = clips
    if test is not None:
        if protocol:
            raise ValueError("Give a protocol or test clips, not both.")
        protocol = _protocol_of(train, test)
    elif protocol == "all":
        test = clips[:0]
    else:
        protocol = protocol or clips.protocols[0]
        train, test = clips.split(protocol)
        val = clips.validation(protocol) if val is None else val
        if not len(test) and val is None:
            why = ", which needs a second recording of some class" if protocol == "random" else ""
            raise ValueError(f"These clips have no test side under {protocol}{why}. Give test=, or protocol='all'.")
    if val is not None:
        _check_apart(val, test)
        _check_alike(train, val, "validation")
        train = train[~train.copies_in(val)]
    _check_alike(train, test, "test")
    if continuous:
        for other in filter(None, (val, test)):
            _check_listed(train, other)
    if len(set(train.targets.tolist())) < (1 if continuous else 2):  # the stretches between spans are a class too
        raise ValueError(f"Training needs clips of two classes or more; the training side has {train.labels[:1]}.")
    if unseen := set(test.labels) - set(train.labels):
        message = f"No training clip has the label {unseen.pop()!r}, so its test clips will be missed."
        warnings.warn(message, stacklevel=4)
    official = clips.is_official(protocol, (train, test))
    data = {
        "name": clips.name,
        "protocol": protocol,
        "synthetic": clips.about.synthetic,
        "unofficial": bool(clips.about.expected) and not official,
        "official": official,
        "train_clips": len(train),
        "classes": clips.classes,
    }
    return Sides(train, val, test, data)


def targets_in(classes: list[Any], clips: Clips) -> list[int]:
    """For each clip, its label's place in `classes`, which may be those of another set."""
    places = {label: place for place, label in enumerate(classes)}
    return [places[label] for label in clips.labels]


def _protocol_of(train: Clips, test: Clips) -> str:
    if test.data is train.data:
        for name in train.sides:
            if set(train.sides[name]) == {"train"} and set(test.sides[name]) == {"test"}:
                return name
    return "given split"


def _check_alike(train: Clips, other: Clips, role: str) -> None:
    if (other.layout, other.coords) != (train.layout, train.coords):
        raise ValueError(
            f"Training clips are {train.coords}D {train.layout}, {role} clips {other.coords}D {other.layout}."
        )
    if unknown := set(other.labels) - set(train.classes):
        raise ValueError(
            f"The {role} clips have the label {unknown.pop()!r}, which is not a class of the training clips."
        )


def _check_apart(val: Clips, test: Clips) -> None:
    """A few copies under other ids are a set's own fault, as in NW-UCLA, and are reported as leaks."""
    if not len(val):
        raise ValueError("There are no validation clips. Take some with `rest, held = training_clips.hold_out()`.")
    copies = val.copies_in(test)
    if np.mean(copies) > 0.5 or set(val[copies].ids) & set(test.ids):
        raise ValueError(
            f"Validation clip {val[copies].ids[0]!r} is also a test clip, and those are read only after training. "
            "Take validation clips from the training side: `rest, held = training_clips.hold_out()`."
        )


def _check_listed(train: Clips, other: Clips) -> None:
    """Training leaves out a recording's other spans only if it knows of them. Else it learns them as "no action"."""
    places = [train.uncut[id] for id in set(train.index["recording"])]
    listed = {place["digest"]: {(start, end) for start, end, _ in place["spans"]} for place in places}
    for number, recording in enumerate(other.index.get("recording", ())):
        spans = listed.get(other.uncut[recording]["digest"])
        if spans is not None and tuple(other.index["span"][number].tolist()) not in spans:
            raise ValueError(
                f"The span {other.ids[number]!r} lies in a training recording whose table does not list it, so it "
                'would be trained on as "no action". List all spans in one table, with a split column.'
            )
