"""The figures that need a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.quiver import Quiver

import skelgcn as sg
from skelgcn.inference.saliency import heat_maps
from skelgcn.models import MODELS
from skelgcn.plots import architecture, features, gallery, heatmaps, style, training
from test_plots import AWKWARD, awkward_clips, bones, texts
from test_saliency import random_weights, untrained


@pytest.fixture(scope="module")
def clips():
    return sg.load("mannequin")


@pytest.mark.parametrize("name", MODELS)
def test_the_diagram_holds_every_parameter(name):
    model = sg.build(name, "coco17", 7)
    figure = architecture.diagram(model)
    assert figure.table["parameters"].sum() == sum(values.numel() for values in model.parameters())
    assert figure.table["output"].iloc[-1] == "7" and model.training


def test_the_diagram_follows_the_config():
    drawn = texts(architecture.diagram(sg.build("tfc-gcn", inputs="VB", streams=["PC", "Gate"], attention=False)))
    assert {"Input V", "Input B", "TFC block: PC | Gate", "concatenate"} <= set(drawn)
    assert not {"Input J", "SST-Att"} & set(drawn) and any(text.startswith("T/4 × 25 × 96") for text in drawn)
    assert {"add", "max over joints"} <= set(texts(architecture.diagram(sg.build("flagcn"))))


@pytest.mark.slow
def test_curves_are_the_runs_record(clips):
    run = sg.train("flagcn", clips[::12], protocol="xsub", recipe="plain", epochs=2, frames=2, progress=False)
    loss, accuracy, _ = training.curves(run).axes
    assert list(loss.lines[0].get_ydata()) == [row["loss"] for row in run.record["history"]]
    assert accuracy.lines[1].get_ydata()[0] == pytest.approx(100 * run.predictions["correct"].mean())


@pytest.mark.parametrize(("up", "axes"), [("y", [0, 1, 2]), ("z", [0, 2, 1]), ("x", [1, 0])])
def test_feature_arrows_run_between_the_right_points(clips, up, axes):
    x = clips[0][..., axes]
    arrows = features.vectors(sg.Clips.from_arrays([x], ["a"], layout=replace(clips.layout, up=up)))
    x, t = x[0], 9
    expected = {
        "J": (x[t, 1], x[t]),
        "V": (x[t], x[t + 2]),
        "B": (x[t, list(clips.layout.parents)], x[t]),
        "C": (x[t + 1, 1], x[t - 1]),
        "P": (x[0, 1], x[t]),
        "M": (x[t], x[t + 1]),
    }
    for name, (start, end) in expected.items():
        tails, steps = (values[0, t] for values in arrows[name])
        assert np.allclose(tails, start, atol=1e-4) and np.allclose(tails + steps, end, atol=1e-4), name


def test_bone_arrows_lie_on_the_drawn_bones(clips):
    axes = features.inputs(clips[[0]], "B").axes[0]
    quiver = next(artist for artist in axes.collections if isinstance(artist, Quiver))
    drawn = [[*parent, *(child - parent)] for child, parent in bones(axes).get_segments() if (child != parent).any()]
    np.testing.assert_allclose(np.stack([quiver.X, quiver.Y, quiver.U, quiver.V], 1), drawn, atol=1e-4)


def test_sampling_takes_a_frame_from_each_interval():
    table = features.sampling(sg.Clips.from_arrays([np.ones((100, 25, 3))], ["a"], layout="ntu25")).table
    assert table["test"].tolist() == list(range(3, 100, 5))
    assert ((table - 1) // 5).eq(np.arange(20), axis=0).all(axis=None) and not table["epoch 1"].equals(table["epoch 2"])


def test_rotation_changes_widths_but_not_heights(clips):
    points = features.rotations(clips[[0]]).axes[0].collections[0].get_offsets().reshape(6, 25, 2)
    assert np.ptp(points[..., 1], axis=0).max() < 1e-4 and np.ptp(np.ptp(points[..., 0], axis=1)) > 0.02


def test_the_papers_actions_are_chosen_where_they_exist(clips):
    names = ["drop", "sitting down", "standing up (from sitting position)", "put on glasses", "take off glasses"]
    names += ["cheer up", "hand waving", "kicking something", "pointing to something with finger", "wipe face"]
    names += ["cross hands in front (say stop)", "touch head (headache)"]
    ntu = replace(clips, about=replace(clips.about, classes=names))[::20]
    recognizer = untrained("flagcn", ntu, frames=2)
    assert heatmaps.choose(recognizer, ntu).labels == [names[n] for n in (5, 8, 1, 3)]
    assert heatmaps.choose(recognizer, ntu, heatmaps.FLAGCN_FIG_7).labels == [names[9], names[7]]
    assert heatmaps.choose(recognizer, ntu, heatmaps.FLAGCN_FIG_8).labels == [names[11], names[10]]
    assert heatmaps.choose(recognizer, clips[::20]).labels == ["cheer", "point", "sit down", "push"]
    assert heatmaps.choose(recognizer, clips[:3]).labels == ["wave"]


def test_the_hottest_joint_is_the_reddest(clips):
    recognizer, clip = untrained("flagcn", clips), sg.Clips.from_arrays([clips[0][..., :2]], ["a"], layout="ntu25")
    recognizer.coords = 2
    figure = heatmaps.strips(recognizer, clip, "FLAGC 3", frames=[0.5])
    frame = clip.frames[0] // 2
    heat, dots = heat_maps(recognizer, clip[0])["FLAGC 3"][0, frame], figure.axes[0].collections[0]
    np.testing.assert_allclose(
        dots.get_offsets()[dots.get_facecolors()[:, 1].argmin()], clip[0][0, frame, heat.argmax()]
    )
    np.testing.assert_allclose(figure.table.to_numpy(), [heat])
    with pytest.raises(ValueError, match="no heat map 'SST-Att'; it has FLAGC 1"):
        heatmaps.strips(recognizer, clip, "SST-Att")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["strips", "layers", "frame_graphs", "animate", "inputs", "sampling", "rotations"])
def test_awkward_names_on_2d_clips_of_one_frame_or_two_persons(clips, name):
    odd = awkward_clips(clips)
    assert odd.frames[0] == 1 and odd.persons[-1] == 2
    if name in ("inputs", "sampling", "rotations"):
        figures = [getattr(features, name)(odd[[number]]) for number in (0, -1)]
    else:
        figures = [getattr(heatmaps, name)(untrained("flagcn", odd, frames=4), odd[[0, 1, 2, 3, 4, -1]])]
    if name == "animate":
        assert "<b>" not in figures[0]._repr_html_()
        return
    assert all(style.png(figure, dpi=30) for figure in figures)
    assert any(AWKWARD[0] in text for text in texts(figures[0]))


@pytest.mark.slow
def test_the_gallery_is_credited_and_holds_the_check(clips, tmp_path):
    few = replace(clips, about=replace(clips.about, name="toy", credit="A. Maker (CC BY 4.0)"))[[48, 52, 148, 152]]
    for name in ("tfc-gcn", "flagcn"):
        random_weights(name, clips, frames=4).save(tmp_path / name)
    paths = gallery.draw(few, tmp_path / "tfc-gcn", tmp_path / "flagcn", tmp_path / "figures")
    assert sorted(paths) == sorted((tmp_path / "figures").iterdir()) and len(paths) == 16
    check = pd.read_csv(tmp_path / "figures" / "toy-heat-masking.csv")
    assert set(check["model"]) == {"tfc-gcn", "flagcn"} and check["data"].str.contains("A. Maker").all()
