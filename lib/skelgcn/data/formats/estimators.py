"""The JSON that OpenPose and Ultralytics write."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...layout import LAYOUTS
from ..clip import Poses, check_joints
from .options import Options
from .sources import File, reading
from .table import find
from .tracks import Bodies

KINECT = [LAYOUTS[name] for name in ("ntu25", "ucla20", "utd20")]


def frames_in(file: File) -> dict[float, Any]:
    """A file's frames by number: one, a list of them, one a line, or detections that each name their frame."""
    if file.suffix in (".jsonl", ".ndjson"):
        return dict(enumerate(json.loads(line) for line in file.text().splitlines() if line.strip()))
    content = file.json()
    if not isinstance(content, list):
        return {0: content}
    if not all(isinstance(item, dict) and "keypoints" in item for item in content):
        return dict(enumerate(content))
    keys = [key for item in content[:1] for key in item if "name" not in key.lower()]
    if (at := find(keys, "frame")) is None:
        return {0: content}
    frames: dict[float, list[Any]] = {}
    for item in content:
        frames.setdefault(float(item[keys[at]]), []).append(item)
    return dict(sorted(frames.items()))


def parse(files: Sequence[File], options: Options) -> Poses:
    """One clip, from one file or from a file a frame."""
    numbered: dict[int, File] = {}
    for file in sorted(files, key=_numbers):
        number = _numbers(file)[-1]
        if (first := numbered.setdefault(number, file)) is not file:
            raise ValueError(f"{first.name} and {file.name} are both frame {number}. Give each clip its own folder.")
    if list(numbered) != sorted(numbered):
        raise ValueError("the last number in its files' names is not the frame's. Rename them 0.json, 1.json, ...")
    rows = []
    clock: list[float] = []
    for number, file in numbered.items():
        with reading(file.where):
            frames = frames_in(file)
            if len(frames) > 1 and len(files) > 1:
                raise ValueError("it is a whole clip, but lies among others. Name one file.")
            for time, frame in enumerate(frames.values(), len(clock)):
                rows += [(time, *body) for body in _bodies(frame, options)]
        clock += [number] if len(files) > 1 else frames
    if not rows:
        return np.empty(0), {}
    times, poses, ids = zip(*rows, strict=True)
    bodies = Bodies.of(times, np.stack(poses)) if None in ids else Bodies.of(times, np.stack(poses), ids).join()
    return bodies.most_seen(options.persons).clip(clock)


def _numbers(file: File) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", file.base)] or [0]


def _bodies(frame: Any, options: Options) -> list[tuple[np.ndarray, Any]]:
    """(joints, coords) and a track id or None, for each person in a frame."""
    if isinstance(frame, dict) and "people" in frame:
        maker, layouts = "OpenPose", "openpose25, openpose25b or openpose18"
        flat = [person.get("pose_keypoints") or person["pose_keypoints_2d"] for person in frame["people"]]
        found = [(np.array(values, float).reshape(-1, 3), None) for values in flat]
    elif isinstance(frame, list) and all(isinstance(item, dict) and "keypoints" in item for item in frame):
        maker, layouts, found = "Ultralytics", "coco17", []
        for item in frame:
            x, y = item["keypoints"]["x"], item["keypoints"]["y"]
            found.append(
                (np.array([x, y, item["keypoints"].get("visible") or [1] * len(x)], float).T, item.get("track_id"))
            )
    else:
        raise ValueError('it is neither OpenPose JSON (with "people") nor Ultralytics JSON (lists with "keypoints").')
    if options.layout in KINECT:
        raise ValueError(f"it is {maker} output, in layout {layouts}, but the layout asked for is {options.layout}.")
    for points, _ in found:
        if len(points):
            check_joints(len(points), options.layout, "it")
    return [(options.coordinates(points[:, :2], points[:, 2]), id) for points, id in found if len(points)]
