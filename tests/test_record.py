import shutil
from dataclasses import replace

import pytest
import torch

import skelgcn as sg
from skelgcn import record
from skelgcn.studies import Study, workers
from skelgcn.studies.groups import GROUPS, Group
from skelgcn.studies.results import Results
from skelgcn.training.train import execute

TURNS = Study("Turns", "mini", {"full": {}}).add("turned", rotation=45)


@pytest.fixture(scope="module")
def clips():
    return sg.load("mannequin")[::5]


def test_mistakes_are_refused_before_any_work(home):
    with pytest.raises(ValueError, match=r"Choose from .*ablations"):
        record.record(["ablation"])
    with pytest.raises(FileNotFoundError, match=r"neither ntu60\.zip"):
        record.record(["official"], data=home)
    assert not home.exists()


def test_the_ablations_test_each_subject_once_and_the_choices_read_no_test_clip():
    sets = {"irds": sg.load("irds-sample")}
    tested = [one.test for _, one in replace(GROUPS["ablations"], studies=[TURNS], seeds=(0,)).plans(sets)[::2]]
    assert sorted(id for side in tested for id in side.ids) == sorted(sets["irds"].ids)
    for _, one in GROUPS["length"].plans(sets):
        assert not set(one.train.subjects) & set(one.test.subjects)
        assert not {*one.train.ids, *one.test.ids} & set(sets["irds"].split()[1].ids)


@pytest.mark.slow
def test_recording_fuses_streams_and_replaces_a_group(clips, home, monkeypatch, tmp_path):
    def here(plans, _, __, on_done):
        for one in plans:
            on_done(execute(one, progress=False))

    options = {"recipe": "plain", "frames": 4, "epochs": 1}
    group = Group([record.TWO_STREAMS, TURNS], [("mannequin", "xsub")], (0,), options)
    monkeypatch.setattr(workers, "train_all", here)
    monkeypatch.setattr(record, "load", lambda name, source: clips[::3])
    monkeypatch.setitem(record.GROUPS, "test", group)
    record.record(["test"])
    results = Results.read("test", folder=home / "results")
    assert list(results.runs.variant) == ["full", "stream=bone", "full", "rotation=45", "joint+bone"]
    joint, bone = (sg.train("2s-agcn", clips[::3], config={"stream": name}, **options) for name in ("joint", "bone"))
    assert results.predictions(0).equals(joint.predictions)
    assert results.predictions(4).predicted.equals((joint.scores + bone.scores).idxmax(axis=1))
    assert results.runs.parameters[4] == pytest.approx(6.94e6, rel=0.002)
    assert results.runs.data[0].startswith("mannequin xsub (synthetic data")
    monkeypatch.setitem(record.GROUPS, "test", replace(group, studies=[TURNS]))
    record.record(["test"])
    assert list(Results.read("test", folder=home / "results").runs.model) == ["mini", "mini"]


@pytest.mark.slow
def test_recording_again_loses_no_rows_and_mixes_none(clips, home, monkeypatch):
    def recorded(names, epochs, stop=None):
        """Record the sets `names`, stopping after `stop` more runs; return each set's epochs, row by row."""

        def here(plans, _, __, on_done):
            for one in [one for one in plans if not one.done][:stop]:
                on_done(execute(one, progress=False))

        options = {"recipe": "plain", "frames": 4, "epochs": epochs}
        group = Group([TURNS], [(name, "xsub") for name in names], (0,), options, weights=("mini",))
        monkeypatch.setattr(workers, "train_all", here)
        monkeypatch.setitem(record.GROUPS, "test", group)
        record.record(["test"])
        return Results.read("test", folder=home / "results").runs.groupby("dataset").epochs.agg(list).to_dict()

    sets = {name: replace(clips[n::3], about=replace(clips.about, name=name)) for n, name in enumerate(["irds", "b"])}
    monkeypatch.setattr(record, "load", lambda name, source: sets[name])
    assert recorded(["irds"], 1, stop=1) == {"irds": [1]}
    assert recorded(["irds"], 1) == {"irds": [1, 1]}
    assert recorded(["b"], 1) == {"irds": [1, 1], "b": [1, 1]}
    weights = home / "results" / "weights" / "irds-mini.safetensors"
    before = weights.read_bytes()
    assert recorded(["irds", "b"], 2, stop=1) == {"irds": [1, 1], "b": [1, 1]}
    assert weights.read_bytes() == before
    assert recorded(["irds", "b"], 2, stop=2) == {"irds": [2, 2], "b": [1, 1]}
    assert weights.read_bytes() != before
    shutil.rmtree(home / "runs")  # as on another machine, which has only the rows
    assert recorded(["irds", "b"], 2) == {"irds": [2, 2], "b": [2, 2]}
    assert len(list(home.glob("runs/mini-*"))) == 2


@pytest.mark.slow
def test_a_machine_with_another_precision_carries_a_group_on(clips, home, monkeypatch):
    def recorded(seeds, **options):
        short = {"recipe": "plain", "frames": 4, "epochs": 1}
        monkeypatch.setitem(record.GROUPS, "test", Group([TURNS], [("mannequin", "xsub")], seeds, short))
        record.record(["test"], device="cpu", **options)
        shutil.rmtree(home / "runs")
        return list(Results.read("test", folder=home / "results").runs.precision)

    monkeypatch.setattr(workers, "train_all", lambda plans, _, __, done: [done(execute(one, False)) for one in plans])
    monkeypatch.setattr(record, "load", lambda name, source: clips[::3])
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # no bf16
    assert recorded((0,), precision="bf16") == ["bf16", "bf16"]
    assert recorded((0, 1)) == ["bf16", "bf16", "fp32", "fp32"]
    assert recorded((0, 1), precision="fp32") == ["fp32"] * 4
