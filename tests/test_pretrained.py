"""The model that ships in the package."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import skelgcn as sg
from skelgcn.cli import app
from skelgcn.data.sets.irds import CLASSES
from skelgcn.files import PACKAGE
from trained import toy_clips


def test_it_is_small_credited_and_the_commands_default(tmp_path):
    assert (PACKAGE / "pretrained" / "mini-irds.safetensors").stat().st_size < 500_000
    card = (PACKAGE / "pretrained" / "README.md").read_text("utf-8")
    assert "CC BY 4.0" in card
    assert "Miron" in card
    recognizer, clip = sg.Recognizer.load("mini-irds"), toy_clips()[0]
    assert (recognizer.about["model"], recognizer.layout.name, recognizer.classes) == ("mini", "ntu25", CLASSES)
    np.save(tmp_path / "clip.npy", clip)
    result = CliRunner().invoke(app, ["predict", str(tmp_path / "clip.npy"), "--json"])
    assert json.loads(result.stdout)["confidence"] == pytest.approx(recognizer.predict(clip).confidence)


@pytest.mark.slow
def test_it_can_be_fine_tuned_on_other_classes():
    assert sg.train("mini", toy_clips(), start="mini-irds", epochs=20, batch=12, progress=False).accuracy > 0.9


@pytest.mark.slow
def test_it_recognises_real_test_subjects(real_data):
    test, recognizer = sg.load("irds", source=real_data("irds.zip")).split("xsub")[1], sg.Recognizer.load("mini-irds")
    assert np.mean([recognizer.predict(clip).label for clip in test] == np.array(test.labels)) > 0.85
