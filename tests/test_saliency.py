"""Heat maps and their checks, on models whose reliance on joints is known."""

import numpy as np
import pytest
import torch
from torch import nn

import skelgcn as sg
from skelgcn.data.sampling import Sampling
from skelgcn.data.sets.mannequin import ACTING_JOINTS
from skelgcn.inference import saliency
from skelgcn.models import MODELS
from skelgcn.models.weights import Weights
from skelgcn.reports import claims
from skelgcn.studies import costs, heat_maps
from skelgcn.studies.results import Results


@pytest.fixture(scope="module")
def clips():
    return sg.load("mannequin")


def random_weights(name, clips, frames=8, mode="uniform", **config):
    torch.manual_seed(0)
    model = sg.build(name, clips.layout, len(clips.classes), **config)
    return Weights(model, clips.classes, clips.coords, Sampling(frames=frames, mode=mode), clip_frames=60)


def untrained(*args, **options):
    return sg.Recognizer(random_weights(*args, **options))


def seen_by(module, recognizer, array):
    """The input and output of a module in one prediction."""
    seen = []
    hook = module.register_forward_hook(lambda _, inputs, output: seen.extend([inputs[0].clone(), output.clone()]))
    recognizer.predict(array)
    hook.remove()
    return seen


def test_class_activation_is_the_classic_map_for_tfc_gcn(clips):
    recognizer, array = untrained("tfc-gcn", clips), clips[-1][:, 20:28]
    _, features = seen_by(recognizer.model.main, recognizer, array)  # (2 persons, 2 steps, 25 joints, channels)
    by_class = recognizer.model.head[-1].weight
    weights = by_class[recognizer.predict(array).scores.argmax()] - by_class.mean(0)
    expected = (features @ weights).relu().numpy() / (2 * 2 * 25)
    assert expected.max() > 0
    heat = saliency.heat_maps(recognizer, array)["class activation"]
    np.testing.assert_allclose(heat[:, [0, 4]], expected, rtol=1e-3, atol=1e-8)
    np.testing.assert_allclose(heat[:, 2], expected.mean(1), rtol=1e-3, atol=1e-8)


def test_attention_is_what_the_last_block_multiplies_by(clips):
    recognizer, array = untrained("tfc-gcn", clips, literal=True), clips[0][:, 20:28]
    recognizer.model.main[-1].register_forward_pre_hook(lambda _, inputs: inputs[0] + 1)  # so that none is zero
    before, after = seen_by(recognizer.model.main[-1], recognizer, array)
    heat = saliency.heat_maps(recognizer, array)["SST-Att"]
    np.testing.assert_allclose(heat[:, [0, 4]], (after / before).abs().mean(-1), rtol=1e-3)


def test_flagcn_maps_are_its_layers_and_the_columns_of_its_graph(clips):
    recognizer, array = untrained("flagcn", clips), clips[0][:, 20:28]
    maps, last = saliency.heat_maps(recognizer, array), recognizer.model.spatial[2]
    last.theta[0].weight.mul_(300)  # far from a uniform graph
    for number, layer in enumerate(recognizer.model.spatial[:2], start=1):
        np.testing.assert_allclose(maps[f"FLAGC {number}"], seen_by(layer, recognizer, array)[1].mean(-1), rtol=1e-4)
    x, _ = seen_by(last, recognizer, array)
    graph = torch.einsum("ptic,ptjc->ptij", last.theta(x), last.phi(x)).softmax(-1)
    np.testing.assert_allclose(saliency.heat_maps(recognizer, array)["frame graph"], graph.sum(2), rtol=1e-4)


def test_padding_is_not_taken_for_part_of_the_clip(clips):
    recognizer, array = untrained("tfc-gcn", clips, frames=40, mode="pad"), clips[0][:, :9]
    before, _ = seen_by(recognizer.model.main[-1], recognizer, array)
    expected = torch.mul(*recognizer.model.main[-1].attention(before)).mean(-1)[:, :3]
    np.testing.assert_allclose(saliency.heat_maps(recognizer, array)["SST-Att"][:, [0, 4, 8]], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "config"),
    [(name, {}) for name in MODELS]
    + [("tfc-gcn", {"attention": False}), ("flagcn", {"graph": "mean", "temporal": "lstm"})]
    + [("flagcn", {"branches": "adjacency", "temporal": "interleaved"})],
)
def test_every_model_has_maps_in_the_clips_shape(clips, name, config):
    array = clips[-1][..., :2].copy()
    array[0, :, 7], array[1, 1:] = 0, 0  # the second person is in no sampled frame
    recognizer = untrained(name, sg.Clips.from_arrays([array] * 2, [0, 1], layout="ntu25"), frames=5, **config)
    before = recognizer.predict(array).scores
    for clip in (array, array[:, :1]):
        for heat in saliency.heat_maps(recognizer, clip).values():
            assert np.array_equal(np.isnan(heat), ~clip.any(-1)) and np.nanmin(heat) >= 0
    assert np.array_equal(recognizer.predict(array).scores, before)


class Raised(nn.Module):
    """Says that the class is the number of the highest joint."""

    def __init__(self, layout):
        super().__init__()
        self.layout, self.joints = layout, nn.Identity()

    def forward(self, x, rows=None):
        heights = self.joints(x.flatten(0, 1))[..., 1].mean(1)
        return heights[:, :4]


@pytest.fixture
def toy():
    """Ten joints. In class n, joint n is raised and still, while joints 8 and 9 move about."""
    random, layout = np.random.default_rng(0), sg.Layout(list("abcdefghij"), [0] * 10)
    arrays, labels = random.uniform(1, 1.1, (40, 6, 10, 3)), np.arange(40) % 4
    arrays[np.arange(40), :, labels, 1] += 1
    arrays[:, :, 8:] += random.normal(size=(40, 6, 2, 3))
    clips = sg.Clips.from_arrays(arrays, labels, layout=layout, channels="xyz")
    recognizer = untrained("flagcn", clips, frames=6)
    recognizer.model = Raised(layout)
    return recognizer, clips


