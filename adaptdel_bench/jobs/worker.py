"""A worker: it holds one model and its recipes, and answers requests that are plain JSON."""

import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.storage import load_model
from adaptdel_bench.errors import InputError, describe
from adaptdel_bench.jobs.catalogue import AttackRef
from adaptdel_bench.jobs.certify import certify_examples
from adaptdel_bench.jobs.recheck import recheck
from adaptdel_bench.jobs.tasks import TASK, AttackTask, CertifyTask, ModelSpec, Task
from adaptdel_bench.jobs.transfer import replay
from adaptdel_bench.results.manifest import AttackInfo
from adaptdel_bench.results.records import Record

if TYPE_CHECKING:
    from adaptdel_bench.jobs.attack import Attacker

Message = dict[str, Any]


def kill_group(leader: int) -> None:
    """Ends a worker and any process that its recipe started, which would hold the worker's pipes open."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(leader, signal.SIGKILL)
        else:
            os.kill(leader, signal.SIGTERM)


def load_spec(spec: ModelSpec) -> Defense[Any]:
    options = spec.model_dump(include={"unit", "seed", "device", "precision", "accelerate"})
    return load_model(spec.source, spec.defense, **options)


def inspect_attack(attack: AttackRef) -> AttackInfo:
    """Raises InputError if the attack cannot run here."""
    from adaptdel_bench.jobs.attack import load_recipe

    recipe = load_recipe(attack)
    recipe.check(trial_run=attack.kind == "stock")
    return AttackInfo(
        name=attack.name,
        source=attack.source_hash(),
        title=recipe.title,
        level=recipe.level,
        keeps_meaning=recipe.keeps_meaning,
    )


class Worker:
    """`prepare` loads what a task needs, so that the deadline of `run` times only the work."""

    def __init__(self) -> None:
        self._loaded: tuple[ModelSpec, Defense[Any]] | None = None
        self._attackers: dict[tuple[str, float], Attacker] = {}

    def answer(self, request: Message) -> Message:
        try:
            if "inspect" in request:
                return {"info": inspect_attack(AttackRef.model_validate(request["inspect"])).model_dump()}
            if "prepare" in request:
                self._prepare(TASK.validate_python(request["prepare"]))
                return {}
            return {
                "records": [
                    record.model_dump(mode="json")
                    for record in self.run(TASK.validate_python(request["run"]))
                ]
            }
        except InputError as error:
            return {"bad_input": str(error)}
        except Exception as error:
            return {"failure": describe(error)}

    def run(self, task: Task) -> list[Record]:
        defense = self._prepare(task)
        try:
            if isinstance(task, CertifyTask):
                return list(certify_examples(defense, task.job, task.settings, task.examples))
            if not isinstance(task, AttackTask):
                return [recheck(defense, task)]
            if task.attack.kind == "transfer":
                return [replay(defense, task)]
            return [self._attackers[task.job, task.seconds].attack(example) for example in task.examples]
        except Exception as error:
            return task.failed(describe(error))

    def _prepare(self, task: Task) -> Defense[Any]:
        if self._loaded is None or self._loaded[0] != task.model:
            self._loaded, self._attackers = None, {}
            defense = load_spec(task.model)
            if defense.base.fingerprint() != task.model.fingerprint:
                raise InputError(f"The model {task.model.source} changed while the run went on. Run again.")
            self._loaded = task.model, defense
        defense = self._loaded[1]
        is_recipe = isinstance(task, AttackTask) and task.attack.kind != "transfer"
        if isinstance(task, AttackTask) and is_recipe and (task.job, task.seconds) not in self._attackers:
            from adaptdel_bench.jobs.attack import Attacker, load_recipe

            attacker = Attacker(defense, load_recipe(task.attack), task.job, task.settings, task.seconds)
            self._attackers[task.job, task.seconds] = attacker
        return defense
