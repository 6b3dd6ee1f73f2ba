"""Labelled tables, spans and windows, and the splits that keep a recording on one side."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import skelgcn as sg
from archives import pixels
from skelgcn.data.report import report
from test_own import COCO, write
from test_poses import equal, wide


def manifest(folder, **columns):
    write(folder, *(f"{number}.npy" for number in range(8)))
    (folder / "layout.json").write_text(COCO)
    table = pd.DataFrame({"label": ["a", "b"] * 4, "path": [f"{number}.npy" for number in range(8)]} | columns)
    table.to_csv(folder / "list.csv", index=False)
    return folder / "list.csv"


def runs(labels, frames=10):
    parts = [wide(pixels(frames=frames, seed=n)).drop(columns="frame") for n in range(len(labels))]
    return pd.concat([part.assign(**{"class": label}) for part, label in zip(parts, labels, strict=True)])


def test_a_signer_is_a_subject_and_a_phase_is_a_split(tmp_path):
    clips = sg.load(manifest(tmp_path, signer=list("ppqqrrss")))
    assert (clips.protocols, clips.split()[1].subjects) == (["xsub"], ["p", "p"])
    assert sg.load(manifest(tmp_path, phase=["train"] * 6 + ["test"] * 2)).split()[1].ids == ["6.npy", "7.npy"]


@pytest.mark.parametrize(("column", "role"), [("subject_code", "subject"), ("fold", "split"), ("t_start", "start")])
def test_a_column_that_looks_important_raises_a_question(tmp_path, column, role):
    path = manifest(tmp_path, **{column: [1, 1, 2, 2] * 2})
    with pytest.raises(ValueError, match=f"is its column '{column}' the {role}"):
        sg.load(path)
    said = repr(report(sg.load(path, columns={role: None})))
    assert f"not used ('{column}')" in said and "subjects may be on both sides" in said


def test_any_column_can_be_named(tmp_path):
    assert sg.load(manifest(tmp_path, dancer=[1, 2] * 4), columns={"subject": "dancer"}).subjects == [1, 2] * 4
    with pytest.raises(ValueError, match="no column 'singer'"):
        sg.load(manifest(tmp_path), columns={"subject": "singer"})


def test_a_label_may_start_with_a_hash(tmp_path):
    assert sg.load(manifest(tmp_path, label=["# 1 wave", "b"] * 4)).labels == ["# 1 wave", "b"] * 4


def test_spans_and_their_recordings(tmp_path):
    source = write(tmp_path / "source", *(f"{number}.npy" for number in range(4)))
    whole = pixels(seed=0).astype(np.float32)
    whole[[0, 3]] = 0
    np.save(source / "0.npy", whole)
    rows = [f"{number}.npy,{span}\n" for span in ("2,5,a", "8,20,b") for number in range(4)]
    (source / "spans.csv").write_text("path,start,end,label\n" + "".join(rows))
    first = sg.load(source / "spans.csv", layout="coco17")
    np.save(source / "0.npy", np.where(np.arange(20)[:, None, None] == 6, 1, whole))
    assert sg.load(source / "spans.csv", layout="coco17").fingerprint != first.fingerprint
    shutil.rmtree(source)

    clips = pickle.loads(pickle.dumps(sg.load(first.path)))
    clips.verify()
    equal(clips[0], [whole[[2, 4]]])
    equal(clips.recordings[0].array, [whole])
    assert clips.recordings[0].spans == [(2, 5, "a"), (8, 20, "b")]
    (part,) = clips[[1]].recordings
    assert (part.id, part.spans, part.others) == ("0.npy", [(8, 20, "b")], [(2, 5, "a")])
    for sides in (clips.split(), clips.hold_out(1)):
        assert [len(side.recordings) for side in sides] == [3, 1]
        assert not any(recording.others for side in sides for recording in side.recordings)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"start": 2, "end": 21}, "has 20 frames, but its span 'a' is from 2 to 21"),
        ({"start": 0.5, "end": 2.5}, "line 2 has the span 0.5 to 2.5. Give whole frames"),
        ({"start": 5, "end": 5}, "line 2 has the span 5 to 5"),
        ({"start": 5}, "needs the columns start and end"),
    ],
)
def test_bad_spans(tmp_path, columns, message):
    with pytest.raises(ValueError, match=message):
        sg.load(manifest(tmp_path, **columns))


def test_each_run_of_a_class_is_a_recording_whose_windows_stay_together(tmp_path):
    runs(["squat", "lunge"] * 4).to_csv(path := tmp_path / "a.csv", index=False)
    clips = sg.load(path, layout="coco17")
    assert clips.labels == ["squat", "lunge"] * 4 and clips.recordings == []
    equal(clips[3], np.float32([pixels(frames=10, seed=3)]))
    windows = sg.load(path, layout="coco17", window=3, stride=3)
    assert (len(windows), set(windows.frames)) == (24, {3})
    assert "Frames not used, outside every window: 8." in repr(report(windows))
    for train, test in (windows.split(), windows.hold_out(2)):
        assert {id.split("@")[0] for id in train.ids}.isdisjoint(id.split("@")[0] for id in test.ids)
        assert sorted(test.labels) == ["lunge"] * 3 + ["squat"] * 3


def test_tables_side_by_side_bring_their_labels_and_subjects(tmp_path):
    for name in ("ann", "bo"):
        runs([1, 2]).assign(person_id=name).to_csv(tmp_path / f"{name}.csv", index=False)
    clips = sg.load(tmp_path, layout="coco17", columns={"subject": "person_id"})
    assert (clips.labels, clips.subjects) == ([1, 2, 1, 2], ["ann", "ann", "bo", "bo"])


def test_a_person_column_beside_labels_may_be_the_subject(tmp_path):
    table = pd.concat([wide(pixels(seed=n)).assign(label="wave", person=n) for n in (0, 1)])
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match="what does its column 'person' tell apart"):
        sg.load(tmp_path / "a.csv", layout="coco17")
    assert sg.load(tmp_path / "a.csv", layout="coco17", columns={"subject": "person"}).subjects == [0, 1]


def test_a_class_column_is_not_overruled_by_a_folder(tmp_path):
    (tmp_path / "squat").mkdir()
    runs(["up", "down"]).to_csv(tmp_path / "squat" / "a.csv", index=False)
    with pytest.raises(ValueError, match="column with several labels"):
        sg.load(tmp_path, layout="coco17")
    assert sg.load(tmp_path, layout="coco17", columns={"label": None}).frames.tolist() == [20]


@pytest.mark.parametrize("stride", [4, 10])
def test_windows_that_a_user_cut_stay_together(stride):
    cuts = [(number, start) for number in range(8) for start in range(0, 31, stride)]
    arrays = [pixels(frames=40, seed=number)[start : start + 10] for number, start in cuts]
    named = {"recordings": [number for number, _ in cuts]} if stride == 10 else {}  # else the overlap tells
    clips = sg.Clips.from_arrays(arrays, [number % 2 for number, _ in cuts], layout="coco17", **named)
    train, test = ({cuts[int(id)][0] for id in side.ids} for side in clips.split())
    assert (len(train), len(test), len(train | test)) == (6, 2, 8)


def test_utkinect_is_a_row_a_frame(real_data, tmp_path):
    shutil.unpack_archive(real_data("utkinect.zip"), tmp_path)
    files = sorted(tmp_path.glob("joints/joints_*.txt"))
    pd.DataFrame({"path": files, "start": 10, "end": 50, "label": "walk"}).to_csv(tmp_path / "spans.csv", index=False)
    for recording, file in zip(sg.load(tmp_path / "spans.csv", layout="ucla20").recordings, files, strict=True):
        equal(recording.array[0], np.loadtxt(file, np.float32)[:, 1:].reshape(-1, 20, 3))


def test_the_only_recording_of_a_class_is_trained_on(tmp_path):
    runs(["squat", "lunge"]).to_csv(tmp_path / "a.csv", index=False)
    clips = sg.load(tmp_path / "a.csv", layout="coco17", window=4, stride=2)
    assert [len(side) for side in clips.split()] == [8, 0] and "no class has a second one" in repr(report(clips))
    with pytest.raises(ValueError, match="needs a second recording"):
        sg.train("mini", clips)


def test_a_closing_row_of_totals_is_no_class(tmp_path):
    table, path = runs(["wave", "total"]), tmp_path / "poses.csv"
    table.to_csv(path, index=False)
    assert sg.load(path, layout="coco17").classes == ["total", "wave"]
    totals = table.sum(numeric_only=True).to_frame().T.assign(**{"class": "Total"})
    pd.concat([runs(["wave", "clap"]), totals]).to_csv(path, index=False)
    with pytest.raises(ValueError, match="line 22: 'Total' looks like a summary"):
        sg.load(path, layout="coco17")
