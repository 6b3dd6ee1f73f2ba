import gzip
import os
import subprocess
import sys
import time
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archives import FIRST_ID, figure, ntu_text, skeleton_text, write_exclusions, write_ntu, write_ntu120, write_zip
from skelgcn import load, processes
from skelgcn.data.catalogue import DATASETS
from skelgcn.data.formats import grammar, parallel, sources
from skelgcn.data.report import report
from skelgcn.data.sets.ntu import exclusions

NAME = "S001C001P001R001A001.skeleton"
A, B = (figure(frames=40, seed=n, action=n, x=n).astype(np.float32) for n in (0, 1))
TABLE = (np.random.default_rng(0).uniform([-3, -1, 3], [-1.5, -0.5, 4], (25, 3))).astype(np.float32)


@pytest.fixture
def read(tmp_path):
    def clips_of(content):
        write_exclusions(tmp_path)
        content = skeleton_text(content) if isinstance(content, list) else content
        return load("ntu60", write_zip(tmp_path / "ntu.zip", {NAME: content}))

    return clips_of


def assert_persons(clip, *persons):
    """The same persons, in any order."""
    assert sorted(person.tobytes() for person in clip) == sorted(person.tobytes() for person in persons)


@pytest.mark.parametrize(
    "save",
    [
        str,
        str.strip,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n").replace(" ", "\t"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("250.1", "NaN").replace("200.2", "-1.#IND"),
    ],
)
def test_coordinates_are_stored_as_read(read, save):
    assert_persons(read(save(ntu_text(A, B)))[0], A, B)


@pytest.mark.parametrize("word", ["NaN", "-nan(ind)", "1.#QNAN", "inf"])
def test_a_coordinate_that_is_no_number_is_a_missing_joint(read, word):
    marked, expected = A.copy(), A.copy()
    marked[7, 3, 1], expected[7, 3] = 777, 0
    assert_persons(read(ntu_text(marked).replace("777.0", word))[0], expected)


def test_frames_without_a_body_are_dropped(read):
    assert_persons(read([[], [(5, 0 * A[0])], *([(1, pose)] for pose in A), []])[0], A)


def test_ghosts_are_dropped_and_counted(read):
    clips = read([[(1, TABLE), (2, pose), *([(3, B[t])] if t < 4 else [])] for t, pose in enumerate(A)])
    assert_persons(clips[0], A)
    assert "Ghost bodies removed: 2." in str(report(clips))


def test_the_livelier_person_comes_first(read):
    np.testing.assert_array_equal(read(ntu_text(B[[0] * 40], A))[0][0], A)


def test_a_fall_that_changes_the_id_is_one_person(read):
    fall = np.float32([pose * [1, max(0.1, 1 - t / 10), 1] for t, pose in enumerate(A)])
    assert_persons(read([[(1 + (t >= 6), pose)] for t, pose in enumerate(fall)])[0], fall)


def test_three_ids_for_two_persons_who_stay_aligned(read):
    frames = [[(FIRST_ID, A[t])] + ([] if 15 <= t < 20 else [(FIRST_ID + 1 + (t > 15), B[t])]) for t in range(40)]
    clips, gapped = read([bodies[:: (-1) ** t] for t, bodies in enumerate(frames)]), B.copy()
    gapped[15:20] = 0
    assert float(FIRST_ID) == float(FIRST_ID + 1)
    assert_persons(clips[0], A, gapped)
    assert clips.notes == {"broken tracks joined": 1}


def test_both_ids_change_at_once(read):
    assert_persons(read([[(1, A[t]), (2, B[t])] if t < 20 else [(3, B[t]), (4, A[t])] for t in range(40)])[0], A, B)


def test_two_bodies_under_one_id(read):
    assert_persons(read([[(0, a), (0, b)] for a, b in zip(A, B, strict=True)])[0], A, B)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:40], "line 40: the file is cut off"),
        (lambda lines: lines[:29], "line 29: the file is cut off"),
        (lambda lines: [*lines[:-1], lines[-1][:18]], "line 1121: the file is cut off"),
        (lambda lines: [*lines[:9], "", "0.1 oops 3", *lines[10:]], "line 11: expected a joint's 3 coordinates"),
        (lambda lines: ["39", *lines[1:]], "line 1094: there is more"),
        (lambda lines: [*lines[:3], "17", *lines[4:]], "line 4: a body has 17 joints"),
        (lambda lines: ["1000000000", *lines[1:]], "line 1: it claims 1000000000 frames"),
    ],
)
def test_faults_name_the_file_and_line_and_leave_no_store(read, home, edit, message):
    with pytest.raises(ValueError, match=f"ntu.zip/{NAME}: {message}"):
        read("\n".join(edit(ntu_text(A).splitlines())))
    assert not any(path.is_dir() for path in (home / "stores").iterdir())


