"""A suite that has been read and checked whole, and the workers that will run it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from adaptdel_bench.classifiers.device_names import check_device
from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.results.manifest import AttackInfo, Row
from adaptdel_bench.suite.assigning import (
    NOTHING_TO_TRANSFER,
    PlannedAttack,
    assign_jobs,
    plan_attacks,
    texts_needed,
)
from adaptdel_bench.suite.blueprints import Blueprint, draw_blueprints
from adaptdel_bench.suite.building import Builder, ReadyRow
from adaptdel_bench.suite.loading import SuiteLike, load_suite
from adaptdel_bench.suite.local import LocalExecutor
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.ray_executor import RayExecutor
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.schema import Suite

EXECUTORS = ("local", "ray")


@dataclass(frozen=True)
class Machines:
    workers: int | None = None
    executor: str = "local"
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.executor not in EXECUTORS:
            raise unknown("executor", self.executor, EXECUTORS)
        if self.workers is not None and self.workers < 1:
            raise InputError(f"workers must be at least 1, not {self.workers}.")
        check_device(self.device)

    @contextmanager
    def pool(self) -> Iterator[Pool]:
        pool = Pool((RayExecutor if self.executor == "ray" else LocalExecutor)(self.workers, self.device))
        try:
            yield pool
        finally:
            pool.close()


@dataclass(frozen=True)
class Study:
    suite: Suite
    attacks: dict[str, PlannedAttack]
    blueprints: list[Blueprint]

    @classmethod
    def read(
        cls, source: SuiteLike, reporter: Reporter, limit: int | None = None, seed: int | None = None
    ) -> "Study":
        """`limit` replaces the number of texts to certify, and caps the number to attack."""
        suite, folder = load_suite(source)
        if seed is not None:
            suite = suite.model_copy(update={"seed": seed})
        attacks = plan_attacks(suite, folder)
        if limit is not None:
            suite = suite.model_copy(update={"certify": suite.certify.model_copy(update={"limit": limit})})
            attacks = {name: attack.capped(limit) for name, attack in attacks.items()}
        reporter.progress("Reading the data", 0, None)
        return cls(suite, attacks, draw_blueprints(suite, folder, reporter))

    def check_transfers(self) -> None:
        """That the suite has a row for each transfer to replay, before anything is trained."""
        rows = [name for row in self.blueprints for name in (row.name, row.family, str(row.noise))]
        transfers = [attack for attack in self.attacks.values() if attack.ref.kind == "transfer"]
        if transfers and len(transfers) == len(self.attacks):
            raise InputError(NOTHING_TO_TRANSFER)
        for attack in transfers:
            if attack.ref.target not in rows:
                raise unknown(
                    "row to transfer from", attack.ref.target, [row.name for row in self.blueprints]
                )

    def inspect_attacks(
        self, pool: Pool, reporter: Reporter, known: Sequence[Row] = ()
    ) -> dict[str, AttackInfo]:
        """Has a worker build each attack, unless a row that is `known` already ran the same code."""
        described = {(job.attack.name, job.attack.source): job.attack for row in known for job in row.attacks}
        infos: dict[str, AttackInfo] = {}
        for name, attack in self.attacks.items():
            if attack.ref.kind != "transfer":
                reporter.progress(
                    "Loading TextAttack and checking the attacks", len(infos), len(self.attacks)
                )
                infos[name] = described.get((name, attack.ref.source_hash())) or pool.inspect(attack.ref)
        return infos

    def builder(self, out: Path, device: str, reporter: Reporter, known: Sequence[Row] = ()) -> Builder:
        """It takes enough texts for the rows that are `known` too, whose suspects may need a second test."""
        needed = texts_needed(self.suite, self.attacks.values())
        limit = None if needed is None else max([needed, *(job.limit for row in known for job in row.jobs)])
        return Builder(out, self.suite.seed, device, limit, reporter)

    def assign(
        self, rows: Sequence[ReadyRow], infos: dict[str, AttackInfo], kept: Sequence[Row] = ()
    ) -> list[ReadyRow]:
        return assign_jobs(rows, self.suite, self.attacks, infos, kept)
