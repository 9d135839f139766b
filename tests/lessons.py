"""Runs each notebook once for all the tests that need it."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from tools.site.notebooks import executed, read

ROOT = Path(__file__).resolve().parents[1]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))


@dataclass(frozen=True)
class Exercise:
    attempt: str
    check: str
    solution: str


@dataclass(frozen=True)
class Run:
    """`verdicts` has, for each exercise, the cells that checked it unsolved and then solved."""

    notebook: NotebookNode
    verdicts: list[tuple[NotebookNode, NotebookNode]]


def exercises_in(notebook):
    for cell, following in pairwise(notebook.cells):
        if "exercise" in cell.metadata.get("tags", ()):
            attempt, check = cell.source.rsplit("\n", 1)
            (solution,) = re.findall(r"```python\n(.*?)```", following.source, re.DOTALL)
            yield Exercise(attempt, check, solution)


@cache
def run_of(path):
    """The notebook runs as it is. Its exercises are checked afterwards, in the same kernel."""
    notebook = read(path)
    length = len(notebook.cells)
    notebook.cells += [
        new_code_cell(f"{code}\nprint(bool({exercise.check}))")
        for exercise in exercises_in(notebook)
        for code in (exercise.attempt, exercise.solution)
    ]
    notebook = executed(notebook, path.parent)
    notebook.cells, checks = notebook.cells[:length], notebook.cells[length:]
    return Run(notebook, list(zip(checks[::2], checks[1::2], strict=True)))
