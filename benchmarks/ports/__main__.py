"""The tables of docs/tolerance.md: `python -m benchmarks.ports [--cache FOLDER]`.

It downloads 13 models. With `--cache`, their outputs are kept, so that each is run only once.
"""

import argparse
import pickle
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

import ndviz as nv
from benchmarks.assert_close import passes
from benchmarks.ports import fresh, layers, pretrained, to_jax
from benchmarks.ports.case import DTYPES
from benchmarks.timing import print_table


def torch_assert_close(actual, expected):
    """By default PyTorch refuses a narrow result against a wide reference, so that check is off.

    It cannot promote a float8, so there the check stays on.
    """
    torch.testing.assert_close(actual, expected, check_dtype=actual.itemsize == 1)


@dataclass(frozen=True)
class Outcome:
    """Whether each of the two passes a port."""

    ours: bool
    torchs: bool

    def __str__(self):
        return " / ".join("pass" if passed else "fail" for passed in (self.ours, self.torchs))


def outcome_of(actual, expected):
    checks = nv.assert_close, torch_assert_close
    return Outcome(*(passes(check, actual, expected) for check in checks))


def cached(folder, name, make_cases):
    path = folder / f"{name}.pickle" if folder else None
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    cases = list(make_cases())
    if path:
        path.write_bytes(pickle.dumps(cases))
    return cases


class Scores:
    def __init__(self, cases):
        self.correct = defaultdict(dict)
        self.mistakes = defaultdict(dict)
        for case in cases:
            outcome = outcome_of(case.correct, case.expected)
            # A port with several seeds passes only if every seed does.
            before = self.correct[case.name].get(case.dtype, outcome)
            both = Outcome(before.ours and outcome.ours, before.torchs and outcome.torchs)
            self.correct[case.name][case.dtype] = both
            for mistake, actual in case.mistakes.items():
                self.mistakes[case.name, mistake][case.dtype] = outcome_of(actual, case.expected)

    def print_totals(self):
        correct = [one for row in self.correct.values() for one in row.values()]
        wrong = [one for row in self.mistakes.values() for one in row.values()]
        telling = [
            one
            for (name, _), row in self.mistakes.items()
            for dtype, one in row.items()
            if self.correct[name][dtype].torchs and not one.torchs
        ]
        rows = [
            ["Correct ports that pass", *tally(correct, True)],
            [f"Mistakes that fail ({len(self.mistakes)}, in three types)", *tally(wrong, False)],
            ["Those that PyTorch tells from the correct port", *tally(telling, False)],
        ]
        print_table(["", "Of", "ndviz", "PyTorch"], rows)

    def print_tables(self):
        types = [*DTYPES]
        if any("float64" in row for row in self.correct.values()):
            types.insert(0, "float64")
        rows = [[name, *(row.get(t, "") for t in types)] for name, row in self.correct.items()]
        print_table(["Correct port", *types], rows)
        rows = [[*key, *(row[t] for t in DTYPES)] for key, row in self.mistakes.items()]
        print_table(["In", "Mistake", *DTYPES], rows)

    def print_missed(self):
        missed = {key: [t for t in DTYPES if row[t].ours] for key, row in self.mistakes.items()}
        rows = [[*key, ", ".join(types)] for key, types in missed.items() if types]
        print_table(["In", "Mistake", "ndviz passes it in"], rows)


def tally(outcomes, wanted):
    ours = sum(one.ours == wanted for one in outcomes)
    return len(outcomes), ours, sum(one.torchs == wanted for one in outcomes)


def cases_of(ports, models, single_layers, folder):
    for name in ports:
        yield from cached(folder, name, partial(to_jax.cases, name))
    for name, model in models.items():
        yield from cached(folder, name, partial(pretrained.cases, name, model))
    for name, layer in single_layers.items():
        yield from layers.cases(name, layer)


def print_heads(folder):
    (case,) = cached(folder, "heads", pretrained.every_head)
    outcomes = [outcome_of(actual, case.expected) for actual in case.mistakes.values()]
    print(f"The correct model: {outcome_of(case.correct, case.expected)}\n")
    print_table(["", "Of", "ndviz", "PyTorch"], [["Lost heads that fail", *tally(outcomes, False)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="a folder of your own, for the outputs")
    folder = parser.parse_args().cache
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    groups = {
        "The cases from which the limits were chosen": (
            to_jax.PORTS,
            pretrained.MODELS,
            layers.LAYERS,
        ),
        "Fresh cases": ({}, pretrained.FRESH_MODELS, fresh.LAYERS),
    }
    for title, group in groups.items():
        print(f"## {title}\n")
        scores = Scores(cases_of(*group, folder))
        scores.print_totals()
        scores.print_tables()
        scores.print_missed()
    print("## Each attention head of distilgpt2, in bfloat16\n")
    print_heads(folder)


if __name__ == "__main__":
    main()