def test_masking_tells_a_true_map_from_a_false_one(toy):
    table = saliency.masking(*toy, "missing", draws=20)
    assert table["none masked (%)"].tolist() == [100, 100]
    assert table["hottest masked (%)"].to_dict() == {"class activation": 0, "motion": 100}
    assert table["random masked (%)"].iloc[0] == pytest.approx(80, abs=4)  # two joints of ten
    assert table["verdict"].tolist() == ["beats the control", "worse than the control"]


def test_holding_joints_still_takes_away_only_their_motion(toy):
    recognizer, clips = toy
    assert saliency.masking(recognizer, clips)["hottest masked (%)"].tolist() == [100, 100]  # raised from the start
    rising = [np.concatenate([np.full((1, 1, 10, 3), 1.0), array[:, 1:]], axis=1) for array in clips]
    table = saliency.masking(
        recognizer, sg.Clips.from_arrays(rising, clips.labels, layout=clips.layout, channels="xyz")[1::4]
    )
    assert table.loc["class activation", ["none masked (%)", "hottest masked (%)"]].tolist() == [100, 0]


def test_a_batch_gives_each_clip_its_own_maps(clips):
    recognizer, some = untrained("tfc-gcn", clips), clips[:: len(clips) // 9]
    assert set(some.persons) == {1, 2}
    seen = []
    for numbers, _, batch_maps in saliency._batches(recognizer, some):
        seen += list(numbers)
        for number, maps in zip(numbers, batch_maps, strict=True):
            for name, alone in saliency.heat_maps(recognizer, some[number]).items():
                np.testing.assert_allclose(maps[name], alone, rtol=1e-3, atol=1e-7)
    assert sorted(seen) == list(range(len(some)))


def test_a_gain_in_one_subject_of_four_is_within_noise(toy):
    """Only class 1 starts low, so only there does holding the hottest joint still change the answer."""
    recognizer, clips = toy
    arrays = np.array(list(clips))
    arrays[clips.targets == 1, :, 0, 1] = 0.5
    by_clip, by_subject = (
        saliency.masking(
            recognizer, sg.Clips.from_arrays(arrays, clips.labels, layout=clips.layout, channels="xyz", subjects=who)
        )
        for who in (None, clips.labels)
    )
    columns = ["verdict", "subjects"]
    assert by_clip.loc["class activation", columns].tolist() == ["beats the control", 0]
    assert by_subject.loc["class activation", columns].tolist() == ["within noise", 4]


def test_both_tests_are_recorded_for_both_models(clips, tmp_path):
    (tmp_path / "weights").mkdir()
    for name in ("tfc-gcn", "flagcn"):
        random_weights(name, clips, frames=4).save(tmp_path / "weights" / f"mannequin-{name}.safetensors")
    assert heat_maps.recorded(tmp_path).empty
    heat_maps.record(clips[::40], tmp_path)
    table = heat_maps.recorded(tmp_path)
    assert len(table.groupby(["model", "test"])) == 4
    verdicts = claims.verdicts(Results.of([]), Results.of([]), costs.recorded(tmp_path), heat=table)
    assert verdicts[verdicts.kind == "heat"].ours.str.fullmatch("still .*; missing .*").tolist() == [True] * 4


def test_a_still_joint_follows_the_spine():
    array = np.array([[[[1, 1], [0, 0]], [[2, 1], [2, 3]], [[3, 1], [9, 9]], [[0, 0], [7, 7]]]], dtype=float)
    still = saliency.held_still(array, sg.Layout(["spine", "hand"], [0, 0]))
    assert still[0, :, 1].tolist() == [[0, 0], [2, 3], [3, 3], [7, 7]]


def test_agreement_counts_pairs_of_joints(toy):
    right = saliency.agreement(*toy, {n: [n] for n in range(4)}).iloc[0]
    # Another class's joint ties with eight joints and loses to one.
    assert (right["own joints (%)"], right["other classes' joints (%)"]) == pytest.approx((100, 100 * 4 / 9))
    same = saliency.agreement(*toy, {n: [0, 1, 2, 3] for n in range(4)}).iloc[0]
    assert same["own joints (%)"] == pytest.approx(62.5) and same["verdict"] == "within noise"


def test_bad_checks_are_refused(toy):
    recognizer, clips = toy
    with pytest.raises(ValueError, match="acting joints of 1 are not known"):
        saliency.agreement(recognizer, clips, {0: [0]})
    with pytest.raises(ValueError, match="mask 1 to 9 joints"):
        saliency.masking(recognizer, clips, share=1)
    with pytest.raises(ValueError, match="two clips"):
        saliency.masking(recognizer, clips[:1])


@pytest.mark.slow
def test_a_trained_model_beats_nearest_neighbours_and_looks_at_the_acting_joints(clips):
    options = {"frames": 12, "epochs": 20, "config": {"inputs": "J"}, "device": "cpu"}
    own_joints = []
    for seed in range(3):  # the share differs by ten points between seeds, and by two between precisions
        run = sg.train("tfc-gcn", clips, seed=seed, progress=False, **options)
        assert run.accuracy > 0.85
        table = saliency.agreement(sg.Recognizer.load(run), clips.split()[1], ACTING_JOINTS, limit=48)
        own_joints.append(table.loc["class activation", "own joints (%)"])
        assert table.loc["class activation", "verdict"] == "beats the control"
    assert np.mean(own_joints) > 80
