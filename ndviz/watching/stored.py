"""Brings the record of a run that an earlier release pickled up to date."""

from dataclasses import MISSING, fields
from typing import Any

from ndviz.watching.ledger import Ledger
from ndviz.watching.operators import POLES
from ndviz.watching.record import Doubt, Record
from ndviz.watching.step import UNWATCHED


def migrate(record: Record) -> None:
    if hasattr(record, "doubts"):
        return
    _add_missing_fields(record)
    vars(record.ledger).update(vars(Ledger()) | vars(record.ledger))
    for _, taint in record.outcome:
        _add_missing_fields(taint)
    birth = record.culprit
    while birth:
        _add_missing_fields(birth)
        birth.is_overflow = bool(birth.step.inf) and birth.step.operator not in POLES
        birth = birth.inside
    for step in record.ledger.faults:
        if step.name == "result":
            step.name = UNWATCHED
    if not record.culprit:
        # That release did not note what became of a NaN that is not in the outcome.
        record.doubts = [Doubt("unread", step) for step in record.ledger.faults]


def _add_missing_fields(instance: Any) -> None:
    for field in fields(instance):
        if hasattr(instance, field.name):
            continue
        if field.default_factory is MISSING:
            setattr(instance, field.name, field.default)
        else:
            setattr(instance, field.name, field.default_factory())
