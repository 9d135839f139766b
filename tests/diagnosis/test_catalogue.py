"""Each known mistake is recognised by its own rule alone, and its fixes work."""

from contextlib import suppress

import pytest

import ndviz as nv
from ndviz.diagnosis.evaluation import Unreadable
from ndviz.diagnosis.incident import incident_of
from ndviz.diagnosis.rules import INCIDENT_RULES
from tests.diagnosis.mistakes import MISTAKES, run

pytestmark = pytest.mark.filterwarnings("ignore:In the future:FutureWarning")
each_mistake = pytest.mark.parametrize(
    ("rule", "source", "cause", "fix"), MISTAKES, ids=[mistake[0] for mistake in MISTAKES]
)


def test_every_rule_has_an_example():
    assert {rule.__name__ for rule in INCIDENT_RULES} == {mistake[0] for mistake in MISTAKES}


@each_mistake
def test_the_cause_is_named_and_every_fix_runs(rule, source, cause, fix):
    _, error = run(source)
    found = nv.explain_error(error)
    assert cause in found.cause
    assert found.line in source
    if isinstance(fix, tuple):
        old, new = fix
        assert found.fixes in ((), (new,))
        mended = [source.replace(old, new)]
    else:
        assert found.fixes[0] == fix
        mended = [source.replace(found.line, code) for code in found.fixes]
    for code in mended:
        assert run(code)[1] is None


def rules_that_speak(error):
    incident = incident_of(error)
    names = []
    for rule in INCIDENT_RULES:
        with suppress(Unreadable):
            if rule(incident):
                names.append(rule.__name__)
    return names


@each_mistake
def test_no_other_rule_speaks(rule, source, cause, fix):
    # These two rules are the general forms of rules that come before them.
    general = {"array_as_condition", "chained_comparison"}
    first, *others = rules_that_speak(run(source)[1])
    assert first == rule
    assert set(others) <= general


@each_mistake
def test_every_rule_is_quiet_if_the_line_failed_for_another_reason(rule, source, cause, fix):
    _, error = run(source)
    unrelated = OSError("The disk is full.").with_traceback(error.__traceback__)
    assert rules_that_speak(unrelated) == []
