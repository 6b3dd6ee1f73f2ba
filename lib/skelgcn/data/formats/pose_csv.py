"""A clip as a table: wide (a row a body), long (a row a joint), or bare numbers (a row a frame)."""

import re
from collections.abc import Sequence

import numpy as np

from ...layout import Layout, plain_name
from ..clip import Poses, check_size
from .options import Options, like_confidence
from .sources import File
from .table import Table
from .tracks import Bodies

CONFIDENCE = "c conf confidence score visibility visible vis v likelihood prob probability"
CHANNELS = {"x": "x", "y": "y", "z": "z"} | dict.fromkeys(CONFIDENCE.split(), "c")
FRAME, TIME = "frame frames", "time timestamp t time_s time_ms timestamp_ms"
PERSON, JOINT = "person track tracking body player actor", "joint keypoint landmark bodypart body_part point name id"


def parse(file: File, options: Options) -> Poses:
    table = Table.read(file.text(), _is_header, "x and y columns, such as nose_x and nose_y, or frame, joint, x and y")
    if not table.lines:
        return np.empty(0), {}
    if not table.header:
        return _bare(table, options), {}
    if (clip := table.find("video clip take trial")) is not None and len(set(table.cells[:, clip])) > 1:
        raise ValueError(f"its column {table.header[clip]!r} names several clips. Save each in a file of its own.")
    columns: dict[tuple[str, str], dict[str, int]] = {}  # (person, joint) -> channel -> column
    for column, name in enumerate(table.header):
        if meaning := _meaning(name):
            person, joint, channel = meaning
            if columns.setdefault((person, joint), {}).setdefault(channel, column) != column and channel != "c":
                raise ValueError(f"the column {name!r} is there twice.")
    columns = {key: channels for key, channels in columns.items() if channels.keys() != {"c"}}
    is_long = ("", "") in columns and (len(columns) == 1 or table.find(JOINT) is not None)
    frames, poses, ids = _long(table, columns["", ""], options) if is_long else _wide(table, columns, options)
    numbers, frames = np.unique(frames, return_inverse=True)
    bodies = Bodies.of(frames, poses, ids)
    return (bodies if ids is not None and not options.persons else bodies.most_seen(options.persons)).clip(numbers)


