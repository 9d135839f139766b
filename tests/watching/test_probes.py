"""Probed code does what the original does, on each version of Python."""

import argparse
import ast
import difflib
import fractions
import inspect
import statistics
import textwrap
import threading
from types import FunctionType

import pytest

from ndviz.watching import probes


class Listener:
    def __init__(self):
        self.heard = []

    def before(self, frame, operation):
        self.heard.append(operation)

    def after(self, frame, result):
        self.heard.append(result)


def functions_of(module):
    for value in vars(module).values():
        members = vars(value).values() if inspect.isclass(value) else [value]
        for member in members:
            if type(member) is FunctionType and member.__module__ == module.__name__:
                yield member


def parse_arguments():
    parser = argparse.ArgumentParser(prog="p", exit_on_error=False)
    parser.add_argument("--size", type=int, nargs="+", help="a long text " * 9)
    with pytest.raises(argparse.ArgumentError) as refusal:
        parser.parse_args(["--size", "x"])
    return parser.parse_args(["--size", "1", "2"]), parser.format_help(), str(refusal.value)


@pytest.mark.parametrize(
    ("module", "work"),
    [
        (argparse, parse_arguments),
        (ast, lambda: ast.dump(ast.parse(inspect.getsource(textwrap)), indent=1)),
        (difflib, lambda: list(difflib.ndiff(["one", "two", "three"], ["ore", "tree", "emu"]))),
        (fractions, lambda: str(fractions.Fraction("3.25") ** 2 / 7 - fractions.Fraction(1, 3))),
        (statistics, lambda: (statistics.stdev([1, 2.5, 7]), statistics.quantiles(range(30)))),
    ],
)
def test_the_standard_library_gives_the_same_results_with_probes(module, work):
    listener = Listener()
    with probes.listening(listener):
        for function in functions_of(module):
            probes.add_probes(function)
        result = work()
    assert len(listener.heard) > 10
    assert result == work()


def test_a_listener_gets_the_operands_of_each_form_of_call():
    def function(items, options):
        items.sort(reverse=True)
        items[:1] = [max(*items, **options)]
        return min(*items)

    listener = Listener()
    with probes.listening(listener):
        probes.add_probes(function)
        assert function(items := [1, -3], {"key": abs}) == -3
    sort, _, largest, three, store, _, smallest, _ = listener.heard
    assert (sort.callee.__self__, sort.kwargs) == (items, {"reverse": True})
    assert (largest.callee, largest.args, largest.kwargs, three) == (max, (1, -3), {"key": abs}, -3)
    assert tuple(store.args) == (items, slice(None, 1), [-3])
    assert (smallest.callee, smallest.args, smallest.kwargs) == (min, (-3, -3), {})


def test_another_thread_runs_probed_code_unheard():
    def function():
        results.append(1 + len(results))

    listener, results = Listener(), []
    with probes.listening(listener):
        probes.add_probes(function)
        thread = threading.Thread(target=function)
        thread.start()
        thread.join()
    assert results == [1]
    assert not listener.heard
