"""Where in a program an operation was asked for, and what is written there."""

from __future__ import annotations

import ast
import dis
import linecache
import os
import sys
import sysconfig
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from ndviz.tracing.call import leaves
from ndviz.tracing.code import ARITHMETIC, COMPARISONS
from ndviz.tracing.step import Turn

Place = tuple[CodeType, int]
"""A code object and the offset of an instruction in it."""

_INSTALLED = (
    sysconfig.get_path("stdlib") + os.sep,
    f"{Path(__file__).parents[1]}{os.sep}",
    "<frozen",
)
_OPERATORS = {symbol: name for name, _, symbol in (*ARITHMETIC, *COMPARISONS)}
_OPCODES = {
    "BINARY_SUBSCR": "[]", "BINARY_SLICE": "[]", "STORE_SUBSCR": "[]=", "STORE_SLICE": "[]=",
    "UNARY_NEGATIVE": "-", "UNARY_INVERT": "~",
}  # fmt: skip
_OPCODE_NAMES = {"[]": "getitem", "[]=": "setitem", "-": "neg", "~": "invert"}


def is_packaged(filename: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(filename).parts)


def named_source(filename: str, source: str) -> str:
    """Steps are spelled from their source, so it must be where Python looks for it."""
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    return filename


@cache
def is_users(filename: str) -> bool:
    """Whether a file is the user's own, and no part of Python or of an installed package."""
    return not is_packaged(filename) and not filename.startswith(_INSTALLED)


def frames_below(top: FrameType | None) -> list[FrameType]:
    """The frames that are running under `top`, outermost first.

    The caller's own is left out: it would hold the list that holds it, and pin the arrays.
    """
    frames = []
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and frame is not top:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


@dataclass(frozen=True, eq=False)
class Site:
    """One instruction. What needs its source is empty for code that `eval` made."""

    code: CodeType
    instructions: Sequence[dis.Instruction]
    index: int

    @property
    def instruction(self) -> dis.Instruction:
        return self.instructions[self.index]

    @cached_property
    def symbol(self) -> str:
        """The operator, such as "@", "+=" or "[]". Empty for a call or an attribute."""
        if self.instruction.opname in ("BINARY_OP", "COMPARE_OP"):
            return self.instruction.argrepr.removeprefix("bool(").removesuffix(")")
        return _OPCODES.get(self.instruction.opname, "")

    @cached_property
    def name(self) -> str:
        """The function, method, attribute or operator. Empty if the callee has no name."""
        own = self.instruction
        if self.symbol:
            if own.opname in _OPCODES or self.symbol == "[]":
                return _OPCODE_NAMES[self.symbol]
            return _OPERATORS.get(self.symbol) or _OPERATORS.get(self.symbol[:-1], "")
        if own.opname.startswith("CALL"):
            # The callee is the longest expression that starts with the call and ends before it.
            start, end = span_of(own)
            before = [i for i in self.instructions[: self.index] if i.opname != "KW_NAMES"]
            parts = [i for i in before if span_of(i)[0] == start and span_of(i)[1] < end]
            own = max(
                reversed(parts), key=lambda i: (span_of(i)[1], i.opname != "PUSH_NULL"), default=own
            )
        return own.argval if own.opname.startswith("LOAD") and isinstance(own.argval, str) else ""

    @cached_property
    def stored(self) -> tuple[str, ...]:
        """The variables that the result is assigned to."""
        after = list(self.instructions[self.index + 1 : self.index + 10])
        if after and after[0].opname == "UNPACK_SEQUENCE":
            after = after[1 : 1 + after[0].argval]
        else:
            after = after[:1]
        kinds = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL")
        if not all(i.opname.startswith(kinds) for i in after):
            return ()
        return tuple(i.argval if isinstance(i.argval, str) else i.argval[0] for i in after)

    @cached_property
    def loops(self) -> dict[int, int]:
        """The loops around this instruction, outermost first: each one's offset and first line."""
        here, by_offset = self.instruction.offset, {i.offset: i for i in self.instructions}
        lines: dict[int, int] = {}
        for jump in self.instructions[self.index :]:
            is_back = "BACKWARD" in jump.opname and "NO_INTERRUPT" not in jump.opname
            if is_back and jump.argval <= here:
                start = next(i for at, i in by_offset.items() if at >= jump.argval)
                lines[jump.argval] = min(span_of(i)[0][0] or sys.maxsize for i in (jump, start))
        return dict(sorted(lines.items()))

    @cached_property
    def heading(self) -> str:
        lines = (linecache.getline(self.code.co_filename, n).strip() for n in self.loops.values())
        return " ".join(dict.fromkeys(lines)).strip()

    @cached_property
    def node(self) -> ast.AST | None:
        start, end = span_of(self.instruction)
        ending_here = _nodes("".join(linecache.getlines(self.code.co_filename))).get(end, [])
        # In a chain of methods over several lines, a call is said to start at the method's name.
        around = [node for node in ending_here if (node.lineno, node.col_offset) <= start]
        return max(around, key=lambda node: (node.lineno, node.col_offset), default=None)

    @property
    def text(self) -> str:
        return ast.unparse(self.node) if self.node else ""

    @property
    def is_discarded(self) -> bool:
        return [i.opname for i in self.instructions[self.index + 1 :][:1]] == ["POP_TOP"]

    @cached_property
    def writes_to_temporary(self) -> bool:
        """Whether this assigns into the result of an expression, as `x[mask][0] = 1` does."""
        start, end = span_of(self.instruction)
        before = [i for i in self.instructions[: self.index] if span_of(i)[0] == start]
        made = (i for i in before if span_of(i)[1] < end)
        return self.symbol == "[]=" and any(not i.opname.startswith(("LOAD", "PUSH")) for i in made)

    @cached_property
    def is_condition(self) -> bool:
        """Whether a truth value that is asked for here only chooses: a branch, or an order."""
        own, *after = (i.opname for i in self.instructions[self.index : self.index + 3])
        following = [name for name in after if name != "TO_BOOL"][:1]
        is_tested = any("JUMP" in name and "_IF_" in name for name in (own, *following))
        return is_tested or self.name in ("max", "min", "sorted", "sort")

    @cached_property
    def literals(self) -> list[Any]:
        """The arguments that are written out as constants, and those constants' items."""
        parts = [*ast.iter_child_nodes(self.node)] if self.node else []
        found = []
        for part in (*parts, getattr(self.node, "assigned", None)):
            with suppress(ValueError, TypeError):
                found += leaves(ast.literal_eval(part.value if type(part) is ast.keyword else part))  # type: ignore[arg-type]
        return found

    def spells_out(self, numbers: Sequence[Any]) -> bool:
        """Whether each of `numbers` is written here, and so cannot have come from an input."""
        written, given = (
            [n for n in own if isinstance(n, Hashable)] for own in (self.literals, numbers)
        )
        return not Counter(given) - Counter(written) and len(given) == len(numbers)

    @cached_property
    def is_literal(self) -> bool:
        """Whether the first argument, or the value that is assigned, is written out."""
        given = self.node.args[:1] if isinstance(self.node, ast.Call) else []
        with suppress(ValueError, TypeError):
            ast.literal_eval(given[0] if given else getattr(self.node, "assigned", ast.Name("")))
            return True
        return False