@given(st.integers(0, 3000), st.integers(0, 60), st.text("0123456789 \n\r.-e#n\x00²", max_size=6))
def test_any_edit_is_read_or_refused_with_its_line(at, removed, added):
    text = ntu_text(A[:1])
    try:
        frames, poses, ids, _ = grammar.parse(text[:at] + added + text[at + removed :], 25, 3)
    except ValueError as error:
        assert str(error).startswith("line ")
    else:
        assert len(frames) == len(poses) == len(ids)


def test_a_damaged_archive(tmp_path):
    archive = write_ntu(tmp_path, subjects=[1], actions=[1])
    content = archive.read_bytes()
    cut, zeroed, shifted = content[:-200], content[:500] + bytes(50) + content[550:], content[:500] + content[550:]
    for damaged, where in [(cut, r"s017\.zip"), (zeroed, NAME), (shifted, NAME)]:
        archive.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"{where}: it is damaged"):
            load("ntu60", archive)


def test_names_give_classes_subjects_and_splits(tmp_path):
    archive = write_ntu(tmp_path, actions=[1, 55], subjects=[1, 3], setups=[1], excluded=["S001C002P003R001A055"])
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("S001C001P002R001A001.skeleton", "2\n0\n0\n")
        opened.writestr("S001C001P001R001A001 copy.skeleton", "")
    clips = load("ntu60", archive)
    assert set(zip(clips.labels, clips.persons, strict=True)) == {("drink water", 1), ("hugging other person", 2)}
    assert clips.split("xsub")[1].subjects == [3, 3, 3]
    assert {id[4:8] for id in clips.split("xview")[1].ids} == {"C001"}
    assert clips.skipped == {
        "S001C002P003R001A055": "on the makers' exclusion list",
        "S001C001P002R001A001": "no frame holds a body",
        "S001C001P001R001A001 copy": "not the name of a clip of ntu60",
    }


def test_ntu120_from_a_list_or_a_folder_of_zips(tmp_path):
    folder = write_ntu120(tmp_path)
    zips = sorted(folder.glob("*.zip"))
    clips = load("ntu120", zips)
    assert len(clips) == 84 and {id[:4] for id in clips.split("xset")[0].ids} == {"S002", "S018"}
    assert load("ntu120", folder).path == clips.path
    assert len(load("ntu60", folder)) == 60
    zips[0].rename(folder / "renamed.zip")
    assert load("ntu120", folder).fingerprint == clips.fingerprint


def test_one_name_with_two_contents_is_refused(tmp_path):
    write_exclusions(tmp_path)
    with pytest.raises(ValueError, match="same name but other content"):
        load("ntu60", write_zip(tmp_path / "a.zip", {f"a/{NAME}": ntu_text(A), f"b/{NAME}": ntu_text(B)}))


def test_split_counts_of_the_real_names(real_data):
    with gzip.open(real_data("ntu120-names-and-frames.tsv.gz"), "rt") as file:
        names = file.read().split()[::2]
    for name, counts in [("ntu60", [40_091, 16_487, 37_646, 18_932]), ("ntu120", [63_026, 50_919, 54_468, 59_477])]:
        dataset = DATASETS[name]
        found = Counter(side for clip in filter(None, map(dataset.clip, names)) for side in clip.sides.items())
        assert [found[protocol, side] for protocol in dataset.about.expected for side in ("train", "test")] == counts
        assert [count for pair in dataset.about.expected.values() for count in pair] == counts
    assert len(exclusions(dataset, [real_data("NTU_RGBD120_samples_with_missing_skeletons.txt")])) == 535


SCRIPT = """
import multiprocessing, sys
import skelgcn as sg
from skelgcn.data.formats import parallel
import joblib
parallel.BYTES_FOR_A_WORKER, joblib.cpu_count = 1, lambda: 2

def work():
    print(sg.load("ntu60", sys.argv[1], quiet=True).fingerprint, flush=True)

if sys.argv[2] == "daemon":
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    process.join()
else:
    work()
"""


