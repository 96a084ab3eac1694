"""Texts into certificate records."""

import time
from collections.abc import Sequence
from typing import Any

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.errors import describe
from adaptdel_bench.jobs.tasks import Example
from adaptdel_bench.results.manifest import CertifySettings
from adaptdel_bench.results.radii import claims_of
from adaptdel_bench.results.records import CertifyRecord


def certify_examples(
    defense: Defense[Any], job: str, settings: CertifySettings, examples: Sequence[Example]
) -> list[CertifyRecord]:
    """A text that fails gets a record of its error, and the others go on."""
    started = time.perf_counter()
    try:
        certificates = defense.certify([example.text for example in examples], **settings.model_dump())
    except Exception as error:
        if len(examples) == 1:
            return [CertifyRecord(**examples[0].identity(job, defense.unit), error=describe(error))]
        return [
            record for example in examples for record in certify_examples(defense, job, settings, [example])
        ]
    seconds = round((time.perf_counter() - started) / len(examples), 3)
    return [
        CertifyRecord(
            **example.identity(job, defense.unit),
            **claims_of(certificate),
            # Votes, not forward passes: how many of those were shared depends on the batch.
            evaluations=sum(certificate.counts) + defense.samples * sum(certificate.selection_counts),
            seconds=seconds,
        )
        for example, certificate in zip(examples, certificates, strict=True)
    ]
