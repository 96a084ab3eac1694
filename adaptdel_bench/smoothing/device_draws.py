"""The draws of `draws.py`, computed by torch on any device.

torch has no arithmetic on unsigned 64-bit integers, so the same bits are held as int64.
"""

import math

import torch
from torch import Tensor

from adaptdel_bench.smoothing.draws import GOLDEN_STEP, LONGEST_GAP, MULTIPLIERS, SHIFTS


def mix(values: Tensor) -> Tensor:
    """Scrambles 64-bit integers in place."""
    values ^= _shifted(values, SHIFTS[0])
    values *= _signed(MULTIPLIERS[0])
    values ^= _shifted(values, SHIFTS[1])
    values *= _signed(MULTIPLIERS[1])
    values ^= _shifted(values, SHIFTS[2])
    return values


def random_bits(key: int, start: int, count: int, device: str) -> Tensor:
    """Draws `start` to `start + count - 1` of the stream `key`."""
    counters = torch.arange(start + 1, start + count + 1, device=device)
    return mix(counters.mul_(_signed(GOLDEN_STEP)).add_(_signed(key)))


def uniform(bits: Tensor) -> Tensor:
    """Uniform on (0, 1], from the top 53 bits."""
    return _shifted(bits, 11).double().add_(1.0).mul_(2.0**-53)


class DeviceDeletionSampler:
    """Gives the votes of `DeletionSampler` as tensors on `device`.

    Two libraries' logarithms can differ in the last bit, which moves about one gap in 10¹⁵.
    """

    def __init__(self, key: int, length: int, rate: float, device: str) -> None:
        self._key, self._length, self._rate, self._device = key, length, rate, device
        self._drawn = 0
        # Kept places that are drawn but not yet taken, and the last of them, from the start of the next vote.
        self._ahead = torch.empty(0, dtype=torch.int64, device=device)
        self._last = -1

    def take(self, votes: int) -> tuple[Tensor, Tensor]:
        starts = torch.arange(votes + 1, device=self._device) * self._length
        if self._length == 0:
            return self._ahead, starts
        end = votes * self._length
        while self._last < end:
            self._draw_towards(end)
        offsets = torch.searchsorted(self._ahead, starts)
        taken = int(offsets[-1])
        places, self._ahead = self._ahead[:taken], self._ahead[taken:] - end
        self._last -= end
        return places % self._length, offsets

    def _draw_towards(self, end: int) -> None:
        expected = (end - self._last) * (1 - self._rate)
        count = int(expected + 4 * math.sqrt(expected)) + 8
        gaps = uniform(random_bits(self._key, self._drawn, count, self._device)).log_()
        gaps *= 1 / math.log(self._rate) if self._rate else 0.0
        places = gaps.clamp_(max=LONGEST_GAP).long().add_(1).cumsum_(0).add_(self._last)
        self._ahead = torch.cat([self._ahead, places])
        self._last = int(places[-1])
        self._drawn += count


def _signed(value: int) -> int:
    return value - 2**64 if value >= 2**63 else value


def _shifted(values: Tensor, bits: int) -> Tensor:
    """A right shift that brings in zeros, where torch's own repeats the sign."""
    return (values >> bits).bitwise_and_(2 ** (64 - bits) - 1)
