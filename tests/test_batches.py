import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import skelgcn as sg
from skelgcn.data.batches import Batches
from skelgcn.data.sampling import Sampling

LENGTHS = st.sampled_from([1, 39, 305, 4736]) | st.integers(1, 400)


@given(LENGTHS, st.integers(2, 64))
def test_sampling_takes_the_middle_of_each_interval(length, frames):
    chosen = Sampling(frames=frames).middles(torch.tensor([length]))[0].numpy()
    np.testing.assert_array_equal(chosen, np.floor((np.arange(frames) + 0.5) * length / frames + 1e-9))


@given(LENGTHS, st.floats(0.3, 1))
def test_random_sampling_is_ordered_and_reaches_both_ends(length, crop):
    torch.manual_seed(0)
    chosen = Sampling(frames=20, crop=crop).random(torch.full((400,), length))
    assert (chosen.diff() >= 0).all()
    assert 0 <= chosen.min() <= 0.02 * length and 0.98 * length - 1 <= chosen.max() < length
    assert (chosen[:, -1] - chosen[:, 0] >= 0.9 * crop * length - 2).all()


@given(st.sampled_from([0.4, 0.5, 0.7, 0.9]), st.integers(2, 64))
def test_the_tests_frames_are_the_mean_of_those_of_training(crop, frames):
    torch.manual_seed(0)
    sampling, lengths = Sampling(frames=frames, crop=crop), torch.full((5000,), 1000)
    np.testing.assert_allclose(sampling.middles(lengths[:1])[0], sampling.random(lengths).float().mean(0), atol=8)


def test_padding_keeps_a_short_clip_and_samples_a_long_one():
    chosen = Sampling(frames=4, mode="pad").middles(torch.tensor([2, 4, 8]))
    assert chosen.tolist() == [[0, 1, -1, -1], [0, 1, 2, 3], [1, 3, 5, 7]]


def batches_of(shapes):
    arrays = [np.random.default_rng(n).normal(size=(*shape, 17, 2)) for n, shape in enumerate(shapes)]
    return Batches(sg.Clips.from_arrays(arrays, range(len(arrays)), layout="coco17"), torch.device("cpu"))


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 12)), min_size=1, max_size=6))
def test_a_batch_holds_the_clips_padded_with_zeros(shapes):
    batches, numbers = batches_of(shapes), np.arange(len(shapes))[::-1]
    batch = batches.take(numbers, Sampling(frames=12, mode="pad"))
    expected = np.zeros(batch.x.shape, np.float32)
    for place, number in enumerate(numbers):
        expected[place, : shapes[number][0], : shapes[number][1]] = batches.clips[number]
    np.testing.assert_array_equal(batch.x, expected)
    present = expected.any((2, 3, 4))
    assert batch.rows.tolist() == np.flatnonzero(present).tolist()
    assert batch.targets.tolist() == numbers.tolist()


def test_an_epoch_has_each_clip_once_in_even_batches():
    batches = batches_of([(1 + (n % 5 == 0), 2) for n in range(97)])
    epoch = batches.shuffled(32)
    assert sorted(np.concatenate(epoch)) == list(range(97))
    assert {len(numbers) for numbers in epoch} == {24, 25}
    assert {(batches.clips.persons[numbers] == 2).sum() for numbers in epoch} == {5}
    assert set(map(frozenset, epoch)) != set(map(frozenset, batches.shuffled(32)))


def test_dropped_joints_are_missing_throughout_and_the_store_is_untouched():
    torch.manual_seed(0)
    batches = batches_of([(1, 5)] * 200)
    missing = ~batches.take(np.arange(200), Sampling(frames=5), random=True, drop_joints=0.2).x.any(-1)
    assert torch.equal(missing.any(2), missing.all(2)) and 0.17 < missing.float().mean() < 0.23
    assert batches.clips.data.all()
