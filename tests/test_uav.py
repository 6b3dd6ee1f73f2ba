import gzip
import json
from collections import Counter

import numpy as np
import pytest

from archives import pixels, skeleton_text, uav_name, uav_text, write_zip
from skelgcn import load
from skelgcn.data.catalogue import DATASETS
from skelgcn.data.own.poses import read_poses

A, B = (pixels(frames=305, seed=n, x=2 * n).astype(np.float32) for n in (0, 1))


@pytest.mark.parametrize("folders", [("Skeleton", "Skeleton"), ("train", "test")])
def test_flat_or_split_folders(tmp_path, folders):
    files = {
        f"{folders[0]}/{uav_name(2, 0)}.txt": uav_text(A),
        f"{folders[1]}/{uav_name(3, 154, 12)}.txt": uav_text(B[:9]),
        f"{folders[1]}/{uav_name(3, 5)}.txt": "0\n",
    }
    clips = load("uav-human", write_zip(tmp_path / "a.zip", files))
    assert [side.labels for side in clips.split("csv1")] == [["drink"], ["close an umbrella"]]
    assert [side.subjects for side in clips.split("csv2")] == [[3], [2]]
    assert list(clips.skipped) == [uav_name(3, 5)]
    np.testing.assert_array_equal(clips[0], A[None])


def test_two_persons_without_ids_keep_their_places(tmp_path):
    frames = [[(0, A[t]), (0, B[t])][:: (-1) ** t] for t in range(30)]
    (tmp_path / "clip.txt").write_text(skeleton_text(frames, rest=""))
    np.testing.assert_array_equal(read_poses(tmp_path / "clip.txt", "coco17"), [A[:30], B[:30]])
    with pytest.raises(ValueError, match=r"coco17.*asked for is ntu25"):
        read_poses(tmp_path / "clip.txt", "ntu25")


def test_split_counts_of_the_real_names(real_data):
    dataset = DATASETS["uav-human"]
    with gzip.open(real_data("uav-human-names.txt.gz"), "rt") as file:
        clips = [dataset.clip(name) for name in file.read().split()]
    stated = json.loads(real_data("uav-human-classes-and-splits.json").read_text())
    for protocol, counts in [("csv1", (16_724, 6_307)), ("csv2", (16_432, 6_599))]:
        sides = Counter(clip.sides[protocol] for clip in clips)
        assert (sides["train"], sides["test"]) == counts == dataset.about.expected[protocol]
        training = {clip.subject for clip in clips if clip.sides[protocol] == "train"}
        assert training <= set(stated[f"CSv{protocol[-1]}_train"])
    assert len({clip.label for clip in clips}) == 155
