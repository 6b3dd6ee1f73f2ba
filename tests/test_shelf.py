"""What makes a new store and what does not, the stores of release 0.1.0, and `skelgcn clean`."""

import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from archives import figure, write_ntu, write_zip
from skelgcn import load
from skelgcn.cli import app
from skelgcn.data import catalogue, shelf
from skelgcn.data.formats import contents
from skelgcn.data.sets.irds import IRDS
from skelgcn.files import digest

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture(params=["fresh", "settled"])
def age(request, monkeypatch):
    """Files' CRCs are remembered only once the files are some seconds old."""
    if request.param == "settled":
        monkeypatch.setattr(contents, "TICK_NS", 0)


def write(kind, folder, value=1):
    """A source of two clips, the last of which holds `value`. Returns the arguments of `load` and a file to touch."""
    texts = {
        f"a01_s01_e00_v0{view}.json": json.dumps({"skeletons": [[[number] * 3] * 20]})
        for view, number in ((1, 9), (3, value))
    }
    folder.mkdir(exist_ok=True)
    if kind == "zip":
        return ("nw-ucla", write_zip(folder / "set.zip", texts)), folder / "set.zip"
    if kind == "folder":
        for name, text in texts.items():
            (folder / name).write_text(text)
        return ("nw-ucla", folder), folder / name
    (folder / "layout.json").write_text('{"layout": "ucla20"}')
    if kind == "npz":
        x = np.full((1, 1, 120), 9.0)
        np.savez(folder / "set.npz", x_train=x, y_train=[[1, 0]], x_test=x / 9 * value, y_test=[[0, 1]])
        return (folder / "set.npz",), folder / "set.npz"
    for label, number in (("a", 9), ("b", value)):
        (folder / label).mkdir(exist_ok=True)
        np.save(folder / label / "1.npy", np.full((2, 20, 3), float(number)))
    if kind == "manifest":
        (folder / "list.csv").write_text("path,label\na/1.npy,a\nb/1.npy,b\n")
        return (folder / "list.csv",), folder / "b/1.npy"
    return (folder,), folder / "b/1.npy"


def stores(home):
    return sorted(path.name for path in home.glob("stores/[!.]*"))


KINDS = ["zip", "folder", "classes", "manifest", "npz"]


@pytest.mark.parametrize("kind", KINDS)
def test_touching_annotating_or_moving_a_source_makes_no_second_store(tmp_path, home, age, kind):
    arguments, file = write(kind, tmp_path / "first")
    store = load(*arguments).path
    os.utime(file, (1e9, 1e9))
    assert load(*arguments).path == store
    (tmp_path / "first/notes.txt").write_text("Filmed on Monday.")
    file.with_name("README.txt").write_text("Hello.")
    assert load(*arguments).path == store
    (tmp_path / "first").rename(tmp_path / "second")
    moved = load(*arguments[:-1], str(arguments[-1]).replace("first", "second"))
    assert moved.path == store and len(stores(home)) == 1
    assert kind != "classes" or moved.name == "second"


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_that_keeps_size_and_date_never_meets_the_old_store(tmp_path, age, kind):
    for value in (1, 2, 1, 3):
        arguments, file = write(kind, tmp_path / "source", value)
        os.utime(file, (1e9, 1e9))
        assert load(*arguments)[1].max() == value


def test_a_zip_and_its_unpacked_folder_share_a_store(tmp_path):
    (_, archive), _ = write("zip", tmp_path)
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(tmp_path / "folder")
    assert load("nw-ucla", archive).path == load("nw-ucla", tmp_path / "folder").path


def test_only_a_touched_file_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "TICK_NS", 0)
    arguments, file = write("folder", tmp_path / "source")
    load(*arguments)
    read, crc = [], contents._crc
    monkeypatch.setattr(contents, "_crc", lambda file: read.append(file.base) or crc(file))
    load(*arguments)
    os.utime(file, (1e9, 1e9))
    load(*arguments)
    assert read == [file.name]


def test_a_recording_is_looked_at_once_for_all_its_spans(tmp_path, monkeypatch):
    np.save(tmp_path / "whole.npy", np.random.default_rng(0).random((40, 17, 2)))
    spans = [f"whole.npy,{start},{start + 4},wave" for start in range(0, 40, 4)]
    (tmp_path / "spans.csv").write_text("\n".join(["path,start,end,label", *spans]))
    assert len(load(tmp_path / "spans.csv", layout="coco17")) == 10
    seen, files_in = [], contents._files_in
    monkeypatch.setattr(contents, "_files_in", lambda path: seen.append(path.name) or files_in(path))
    load(tmp_path / "spans.csv", layout="coco17")
    assert seen == ["spans.csv", "whole.npy"]


def test_options_and_revisions_make_new_stores(tmp_path, monkeypatch):
    (folder,), _ = write("classes", tmp_path / "source")
    paths = {load(folder).path, load(folder, layout="utd20").path}
    monkeypatch.setitem(shelf.REVISIONS, "own", 99)
    assert len(paths | {load(folder).path}) == 3


