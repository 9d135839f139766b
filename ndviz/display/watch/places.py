"""Names an operation, and its place in the user's code."""

import re
import sys
from pathlib import PurePath

from ndviz.core.formatting import printable
from ndviz.tracing.sites import Place
from ndviz.watching.step import INPUT, UNWATCHED, Step, line_number


def place_text(place: Place) -> str:
    """Return a text such as "model.py:31" or "cell [2], line 7"."""
    filename = place[0].co_filename
    line = line_number(place)
    cell = cell_number(filename)
    if cell is not None:
        return f"cell [{cell}], line {line}"
    if filename.startswith("<"):
        return f"line {line}"
    return f"{PurePath(filename).name}:{line}"


def cell_number(filename: str) -> int | None:
    """Return the execution count of the notebook cell whose code has this file name."""
    label = filename
    shell = None
    if "IPython" in sys.modules:
        shell = sys.modules["IPython"].get_ipython()
    # IPython 7 cannot name a cell. In its terminal the number is a part of the file name.
    if shell is not None and hasattr(shell.compile, "format_code_name"):
        _, label = shell.compile.format_code_name(filename) or ("", filename)
    elif shell is not None and filename in getattr(shell.compile, "_filename_map", ()):
        return int(shell.compile._filename_map[filename])
    found = re.match(r"(?:In ?\[|<ipython-input-|<watch \d+ of cell )(\d+)", label)
    if found:
        return int(found[1])
    return None


def step_text(step: Step) -> str:
    """Return a text such as "the backward pass of sqrt, in blocks.2.norm, at model.py:31"."""
    parts = [_operation_text(step)]
    if step.where.is_in_hook:
        parts.append("during the backward pass")
    if step.scope.isdigit():
        parts.append(f"in layer {step.scope}")
    elif step.scope:
        parts.append(f"in {step.scope}")
    if step.where.place:
        parts.append(f"at {place_text(step.where.place)}")
    return printable(", ".join(parts), 400)


def _operation_text(step: Step) -> str:
    if step.backward and not step.where.is_in_hook:
        return f"the backward pass of {step.name}"
    return step.name


def value_text(step: Step, is_short: bool = False) -> str:
    """Name the value that a step made, as in "NaN from log (model.py:31)"."""
    kind = "NaN" if step.nan else "infinity"
    if step.name == INPUT:
        return printable(f"{kind} in {step.scope}", 400)
    if step.name == UNWATCHED:
        return f"{kind} from a call that could not be watched"
    text = f"{kind} from {_operation_text(step)}"
    details = [step.scope, step.where.place and place_text(step.where.place)]
    if any(details) and not is_short:
        text += f" ({', '.join(filter(None, details))})"
    return printable(text, 400)
