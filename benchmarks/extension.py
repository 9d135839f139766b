"""What `%load_ext ndviz` costs: for each cell, at the start, and for the card of an error."""

import subprocess
import sys
from functools import partial

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import ndviz as nv
from benchmarks.timing import best_ms, peak_mb, print_table

CELLS = ("a = 1", "list(range(20))", "{'a': 1, 'b': [2, 3]}")
MISTAKES = ("x + v", "x - x.mean(axis=1)", "x @ x", "x.reshape(7, -1)", "x[len(x), 0]", "x and x")
START = """
import time
import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
start = time.process_time()
shell.run_line_magic("load_ext", "ndviz")
loaded = time.process_time()
shell.display_formatter.formatters["text/html"](np.eye(3))
print(1000 * (loaded - start), 1000 * (time.process_time() - loaded))
"""


def cell_rows(shell: InteractiveShell) -> list[tuple[object, ...]]:
    rows = []
    for cell in CELLS:
        times = []
        for magic in ("unload_ext", "load_ext"):
            with capture_output():
                shell.run_line_magic(magic, "ndviz")
                times += best_ms(partial(shell.run_cell, cell), repeat=300)
        rows.append((f"`{cell}`", *(f"{taken:.2f}" for taken in times)))
    return rows


def start_row() -> list[float]:
    """Return the processor time of loading and of the first picture, each in a new process."""
    runs = [subprocess.check_output([sys.executable, "-c", START]).split() for _ in range(3)]
    return [min(float(run[part]) for run in runs) for part in range(2)]


def card_rows(shell: InteractiveShell) -> list[tuple[object, ...]]:
    # The memory of `zeros` is not touched until it is used, so a gigabyte costs nothing here.
    shell.user_ns |= {"x": np.zeros((8192, 16384)), "v": np.zeros(8192)}
    rows = []
    for line in MISTAKES:
        with capture_output(), nv.options(explain_errors=False):
            error = shell.run_cell(line).error_in_exec
        card = partial(nv.explain_error, error)
        assert card() is not None, line
        rows.append((f"`{line}`", *best_ms(card), peak_mb(card)))
    return rows


def main() -> None:
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.display_formatter.active_types = shell.display_formatter.format_types
    print_table(["A cell without arrays", "Off, ms", "On, ms"], cell_rows(shell))
    print_table(["`%load_ext ndviz`, ms", "The first picture, ms"], [start_row()])
    print_table(["An error on 1 GiB", "Card, ms", "Peak memory, MB"], card_rows(shell))


if __name__ == "__main__":
    main()
