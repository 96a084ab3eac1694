"""A certificate, and how it follows from vote counts alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.neighbours import Bound
from adaptdel_bench.smoothing.noise import Gaussian, Masking, Noise, NoNoise
from adaptdel_bench.smoothing.operations import ALL_OPERATIONS, Operation, ThreatModel
from adaptdel_bench.smoothing.radius import certified_radius, radius_cap
from adaptdel_bench.smoothing.region import DEFAULT_VOCABULARY, log10_region_size
from adaptdel_bench.smoothing.rivals import gaussian_radius, masking_radius
from adaptdel_bench.smoothing.schedules import Schedule
from adaptdel_bench.smoothing.statistics import probability_bounds, top_class
from adaptdel_bench.smoothing.units import Unit


@dataclass(frozen=True)
class Certificate:
    """No text within `radius` edits of the threat model gets another class than `label`.

    This is wrong with a chance of at most the α that was asked for. Both are None on abstention.
    """

    label: int | None
    radius: int | None
    threat_model: ThreatModel
    length: int
    selection_counts: tuple[int, ...]
    counts: tuple[int, ...]
    # The level of the two bounds: all of α, or this look's share of it.
    level: float
    top_lower: float
    runner_up_upper: float
    # Gaussian smoothing certifies this instead of edits.
    l2_radius: float | None = None

    @property
    def abstained(self) -> bool:
        return self.label is None

    @property
    def capped(self) -> bool:
        """The search stopped at its cap: the true radius may be larger."""
        return self.radius == radius_cap(self.length)

    @property
    def character_radius(self) -> int | None:
        """The character edits covered. One of them changes at most two words."""
        if self.radius is None or self.threat_model.operations != ALL_OPERATIONS:
            return None
        return self.radius // 2 if self.threat_model.unit == "word" else self.radius

    def log10_region_size(self, vocabulary: int | None = None) -> float | None:
        """log₁₀ of the number of texts covered. None unless all three edits are allowed."""
        if self.radius is None or self.threat_model.operations != ALL_OPERATIONS:
            return None
        size = DEFAULT_VOCABULARY[self.threat_model.unit] if vocabulary is None else vocabulary
        return log10_region_size(self.length, self.radius, size)


def threat_model_of(noise: Noise, unit: Unit, operations: tuple[Operation, ...] | None) -> ThreatModel:
    """What `noise` certifies when asked for `operations`; None asks for all that it can."""
    if isinstance(noise, Gaussian):
        return ThreatModel(unit, ())
    if isinstance(noise, Masking):
        if operations is not None and "sub" not in operations:
            raise InputError("Random masking certifies substitutions only. Include sub in the operations.")
        return ThreatModel(unit, ("sub",))
    return ThreatModel(unit, operations or ALL_OPERATIONS)


@dataclass(frozen=True)
class Certifier:
    """Turns counts into certificates for one kind of noise. It needs no model."""

    noise: Noise
    threat_model: ThreatModel
    bound: Bound = "exact"

    def radius(self, length: int, top_lower: float, runner_up_upper: float) -> int | None:
        if top_lower <= runner_up_upper:
            return None
        if isinstance(self.noise, Schedule):
            operations = self.threat_model.operations
            return certified_radius(self.noise, length, top_lower, runner_up_upper, operations, self.bound)
        if isinstance(self.noise, Masking):
            return masking_radius(length, self.noise.kept(length), top_lower, runner_up_upper)
        return 0

    def certificate(
        self, length: int, selection_counts: Sequence[int], counts: Sequence[int], level: float
    ) -> Certificate:
        top = top_class(selection_counts)
        # Without noise, the one vote is the prediction itself.
        lower, upper = (
            (1.0, 0.0) if isinstance(self.noise, NoNoise) else probability_bounds(counts, top, level)
        )
        radius = self.radius(length, lower, upper)
        l2_radius = None
        if radius is not None and isinstance(self.noise, Gaussian):
            l2_radius = gaussian_radius(self.noise.sigma, lower, upper)
        return Certificate(
            label=None if radius is None else top,
            radius=radius,
            threat_model=self.threat_model,
            length=length,
            selection_counts=tuple(selection_counts),
            counts=tuple(counts),
            level=level,
            top_lower=lower,
            runner_up_upper=upper,
            l2_radius=l2_radius,
        )
