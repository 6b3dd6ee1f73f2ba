"""The figures that need no model."""

import csv
import io
import shutil
from collections import Counter
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

import skelgcn as sg
from skelgcn.plots import confusion, dataset, player, skeletons, style
from skelgcn.reports.text import csv_text

AWKWARD = [r"$\bad{ $5", "<script>alert(1)</script>", "=1+1", '"it\'s", a', "挥手", "Привет", "تصفيق"]


@pytest.fixture(scope="module")
def clips():
    return sg.load("mannequin")


def awkward_clips(clips):
    """2D clips of one and two persons, with awkward names, missing joints and a clip of one frame."""
    arrays = [clips.layout.convert(array, "coco17")[..., :2] * 300 for array in clips[3:48:3]][:14]
    arrays[0] = arrays[0][:, :1]
    return sg.Clips.from_arrays(arrays, AWKWARD * 2, layout="coco17", subjects=AWKWARD[::-1] * 2, name="$a$ <b>")


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def bones(axes):
    return next(artist for artist in axes.collections if isinstance(artist, LineCollection))


def test_saving_is_reproducible_and_leaves_settings_alone(clips, tmp_path):
    before, figure = dict(mpl.rcParams), dataset.lengths(clips)
    saved = [
        style.save(f, tmp_path / "new" / f"v1.{n}") for n, f in enumerate([figure, figure, dataset.lengths(clips)])
    ]
    assert [path.name for path in saved[0]] == ["v1.0.pdf", "v1.0.png", "v1.0.csv"]
    assert len({tuple(path.read_bytes() for path in paths) for paths in saved}) == 1
    assert b"Date" not in saved[0][0].read_bytes()
    assert "mannequin (synthetic data)" in figure.caption
    assert dict(mpl.rcParams) == before


def test_coordinates_are_never_saved(clips, tmp_path):
    assert [path.suffix for path in style.save(skeletons.strips(clips[:1]), tmp_path / "a")] == [".pdf", ".png"]


def test_csv_holds_no_formula():
    table = pd.DataFrame({"@b": ["=1+1", " +x", 'a,"b"\nc'], "n": [-1.5, 2, 3]}, pd.Index(["-a", "é", "x"], name="k"))
    rows = list(csv.reader(io.StringIO(csv_text(table))))
    assert rows == [["k", "'@b", "n"], ["'-a", "'=1+1", "-1.5"], ["é", "' +x", "2"], ["x", 'a,"b"\nc', "3"]]


def test_show_gives_a_picture_without_any_backend(clips, monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
    style.show(dataset.lengths(clips))
    assert Image.open(io.BytesIO(shown[0]["image/png"])).width > 800


@pytest.mark.parametrize(
    ("up", "axes"),
    [("y", [0, 1, 2]), ("-y", [0, 1, 2]), ("z", [0, 2, 1]), ("-x", [1, 0, 2]), ("y", [0, 1]), ("-y", [0, 1])],
)
def test_skeletons_stand_upright_at_true_scale(clips, up, axes):
    array = (clips[0] * [1, -1 if up.startswith("-") else 1, 1])[..., axes]
    points = skeletons.project(array, replace(clips.layout, up=up))
    np.testing.assert_allclose(points[..., 1], clips[0][..., 1], atol=1e-6)
    assert np.ptp(points[..., 0]) <= 1.001 * np.linalg.norm(np.ptp(clips[0][..., ::2], axis=(0, 1, 2)))


def test_the_waving_hand_is_drawn_as_the_left_one(clips):
    array = clips[clips.labels.index("wave")]
    array = array[:, [array[0, :, clips.layout.joints.index("left_hand"), 1].argmax()]]
    (axes,) = skeletons.strips(sg.Clips.from_arrays([array], ["wave"], layout="ntu25")).axes
    top = {style.BLUE.lower(): -9, style.ORANGE.lower(): -9, style.GREY.lower(): -9}
    for bone, colour in zip(bones(axes).get_segments(), map(to_hex, bones(axes).get_colors()), strict=True):
        top[colour] = max(top[colour], bone[:, 1].max())
    assert top[style.BLUE.lower()] > top[style.ORANGE.lower()] + 0.1
    assert axes.get_aspect() == 1


def test_a_missing_joint_takes_its_bones_with_it(clips):
    array = clips[0][:, :1]
    array[:, :, clips.layout.joints.index("left_elbow")] = 0
    (axes,) = skeletons.strips(sg.Clips.from_arrays([array], ["a"], layout="ntu25")).axes
    assert len(bones(axes).get_segments()) == 25 - 2


def test_overviews_count_the_clips(clips):
    part = clips[np.random.default_rng(0).random(len(clips)) < 0.5]
    odd = Counter(label for label, subject in zip(part.labels, part.subjects, strict=True) if subject % 2)
    figure = dataset.classes(part, "xsub")
    assert [bar.get_width() for bar in figure.axes[0].containers[0]] == [odd[label] for label in part.classes]
    assert dataset.subjects(part, "xview").table.sum(axis=1).to_dict() == Counter(part.subjects)
    unknown = dataset.subjects(sg.Clips.from_arrays([clips[0]], [0], layout="ntu25"))
    assert "not known" in unknown.caption and style.png(unknown)


@pytest.mark.parametrize("frames", [[1], [20, 20], [1, 39, 305, 4736], [50] * 200 + [4736]])
def test_every_length_falls_in_one_bar(frames):
    layout = sg.Layout(["a", "b"], [0, 0])
    figure = dataset.lengths(sg.Clips.from_arrays([np.ones((n, 2, 2)) for n in frames], frames, layout=layout))
    expected = [sum(first <= n <= last for n in frames) for first, last, _ in figure.table.to_numpy()]
    assert [bar.get_height() for bar in figure.axes[0].patches] == expected
    assert sum(expected) == len(frames)


def test_confusion_by_hand(tmp_path):
    counts = confusion.count(list("aaaabbc"), list("aaabaac"), list("cbad"))
    figure = confusion.matrix(counts, "net", "toy")
    drawn = figure.axes[0].collections[0].get_array().filled(0).reshape(4, 4)
    assert drawn.tolist() == [[100, 0, 0, 0], [0, 0, 100, 0], [0, 25, 75, 0], [0, 0, 0, 0]]
    assert "4 of 7" in figure.caption
    again = pd.read_csv(style.save(figure, tmp_path / "m")[-1], index_col=0)
    assert confusion.pairs(again).to_numpy().tolist() == [["b", "a", 2, 100], ["a", "b", 1, 25]]
    assert [bar.get_width() for bar in confusion.per_class(again, "net", "toy").axes[0].patches] == [0, 75, 100]


def test_mistakes_are_clips_that_were_mistaken(clips):
    predictions = list(clips.labels)
    assert confusion.mistakes(clips, predictions)[1] == ["wave\nrecognised"] * 2
    predictions[53] = "point"
    chosen, titles = confusion.mistakes(clips, predictions)
    assert chosen.ids[0] == clips.ids[53] and chosen.labels == ["drink", "point"]
    assert titles == ["drink\ntaken for point", "point\nrecognised"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [9, 155])
def test_class_names_never_overlap(size):
    names = [f"a rather long name for an action, number {number}" for number in range(size)]
    counts = confusion.count(names, names)
    for figure in (confusion.matrix(counts, "net", "toy"), confusion.per_class(counts, "net", "toy")):
        figure.draw_without_rendering()
        labels = [label for axes in figure.axes for label in axes.get_yticklabels()]
        boxes = [label.get_window_extent() for label in labels]
        assert len({label.get_text() for label in labels}) == size
        assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 for box in boxes)
        assert min(label.get_fontsize() for label in labels) > 5.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["strips", "classes", "subjects", "matrix", "per_class"])