@pytest.mark.slow
@pytest.mark.parametrize("where", ["script", "daemon"])
def test_workers_need_no_main_guard_and_a_daemon_does_without(tmp_path, home, monkeypatch, where):
    archive = write_ntu(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py", archive, where], text=True)
    monkeypatch.setenv("SKELGCN_HOME", str(tmp_path / "other"))
    assert printed.split() == [load("ntu60", archive).fingerprint]


def test_a_workers_error_and_death_are_told(read, monkeypatch):
    monkeypatch.setattr(parallel, "BYTES_FOR_A_WORKER", 1)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    with pytest.raises(ValueError, match=f"{NAME}: line 1"):
        read("oops")
    with pytest.raises(ChildProcessError, match="died"):
        list(parallel.each(os._exit, [1], 100, "nothing"))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_workers_unpack_what_the_caller_would_and_notice_the_same_damage(tmp_path, monkeypatch, method):
    def content_or_problem(file):
        try:
            with sources.reading(file.name):
                return file.read()
        except ValueError as error:
            return str(error).partition(" (")[0]

    text, archive = ntu_text(A).encode(), tmp_path / "damaged.zip"
    with zipfile.ZipFile(archive, "w", method) as opened:
        for number in range(20):
            opened.writestr(f"{number:02}", text)
    content, random = bytearray(archive.read_bytes()), np.random.default_rng(0)
    with zipfile.ZipFile(archive) as opened:
        for number, info in enumerate(opened.infolist()[1:]):
            data_start = info.header_offset + len(info.FileHeader())
            content[data_start + random.integers(10, 40 if number % 2 else info.compress_size - 20)] ^= 0xFF
    archive.write_bytes(content)

    files = sources.listing(archive)
    alone = list(map(content_or_problem, files))
    assert alone == [text, *(f"Cannot read {file.name}: it is damaged or cut off" for file in files[1:])]
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    assert list(parallel.each(content_or_problem, files, 10**9, "files")) == alone
    assert zipfile.zlib is zlib  # the caller's own zipfile is left alone


def test_a_worker_that_grows_is_not_replaced():
    def grow():
        sys.held = b"x" * 400_000_000
        time.sleep(1.1)  # loky looks at the memory once a second

    with processes.worker() as worker:
        first = worker.submit(os.getpid).result()
        worker.submit(grow).result()
        assert worker.submit(os.getpid).result() == first


def test_workers_keep_the_order_and_read_ahead_but_not_far(tmp_path, monkeypatch):
    for name, value in {"BYTES_FOR_A_WORKER": 1, "CHUNK": 1, "cores": lambda: 2}.items():
        monkeypatch.setattr(parallel, name, value)
    assert list(parallel.each(str, range(51), 100, "numbers")) == list(map(str, range(51)))
    (folder := tmp_path / "touched").mkdir()
    results = parallel.each(Path.touch, [folder / str(number) for number in range(50)], 100, "files")
    next(results)
    deadline, allowed = time.monotonic() + 30, 1 + 2 * parallel.AHEAD
    while len(list(folder.iterdir())) < allowed and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(0.1)
    assert len(list(folder.iterdir())) == allowed
    assert len(list(results)) == 49


WORDS = st.one_of(
    st.from_regex(r"-?[0-9]{1,4}(\.[0-9]{0,14})?", fullmatch=True),
    st.floats(-1e6, 1e6).map(lambda value: f"{value:.7g}"),
    st.text("0123456789.-+e", min_size=1, max_size=5),
)


@pytest.mark.filterwarnings("ignore:overflow")
@settings(max_examples=150)
@given(st.lists(WORDS, min_size=4, max_size=4), st.sampled_from([" ", " ", "  ", "\t"]), st.sampled_from(["", " 2"]))
def test_numbers_are_read_bit_for_bit_as_float_reads_them(words, space, rest):
    text = f"1\n1\n7\n2\n{space.join(words[:2])}{rest}\n{space.join(words[2:])}{rest}\n"
    try:
        expected = np.array([float(word) for word in words], np.float32)
    except ValueError:
        with pytest.raises(ValueError, match="expected a joint's 2 coordinates"):
            grammar.parse(text, joints=2, coords=2)
    else:
        assert grammar.parse(text, joints=2, coords=2)[1].tobytes() == expected.tobytes()