def test_a_source_that_changes_while_it_is_read_leaves_no_store(tmp_path, home, monkeypatch):
    arguments, _ = write("folder", tmp_path / "source")
    dataset = catalogue.DATASETS["nw-ucla"]
    editing = replace(dataset, parse=lambda file: write("folder", tmp_path / "source", 2) and dataset.parse(file))
    monkeypatch.setitem(catalogue.DATASETS, "nw-ucla", editing)
    with pytest.raises(ValueError, match="changed while it was being read"):
        load(*arguments)
    assert not stores(home)


def as_released(clips, name, key):
    """Give a store the name that 0.1.0 gave it, and take away what that release did not write."""
    folder = Path(clips.path)
    (folder / shelf.ORIGIN).unlink()
    return str(folder.rename(folder.with_name(f"{name}-0123abcd{digest(key)[:12]}")))


def test_a_released_store_is_found_with_its_source_or_without(tmp_path, home):
    archive = write_ntu(tmp_path / "source", actions=[1], subjects=[1], setups=[1])
    stat = archive.stat()
    stamp = [str(archive), [["", stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]]]
    store = as_released(load("ntu60", archive), "ntu60", [[stamp], []])
    assert load("ntu60").path == load("ntu60", archive).path == store
    archive.touch()
    assert load("ntu60", archive).path == store and len(stores(home)) == 1
    with pytest.raises(FileNotFoundError, match="must be requested"):
        load("ntu120")


def test_a_released_store_of_irds_is_corrected_and_left_as_it_is(tmp_path, monkeypatch, capsys):
    text = "\n".join(",".join(map(str, frame.ravel())) for frame in figure(frames=3))
    archive = write_zip(tmp_path / "a.zip", {"101_18_0_1_1_stand.txt": text, "102_18_8_1_1_stand.txt": text})
    makers = [name.replace("right", "?").replace("left", "right").replace("?", "left") for name in IRDS.about.classes]
    with monkeypatch.context() as patch:
        patch.setitem(catalogue.DATASETS, "irds", replace(IRDS, about=replace(IRDS.about, classes=makers)))
        store = as_released(load("irds", archive), "irds", None)
    load("irds-sample")  # whose store's name also starts with "irds-"
    corrected = load("irds")
    assert "names the wrong sides" in capsys.readouterr().err
    assert load(store).labels == ["elbow flexion left", "side tap right"]
    assert corrected.labels == ["elbow flexion right", "side tap left"]
    assert load("irds").path == corrected.path
    assert corrected.split()[1].fingerprint == load("irds", archive).split()[1].fingerprint


def clean(*arguments):
    result = CliRunner().invoke(app, ["clean", *arguments])
    assert result.exit_code == 0, result.output
    return {row[2]: row[0] for row in (line.split("\t") for line in result.stdout.splitlines())}


def test_clean_lists_then_removes_only_what_a_source_can_give_again(tmp_path, home):
    def store_of(folder, value):
        return "stores/" + Path(load(*write("zip", tmp_path / folder, value)[0]).path).name

    first, edited, reverted = (store_of("here", value) for value in (1, 2, 1))
    orphan, last = (store_of("gone", value) for value in (3, 4))
    shutil.rmtree(tmp_path / "gone")
    assert first == reverted
    assert clean() == {edited: "removable", orphan: "kept"} and len(stores(home)) == 4
    assert clean("--remove") == {edited: "removed", orphan: "kept"}
    assert clean(orphan) == {orphan: "removable"} and len(stores(home)) == 3
    assert clean(orphan, "--remove") == {orphan: "removed"}
    assert {f"stores/{name}" for name in stores(home)} == {first, last} and not clean()


def test_clean_removes_a_released_store_only_if_another_holds_its_clips(tmp_path):
    arguments, _ = write("classes", tmp_path / "mine")
    own = Path(as_released(load(*arguments), "own-mine", None)).name
    arguments, _ = write("zip", tmp_path / "ucla")
    copy = Path(as_released(load(*arguments), "nw-ucla", None)).name
    assert clean() == {f"stores/{own}": "kept"}
    load(*arguments)
    assert clean() == {f"stores/{own}": "kept", f"stores/{copy}": "removable"}


@pytest.mark.parametrize("name", ["..", "stores", "stores/..", ""])
def test_clean_removes_nothing_but_stores_and_runs(tmp_path, home, name):
    load(*write("zip", tmp_path)[0])
    result = CliRunner().invoke(app, ["clean", name, "--remove"])
    assert result.exit_code == 1 and "There is no store or run" in result.output and stores(home)


def test_clean_lists_a_released_run_but_removes_it_only_by_name(home):
    shutil.copytree(Path(__file__).parent / "released/run", home / "runs/old")
    assert clean("--remove") == {"runs/old": "kept"} and (home / "runs/old/run.json").exists()
    assert clean("runs/old", "--remove") == {"runs/old": "removed"} and not (home / "runs/old").exists()