def test_awkward_names_stay_text(clips, name, tmp_path):
    odd = awkward_clips(clips)
    counts = confusion.count(odd.labels, odd.labels[::-1])
    figure = {
        "strips": lambda: skeletons.strips(odd[:7], frames=2),
        "classes": lambda: dataset.classes(odd),
        "subjects": lambda: dataset.subjects(odd),
        "matrix": lambda: confusion.matrix(counts, "$net^$", odd),
        "per_class": lambda: confusion.per_class(counts, "$net^$", odd),
    }[name]()
    style.save(figure, tmp_path / name)
    assert {label for label in AWKWARD if len(label) <= 14} <= set(texts(figure))
    assert "$a$ <b>" in figure.caption


def test_the_player_is_a_small_gif_that_moves(clips):
    shown = player.play(skeletons.examples(clips, 4))
    gif = Image.open(io.BytesIO(shown.gif))
    assert gif.n_frames == 24 and len(shown._repr_html_()) < 250_000
    first = np.array(gif.convert("RGB"))
    gif.seek(12)
    cut = Image.open(io.BytesIO(shown.gif[: shown.cuts[0]] + shown.gif[shown.cuts[12] : shown.cuts[13]] + b";"))
    assert np.array_equal(cut.convert("RGB"), gif.convert("RGB")) and not np.array_equal(cut.convert("RGB"), first)


def test_the_player_escapes_names(clips):
    page = player.play(awkward_clips(clips)[:7], steps=2)._repr_html_()
    assert "<b>" not in page and "alert" not in page and "&lt;b&gt;" in page


@pytest.mark.slow
def test_the_player_pauses_and_seeks_in_a_browser(clips):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_content(player.play(clips[:1], steps=8)._repr_html_())
        page.wait_for_function("document.querySelector('input').value > 1")
        page.get_by_role("slider").fill("0")
        first = page.locator("img").screenshot()
        page.get_by_role("slider").fill("4")
        page.wait_for_timeout(3 * player.MILLISECONDS)
        assert page.locator("span").inner_text() == "5 / 8" and page.locator("img").screenshot() != first
        page.get_by_role("button", name="Play").click()
        page.wait_for_function("document.querySelector('input').value != 4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda clips: skeletons.strips(clips), "1 to 60 clips; got 480"),
        (lambda clips: player.play(clips[0]), r"clips\[\[0\]\]"),
        (lambda clips: player.play(clips[:2], ["a"]), "2 clips but 1 titles"),
        (lambda clips: confusion.count([1, 2], [1]), "2 labels but 1 predictions"),
        (lambda clips: confusion.count([1], [3], [1, 2]), "3 is not one of the 2 classes"),
        (lambda clips: confusion.pairs(pd.DataFrame([[1, 2]])), "square"),
    ],
)
def test_bad_input_is_named(clips, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(clips)
