"""Evaluates each side of every equation that a picture spells out."""

import re

import numpy as np

from ndviz.display.explain.origins import OriginColours
from ndviz.display.explain.spelling import Speller

# In an equation, these take the numbers one by one, where NumPy takes a list of them.
FOLDS = {
    *("sum", "prod", "mean", "average", "std", "var", "min", "max", "amin", "amax", "ptp", "any"),
    *("all", "argmin", "argmax", "count_nonzero", "median", "quantile", "percentile"),
}
UNUSED = 7.0
"""Any value will do for an operand that is said not to matter."""


def of_numbers(function):
    return lambda *numbers, **options: function(np.array(numbers), **options)


class Ufunc:
    def __init__(self, ufunc):
        self.ufunc, self.reduce = ufunc, of_numbers(ufunc.reduce)

    def __call__(self, *numbers):
        return self.ufunc(*numbers)


class Names(dict):
    """The arrays, and then each function under the name that NumPy or `library` has for it."""

    def __init__(self, arrays, library):
        super().__init__(arrays, UNUSED=UNUSED)
        self.library = library

    def __missing__(self, name):
        if name.removeprefix("nan") in FOLDS:
            return of_numbers(getattr(np, name))
        if name in ("norm", "vector_norm"):
            return of_numbers(getattr(np.linalg, name))
        if name == "logsumexp":
            return of_numbers(np.logaddexp.reduce)
        found = self.library(name) or getattr(np, name)
        return Ufunc(found) if isinstance(found, np.ufunc) else found


def check_equations(explanation, library=lambda name: None, most_elements=40):
    """Gives how many sides were checked, beyond each element's name and its value."""
    trace = explanation._trace
    assert trace.error is None
    speller = Speller(trace, OriginColours(trace))
    drawn = [step for step in trace.arrays if step.values is not None]
    labels = {step.label: f"array{step.number}" for step in drawn}
    arrays = {labels[step.label]: step.values[()] for step in drawn}
    names = Names(arrays, library)
    label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    checked = 0
    for step in drawn:
        for element in range(0, step.size, 1 + step.size // most_elements):
            sentence = speller.sentence(step, element)
            sides = sentence.partition("; ")[0].split(" = ")
            value = step.values.reshape(-1)[element]
            for side in sides:
                if "more…" in side:
                    continue
                code = re.sub(rf"(?<![\w.])({label})(?![\w(.])", lambda m: labels[m[0]], side)
                with np.errstate(all="ignore"):
                    computed = eval(code.replace("…", "UNUSED"), {"__builtins__": {}}, names)
                assert np.isclose(
                    complex(computed), complex(value), rtol=1e-4, atol=1e-5, equal_nan=True
                ), sentence
            checked += max(len(sides) - 2, 0)
    return checked
