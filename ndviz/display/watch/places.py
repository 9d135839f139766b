"""Names a step and its place in the user's code."""

import re
import sys
from pathlib import PurePath

from ndviz.core.formatting import printable
from ndviz.tracing.sites import Place
from ndviz.watching.step import INPUT, UNWATCHED, Step, line_number


def place_text(place: Place) -> str:
    """Such as "model.py:31" or "cell [2], line 7"."""
    filename = place[0].co_filename
    line = line_number(place)
    if (cell := cell_number(filename)) is not None:
        return f"cell [{cell}], line {line}"
    if filename.startswith("<"):
        return f"line {line}"
    return f"{PurePath(filename).name}:{line}"


def cell_number(filename: str) -> int | None:
    """The execution count of the notebook cell whose code has this file name."""
    label = filename
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    # IPython 7 cannot name a cell. In its terminal the number is a part of the file name.
    if shell is not None and hasattr(shell.compile, "format_code_name"):
        _, label = shell.compile.format_code_name(filename) or ("", filename)
    elif shell is not None and filename in getattr(shell.compile, "_filename_map", ()):
        return int(shell.compile._filename_map[filename])
    found = re.match(r"(?:In ?\[|<ipython-input-|<watch \d+ of cell )(\d+)", label)
    return int(found[1]) if found else None


def step_text(step: Step) -> str:
    """Such as "the backward of sqrt, in blocks.2.norm, at model.py:31"."""
    if step.where.is_in_hook:
        parts = [step.name, "during the backward pass"]
    else:
        parts = [f"the {step.title}" if step.backward else step.name]
    if step.scope:
        parts.append(f"in layer {step.scope}" if step.scope.isdigit() else f"in {step.scope}")
    if step.where.place:
        parts.append(f"at {place_text(step.where.place)}")
    return printable(", ".join(parts), 400)


def value_text(born: Step, is_short: bool = False) -> str:
    """Such as "NaN from log (model.py:31)"."""
    kind = "NaN" if born.nan else "infinity"
    if born.name == INPUT:
        return printable(f"{kind} in {born.scope}", 400)
    if born.name == UNWATCHED:
        return f"{kind} from a call that could not be watched"
    source = f"the {born.title}" if born.title != born.name else born.name
    details = [born.scope, born.where.place and place_text(born.where.place)]
    if any(details) and not is_short:
        source += f" ({', '.join(filter(None, details))})"
    return printable(f"{kind} from {source}", 400)
