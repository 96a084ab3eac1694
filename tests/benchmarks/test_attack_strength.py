"""How close the influence attack comes to the certificate, and what attacks cost."""

import time
from contextlib import nullcontext

import numpy as np
import pytest

from adaptdel_bench import SmoothedClassifier, load_model
from adaptdel_bench.classifiers.base import VoteBatch
from adaptdel_bench.jobs import attack as attack_job
from adaptdel_bench.jobs.catalogue import find_attack
from adaptdel_bench.jobs.tasks import Example
from adaptdel_bench.results.manifest import AttackSettings

from .baselines import SCHEDULE


def opaque(linear):
    """The linear model as a function on strings, which shows neither weights nor vocabulary."""

    def scores(strings):
        ids = {}
        batch = VoteBatch.of([[ids.setdefault(word, len(ids)) for word in text.split()] for text in strings])
        return linear.scores(linear.encode(list(ids), "word"), batch)

    return scores


def examples(imdb, count):
    return [
        Example(text=text, label=label)
        for text, label in zip(imdb[1].texts[:count], imdb[1].labels, strict=False)
    ]


@pytest.mark.parametrize("join", [True, False], ids=["joined words", "single words"])
def test_influence_closes_in_on_the_certificate(benchmark, imdb, linear_folder, join):
    from adaptdel_attacks import influence

    own = load_model(linear_folder)
    model = SmoothedClassifier(opaque(own.base), SCHEDULE)
    recipe = attack_job.Recipe(
        "influence", "", "any", False, lambda wrapper: influence.attack(wrapper, join=join)
    )
    attacker = attack_job.Attacker(model, recipe, "benchmark", AttackSettings(), seconds=600)

    def attack_all():
        measured = []
        for example in examples(imdb, 200):
            certificate, before = own.certify(example.text), model.votes_drawn
            if certificate.label == example.label:
                distance = attacker.attack(example).distance
                measured.append(
                    (
                        (np.inf if distance is None else distance) / (certificate.radius + 1),
                        model.votes_drawn - before,
                    )
                )
        return measured

    measured = benchmark.pedantic(attack_all, rounds=1)
    ratio, votes = np.median(measured, axis=0)
    print(
        f"\n{len(measured)} of 200 certified as correct: median ratio {ratio:.3f}, median votes {votes:,.0f}"
    )
    assert ratio >= 1
    if join:
        assert ratio <= 1.15
        assert votes <= 30_000


def test_shared_draws_save_forward_passes(benchmark, imdb, linear_folder):
    model = SmoothedClassifier(opaque(load_model(linear_folder).base), SCHEDULE)
    attacker = attack_job.Attacker(
        model, attack_job.load_recipe(find_attack("deepwordbug")), "benchmark", AttackSettings(), 600
    )
    answer, spent = model.attack_shares, np.zeros(2)

    def metered(*arguments):
        before = np.array([model.votes_drawn, model.evaluations])
        shares = answer(*arguments)
        spent[:] += np.array([model.votes_drawn, model.evaluations]) - before
        return shares

    model.attack_shares = metered
    benchmark.pedantic(lambda: [attacker.attack(example) for example in examples(imdb, 50)], rounds=1)
    print(
        f"\nqueries drew {spent[0]:,.0f} votes for {spent[1]:,.0f} passes: "
        f"{spent[0] / spent[1]:.1f} times fewer"
    )
    print(f"with confirmations: {model.votes_drawn / model.evaluations:.1f} times fewer")
    assert spent[0] / spent[1] >= 10


def test_fast_bookkeeping_against_textattacks_own(benchmark, imdb, linear_folder, monkeypatch):
    recipe = attack_job.load_recipe(find_attack("deepwordbug"))
    attacker = attack_job.Attacker(load_model(linear_folder), recipe, "benchmark", AttackSettings(), 600)

    def timed():
        started = time.process_time()
        records = [attacker.attack(example) for example in examples(imdb, 15)]
        milliseconds = 1000 * (time.process_time() - started) / sum(record.queries for record in records)
        return milliseconds, [record.model_dump(exclude={"seconds"}) for record in records]

    ours, our_records = benchmark.pedantic(timed, rounds=1)
    monkeypatch.setattr(attack_job, "fast_bookkeeping", nullcontext)
    stock, stock_records = timed()
    print(f"\na query takes {ours:.2f} ms, and {stock:.2f} ms with TextAttack's own bookkeeping")
    assert our_records == stock_records
    assert stock / ours > 2
