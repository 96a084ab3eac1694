"""The kinds of noise that a defense can use, besides a deletion schedule."""

from dataclasses import dataclass

from adaptdel_bench.smoothing.schedules import Schedule, check_positive, check_rate, spell_numbers


@dataclass(frozen=True)
class NoNoise:
    family = "none"

    def __str__(self) -> str:
        return "none"


@dataclass(frozen=True)
class Masking:
    """RanMASK (Zeng et al., 2023): all but a uniformly drawn set of units are masked."""

    family = "mask"
    rate: float

    def __post_init__(self) -> None:
        check_rate("The masking rate", self.rate)

    def kept(self, length: int) -> int:
        return round((1 - self.rate) * length)

    def __str__(self) -> str:
        return f"mask:rate={spell_numbers([self.rate])}"


@dataclass(frozen=True)
class Gaussian:
    """Gaussian noise on a transformer's input embeddings (Cohen et al., 2019)."""

    family = "gaussian"
    sigma: float

    def __post_init__(self) -> None:
        check_positive("sigma", self.sigma)

    def __str__(self) -> str:
        return f"gaussian:sigma={spell_numbers([self.sigma])}"


Noise = Schedule | NoNoise | Masking | Gaussian
