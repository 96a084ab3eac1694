import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from adaptdel_bench.smoothing import device_draws, draws

pytestmark = pytest.mark.slow


def test_the_hash_gives_the_published_outputs_of_splitmix64(device):
    bits = device_draws.random_bits(0, 0, 2, device).cpu().numpy().view(np.uint64)
    assert bits.tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_the_hash_is_that_of_numpy(device):
    values = np.random.default_rng(0).integers(0, 2**64, 10_000, dtype=np.uint64)
    values[:4] = [0, 2**63 - 1, 2**63, 2**64 - 1]
    signed = torch.tensor(values.view(np.int64), device=device)
    assert_array_equal(device_draws.uniform(signed).cpu(), draws.uniform(values))
    assert_array_equal(device_draws.mix(signed).cpu().numpy().view(np.uint64), draws.mix(values))


@pytest.mark.parametrize("rate", [0.0, 0.3, 0.9, 0.999, 1 - 1e-15])
def test_votes_are_those_of_numpy_however_they_are_taken(device, rate):
    rng = np.random.default_rng(1)
    for length in (0, 1, 7, 240, 5000):
        key = int(rng.integers(0, 2**64, dtype=np.uint64))
        expected = draws.DeletionSampler(key, length, rate)
        sampler = device_draws.DeviceDeletionSampler(key, length, rate, device)
        for votes in (3, 0, 1, 100, 17):
            for ours, theirs in zip(sampler.take(votes), expected.take(votes), strict=True):
                assert (ours.device.type, ours.dtype) == (device, torch.int64)
                assert_array_equal(ours.cpu(), theirs)
