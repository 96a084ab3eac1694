"""Running a suite: whatever its folder still lacks, then the leaderboard."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from adaptdel_bench.data import chance_warning
from adaptdel_bench.errors import CheckError
from adaptdel_bench.jobs.tasks import Task
from adaptdel_bench.leaderboard import Leaderboard, build_leaderboard, write_leaderboard
from adaptdel_bench.results.folder import RunWriter
from adaptdel_bench.results.rows import RowResults, load_run_rows
from adaptdel_bench.results.violations import find_suspects
from adaptdel_bench.suite.entering import distinct_rows, enter_rows
from adaptdel_bench.suite.environment import describe_environment
from adaptdel_bench.suite.loading import SuiteLike
from adaptdel_bench.suite.pending import Pending, Shard
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.study import Machines, Study

LEADERBOARD_FOLDER = "leaderboard"


@dataclass(frozen=True)
class RunSummary:
    folder: Path
    leaderboard: Leaderboard
    # Records that this call made. The others were already there.
    new_records: int
    # One line for each text whose job failed, and for each violation that stood.
    failures: tuple[str, ...]
    violations: tuple[str, ...]

    def check(self) -> None:
        """Raises CheckError if a violation stood or a job failed."""
        if self.violations:
            raise CheckError(
                f"VIOLATION, {len(self.violations)} in all: {self.violations[0]} Both held "
                "on many new votes, so this "
                "is a bug: in adaptdel-bench, or in a base classifier that sees more than the kept units."
            )
        if self.failures:
            raise CheckError(
                f"{len(self.failures)} of the jobs failed, and are recorded as errors; "
                "running again retries them. "
                f"The first: {self.failures[0]}"
            )


def run_suite(
    suite: SuiteLike,
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    executor: str = "local",
    device: str = "auto",
    shard: str | None = None,
    limit: int | None = None,
    seed: int | None = None,
    publish: bool = False,
    reporter: Reporter | None = None,
) -> RunSummary:
    """Runs a suite file, `"demo"`, or a mapping with a suite file's keys. Only what is missing is done.

    A violation that stands raises CheckError. A text whose job fails is recorded, and listed in the summary.
    With `publish`, the records are compressed and no site is started, for keeping in a repository.
    """
    reporter, machines, part = reporter or Reporter(), Machines(workers, executor, device), Shard.parse(shard)
    study = Study.read(suite, reporter, limit, seed)
    study.check_transfers()
    command = "run_suite(…) in Python"
    if isinstance(suite, str | os.PathLike):
        flags = {"--out": out, "--limit": limit, "--seed": seed, "--shard": shard}
        words = [str(word) for pair in flags.items() if pair[1] is not None for word in pair]
        command = shlex.join(["adaptdel-bench", "run", str(suite), *words, *["--publish"] * publish])
    summary = Run(study, Path(out), machines, reporter, command, shard=part, publish=publish).finish()
    if summary.violations:
        summary.check()
    return summary


@dataclass(frozen=True)
class Run:
    study: Study
    folder: Path
    machines: Machines
    reporter: Reporter
    command: str
    shard: Shard = Shard()  # noqa: RUF009 (frozen)
    publish: bool = False
    # Add to the folder's rows and jobs, where a suite would replace them.
    keep_others: bool = False

    def finish(self) -> RunSummary:
        with RunWriter(self.folder) as writer:
            with self.machines.pool() as pool:
                new_records = self._do_what_is_missing(writer, pool)
            writer.tidy(compress=self.publish)
            self.reporter.progress("Building the leaderboard", 0, None)
            rows = load_run_rows([self.folder])
            board = build_leaderboard(rows)
            # One that is there already must not go stale.
            if not self.publish or (self.folder / LEADERBOARD_FOLDER).exists():
                write_leaderboard(board, self.folder / LEADERBOARD_FOLDER)
        for results in rows:
            self._warn_of_label_order(results)
        return RunSummary(self.folder, board, new_records, _failures(rows), _violations(rows))

    def _do_what_is_missing(self, writer: RunWriter, pool: Pool) -> int:
        study, known = self.study, writer.manifest.rows
        kept = known if self.keep_others else ()
        infos = study.inspect_attacks(pool, self.reporter, known)
        builder = study.builder(self.folder, self.machines.device, self.reporter, kept)
        for blueprint in study.blueprints:
            builder.check_base(blueprint)
        # Models that need no training come first: if one does not fit the data, no hours are lost.
        order = sorted(
            range(len(study.blueprints)), key=lambda number: study.blueprints[number].recipe is not None
        )
        built = {number: builder.build(study.blueprints[number]) for number in order}
        rows = study.assign(
            distinct_rows([built[number] for number in sorted(built)], self.reporter), infos, kept
        )
        manifest = enter_rows(writer.manifest, rows, self.keep_others, self.reporter)
        environment = describe_environment(self.machines.device, self.machines.executor)
        commands = dict.fromkeys((*(manifest.commands if self.keep_others else ()), self.command))
        environments = (*(old for old in manifest.environments if old != environment), environment)
        writer.save_manifest(
            manifest.model_copy(update={"commands": tuple(commands), "environments": environments})
        )

        pending = [Pending(ready, writer.records, self.shard) for ready in rows]
        entered = {row.id: row for row in manifest.rows}
        sources = [*(ready.row for ready in rows), *kept]
        made = self._work(writer, pool, "Certifying", (row.certify() for row in pending))
        made += self._work(writer, pool, "Attacking", (row.attack(study.attacks) for row in pending))
        made += self._work(
            writer, pool, "Replaying attacks", (row.transfer(study.attacks, sources) for row in pending)
        )
        suspects = (row.recheck(entered[row.ready.row.id]) for row in pending)
        return made + self._work(writer, pool, "Testing suspected violations again", suspects)

    def _work(self, writer: RunWriter, pool: Pool, activity: str, groups: Iterable[Iterable[Task]]) -> int:
        tasks = [task for group in groups for task in group]
        total, done = sum(len(task.examples) for task in tasks), 0
        if tasks:
            self.reporter.progress(activity, 0, total)
        for records in pool.run(tasks):
            writer.append(records)
            done += len(records)
            self.reporter.progress(activity, done, total)
        return done

    def _warn_of_label_order(self, results: RowResults) -> None:
        verdicts = [
            record.correct for record in results.certificates() if record and record.prediction is not None
        ]
        if not verdicts and results.row.attacks:
            attempts = results.attempts(results.row.attacks[0])
            verdicts = [record.outcome != "already_wrong" for record in attempts if record]
        if warning := chance_warning(sum(verdicts), len(verdicts), len(results.data.label_names)):
            self.reporter.note(f"{results.row.name}: {warning}")


def _failures(rows: Sequence[RowResults]) -> tuple[str, ...]:
    return tuple(
        f"{results.place(index)}, {job}: {record.error}"
        for results in rows
        for job, records in results.by_job()
        for index, record in enumerate(records)
        if record and record.error
    ) + tuple(
        f"{results.place(suspect.index)}, testing a violation again: {suspect.recheck.error}"
        for results in rows
        for suspect in find_suspects(results)
        if suspect.recheck and suspect.recheck.error
    )


def _violations(rows: Sequence[RowResults]) -> tuple[str, ...]:
    return tuple(
        f"{results.place(suspect.index)}: {suspect}"
        for results in rows
        for suspect in find_suspects(results)
        if suspect.stands
    )