def span_of(instruction: dis.Instruction) -> tuple[tuple[int, int], tuple[int, int]]:
    line, last, column, end = (n or 0 for n in instruction.positions or (0, 0, 0, 0))
    return (line, column), (last, end)


def site_at(code: CodeType, offset: int) -> Site:
    return _site(code, code.co_filename, offset)  # Code objects compare without their files.


@lru_cache(maxsize=4096)
def _site(code: CodeType, filename: str, offset: int) -> Site:
    instructions = _instructions(code)
    index = max(bisect_right(instructions, offset, key=lambda i: i.offset) - 1, 0)
    return Site(code, instructions, index + (instructions[index].opname == "PRECALL"))


@lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]


@lru_cache(maxsize=16)
def _nodes(source: str) -> dict[tuple[int, int], list[Any]]:
    """A file's expressions and augmented assignments, by where they end."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return {}
    by_end: dict[tuple[int, int], list[Any]] = {}
    for node in ast.walk(tree):
        for target in node.targets if isinstance(node, ast.Assign) else ():
            vars(target)["assigned"] = node.value  # type: ignore[attr-defined]
        if isinstance(node, ast.expr | ast.AugAssign):
            by_end.setdefault((node.end_lineno or 0, node.end_col_offset or 0), []).append(node)
    return by_end


@dataclass(frozen=True, slots=True)
class Origin:
    """Where one call was made. `callers` are the calls of the user's that are under way."""

    site: Site | None = None
    callers: tuple[Site, ...] = ()
    scope: str = ""
    within: str = ""
    turn: Turn | None = None
    name: str = ""
    """What to call it, if there is no site."""
    code: str = ""
    is_whole: bool = False
    """Whether the calls inside it are no steps of their own."""


class Loops:
    """Tells from the places of successive calls which turn of which loop each belongs to."""

    def __init__(self) -> None:
        self._count = 0
        self._loop: Any = None
        self._turn = Turn(0, 0, "")
        self._at, self._state = -1, object()

    def begin(self, heading: str) -> Turn:
        self._count += 1
        return Turn(self._count, 0, heading)

    def turn_of(self, frames: Sequence[FrameType]) -> Turn | None:
        stack = [(frame.f_code, frame.f_lasti) for frame in frames]
        depth = loop_depth(stack)
        return None if depth is None else self.turn_at(stack[: depth + 1], state_of(frames[depth]))

    def turn_at(self, stack: Sequence[Place], state: object) -> Turn:
        """The turn of the loop at the end of `stack`. Loops nested in one function count as one.

        One call can make many steps, so one at the same place is new only if `state` is.
        """
        site = site_at(*stack[-1])
        loop = (stack[:-1], site.code, min(site.loops))
        if loop != self._loop:
            self._loop, self._turn = loop, self.begin(site.heading)
        elif site.index < self._at or (site.index == self._at and state != self._state):
            self._turn = self._turn._replace(number=self._turn.number + 1)
        self._at, self._state = site.index, state
        return self._turn._replace(heading=site.heading)


def loop_depth(stack: Sequence[Place]) -> int | None:
    """Where in `stack` the user's outermost loop is."""
    looping = (
        i for i, at in enumerate(stack) if is_users(at[0].co_filename) and site_at(*at).loops
    )
    return next(looping, None)


def state_of(frame: FrameType) -> list[int]:
    """What a frame's variables hold. That cannot change within one of its calls."""
    return list(map(id, frame.f_locals.values()))


def site_of(frame: FrameType) -> Site:
    return site_at(frame.f_code, frame.f_lasti)


def sites_of(error: Exception | None) -> list[tuple[FrameType, Site]]:
    """The calls that an error came out of, outermost first."""
    sites, link = [], error.__traceback__ if error else None
    while link is not None:
        sites.append((link.tb_frame, site_at(link.tb_frame.f_code, link.tb_lasti)))
        link = link.tb_next
    return sites


def users_frame(frames: Sequence[FrameType]) -> FrameType | None:
    return next((f for f in reversed(frames) if is_users(f.f_code.co_filename)), None)