def _wide(
    table: Table, columns: dict[tuple[str, str], dict[str, int]], options: Options
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    persons = list(dict.fromkeys(person for person, _ in columns))
    poses = []
    for person in persons:
        names = [joint for whose, joint in columns if whose == person]
        places = _places(names, options.layout, whole=True)
        joints = [columns[person, name] for name in sorted(places, key=places.__getitem__)]
        poses.append(_values(table, joints, options))
    ids = _ids(table)
    frames = _frames(table, FRAME if ids is None else f"{FRAME} {TIME}")
    if frames is None:
        if ids is not None and len(set(ids)) > 1:
            raise ValueError("it has several persons but no frame column.")
        frames = np.arange(len(table.lines))
    if len(persons) > 1:
        return np.tile(frames, len(persons)), np.concatenate(poses), np.repeat(persons, len(frames))
    return frames, poses[0], ids


def _long(table: Table, channels: dict[str, int], options: Options) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    frames, ids = _frames(table, f"{FRAME} {TIME}"), _ids(table)
    if frames is None or (column := table.find(JOINT)) is None or not table.cells[:, column].all():
        raise ValueError("with a row for each joint, every row needs a frame and a joint, in columns of those names.")
    plain = {name: plain_name(name) for name in set(table.cells[:, column])}
    names = [plain[name] for name in table.cells[:, column]]
    places = _places(list(dict.fromkeys(names)), options.layout, whole=False)
    values = _values(table, [channels], options)[:, 0]
    bodies: dict[tuple[float, str], dict[int, int]] = {}  # (frame, person) -> joint -> row
    for row, name in enumerate(names):
        body = bodies.setdefault((frames[row], "" if ids is None else ids[row]), {})
        if body.setdefault(places[name], row) != row:
            raise ValueError(f"line {table.lines[row]}: joint {name} is in this frame twice. Add a person column.")
    check_size((1, len(bodies), len(options.layout), values.shape[-1]), "it")
    poses = np.zeros((len(bodies), len(options.layout), values.shape[-1]), np.float32)
    for pose, body in zip(poses, bodies.values(), strict=True):
        pose[list(body)] = values[list(body.values())]
    return np.array([frame for frame, _ in bodies]), poses, np.array([person for _, person in bodies])


def _bare(table: Table, options: Options) -> np.ndarray:
    values, joints = table.numbers(range(table.cells.shape[1])), len(options.layout)
    if any(np.array_equal(values[0, start:], range(values.shape[1] - start)) for start in (0, 1)) and len(values) > 1:
        values = values[1:]  # pandas numbers the columns that have no name
    each, spare = divmod(values.shape[1], joints)
    if spare == 1 and (np.diff(values[:, 0]) > 0).all():
        values, spare = values[:, 1:], 0  # the frame number
    elif len(values) > 2 and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all():
        spare = 1  # a frame number, after which a column is lost
    widths = [
        width
        for width in ((options.coords, options.coords + 1) if options.coords else (2, 3, 4))
        if not spare and each and each % width == 0
        if width <= (options.coords or 3) or like_confidence(values[:, width - 1 :: width])
    ]
    if len(widths) != 1:
        problem = "can be read in several ways" if widths else "do not fit"
        raise ValueError(
            f"its {table.cells.shape[1]} columns {problem} as persons in layout {options.layout}. Without a header, a "
            "row is an optional rising frame number, then person after person. Add a header, or set coords to 2 or 3."
        )
    return options.unnamed(values.reshape(len(values), -1, joints, widths[0]).swapaxes(0, 1))


def _meaning(name: str) -> tuple[str, str, str] | None:
    """(person, joint, channel) from a column's name, such as "x0", "L0_x", "p2.LeftWrist.conf" or "X (px)"."""
    name = re.sub(r"\s*[(\[][^\W\dxyzXYZ][^\W\d]*[)\]]$", "", name)
    name = re.sub(r"(?i)^([xyzcv])(?=\d)|(?<=\d)([xyzcv])$", r" \1\2 ", name)
    words = plain_name(name).split("_")
    channel = next((word for word in reversed(words) if word in CHANNELS), None)
    if channel is None:
        return None
    words.remove(channel)
    joint = "_".join(words)
    if whose := re.fullmatch(r"((?:left_|right_)?)(?:p|person|body)_?(\d+)_(.+)", joint):
        return whose[2], whose[1] + whose[3], CHANNELS[channel]
    return "", joint, CHANNELS[channel]


def _is_header(row: list[str]) -> bool:
    return len(row) > 2 and {"x", "y"} <= {meaning[2] for name in row if (meaning := _meaning(name))}


def _places(names: Sequence[str], layout: Layout, whole: bool) -> dict[str, int]:
    """Each joint's place in the layout, by name or by number from 0 or 1.

    If `whole`, the names must cover the layout and others are ignored; if not, each must be in the layout.
    """
    known = {plain_name(joint).replace("_", ""): place for place, joint in enumerate(layout.joints)}
    places = {name: known[key] for name in names if (key := name.replace("_", "")) in known}
    if len(set(places.values())) == len(places) == len(layout if whole else names):
        return places
    numbers = {name: int(found[1]) for name in names if (found := re.fullmatch(r"\D*(\d{1,4})", name))}
    low, high = min(numbers.values(), default=0), max(numbers.values(), default=0)
    distinct = len(set(numbers.values())) == len(numbers) == len(layout if whole else names)
    if distinct and low in (0, 1) and high - low == len(layout) - 1:
        return {name: number - low for name, number in numbers.items()}
    lacking = [joint for place, joint in enumerate(layout.joints) if place not in places.values()]
    strays = [name for name in names if name not in places]
    cause = f"it lacks {lacking[0]}" if whole and lacking else f"the layout has no {(strays or names)[0]!r}"
    cause = f"they are numbered {low} to {high}" if numbers else cause
    raise ValueError(f"its {len(names)} joints are not those of layout {layout}: {cause}.")


def _values(table: Table, joints: list[dict[str, int]], options: Options) -> np.ndarray:
    """(rows, joints, coords) from each joint's columns."""
    axes = "xyz" if any("z" in joint for joint in joints) else "xy"
    if short := [joint for joint in joints if not joint.keys() >= set(axes)]:
        beside = table.header[min(short[0].values())]
        raise ValueError(f"the column {beside!r} lacks a partner: each joint needs {', '.join(axes)}.")
    values = table.numbers([joint[axis] for joint in joints for axis in axes]).reshape(-1, len(joints), len(axes))
    scored = all("c" in joint for joint in joints)
    return options.coordinates(values, table.numbers([joint["c"] for joint in joints]) if scored else None)


def _frames(table: Table, names: str) -> np.ndarray | None:
    """A number for each row's frame. Names like "img_7.jpg" give theirs; others ("0:00:01") keep the file's order."""
    if (column := table.find(names)) is None:
        return None
    if not all(cells := table.cells[:, column].tolist()):
        raise ValueError(f"line {table.lines[cells.index('')]} has no {table.header[column]}.")
    try:
        return table.numbers([column])[:, 0]
    except ValueError:
        found = [re.fullmatch(r"((?:[^:]*[^:\d])?)(\d+)(\D*)", cell) for cell in cells]
        if all(found) and len({name.group(1, 3) for name in found if name}) == 1:
            return np.array([float(name[2]) for name in found if name])
        order: dict[str, int] = {}
        return np.array([order.setdefault(cell, len(order)) for cell in cells])


def _ids(table: Table) -> np.ndarray | None:
    column = table.find(PERSON)
    return None if column is None or not table.cells[:, column].all() else table.cells[:, column].astype(str)
