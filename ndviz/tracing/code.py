"""Writes a call back as the code that made it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ndviz.tracing.call import Call, Operand

# Python's operators: (name in the operator module, ufunc, symbol)
ARITHMETIC = (
    ("add", "add", "+"),
    ("sub", "subtract", "-"),
    ("mul", "multiply", "*"),
    ("truediv", "divide", "/"),
    ("floordiv", "floor_divide", "//"),
    ("mod", "remainder", "%"),
    ("pow", "power", "**"),
    ("matmul", "matmul", "@"),
    ("and", "bitwise_and", "&"),
    ("or", "bitwise_or", "|"),
    ("xor", "bitwise_xor", "^"),
    ("lshift", "left_shift", "<<"),
    ("rshift", "right_shift", ">>"),
)
COMPARISONS = (
    ("lt", "less", "<"),
    ("le", "less_equal", "<="),
    ("gt", "greater", ">"),
    ("ge", "greater_equal", ">="),
    ("eq", "equal", "=="),
    ("ne", "not_equal", "!="),
)
UNARY = (("neg", "negative", "-"), ("pos", "positive", "+"), ("invert", "invert", "~"))

SYMBOLS = {ufunc: symbol for _, ufunc, symbol in (*ARITHMETIC, *COMPARISONS, *UNARY)}

LONGEST_LITERAL = 48

# Labels are known only when the function has returned, so code holds step numbers until then.
_REFERENCE = re.compile("\0([0-9]+)\0")


class Verbatim:
    """A constant that is written as its `text`, and not as its value."""

    text: str


def reference(number: int) -> str:
    return f"\0{number}\0"


def references_in(code: str) -> list[int]:
    return [int(number) for number in _REFERENCE.findall(code)]


def with_labels(code: str, labels: Sequence[str] | Mapping[int, str]) -> str:
    return _REFERENCE.sub(lambda match: labels[int(match[1])], code)


def code_of(call: Call) -> str:
    spelling, args = call.spelling, call.args
    if spelling == "[]":
        return f"{literal(args[0])}[{key_text(args[1])}]"
    if spelling.startswith("[]"):  # An assignment, such as "[]=" or "[]+=".
        return f"{literal(args[0])}[{key_text(args[1])}] {spelling[2:]} {literal(args[2])}"
    words = [literal(arg) for arg in args]
    if not spelling[-1].isalnum() and spelling[-1] not in "_(":
        return infix(spelling, words)
    words += [f"{name}={literal(value)}" for name, value in call.kwargs.items()]
    if spelling.startswith("."):
        rest = f"{', '.join(words[1:])})" if spelling.endswith("(") else ""
        return words[0] + spelling + rest
    return f"{spelling}({', '.join(words)})"


def infix(symbol: str, words: Sequence[str]) -> str:
    if len(words) == 1:
        return symbol + words[0]
    left = f"({words[0]})" if symbol == "**" and words[0].startswith("-") else words[0]
    return f"{left} {symbol} {words[1]}"


def applied(name: str, words: Sequence[str]) -> str:
    """A ufunc as its operator, if it has one."""
    return infix(SYMBOLS[name], words) if name in SYMBOLS else f"{name}({', '.join(words)})"


def constant_term(value: Any) -> str:
    """For a `Formula`, whose fields are in braces."""
    return literal(value).replace("{", "{{").replace("}", "}}")


def literal(value: Any) -> str:
    if type(value) is Operand:
        return value.text or reference(value.step.number)
    if isinstance(value, Verbatim):
        return value.text
    if isinstance(value, list | tuple):
        items = [literal(item) for item in value[:8]] + (["…"] if len(value) > 8 else [])
        if isinstance(value, list):
            return f"[{', '.join(items)}]"
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    if isinstance(value, type) and issubclass(value, np.generic):
        return f"np.{value.__name__}" if value.__module__ == "numpy" else repr(value.__name__)
    if isinstance(value, np.dtype):
        return repr(str(value))
    if isinstance(value, np.number | np.bool_ | np.ndarray):
        text = str(value)
    else:
        text = getattr(value, "__name__", None) or ("..." if value is Ellipsis else repr(value))
    text = " ".join(text.replace("\0", "").splitlines())
    return text if len(text) <= LONGEST_LITERAL else text[: LONGEST_LITERAL - 1] + "…"


def key_text(key: Any) -> str:
    if isinstance(key, tuple) and key:
        return ", ".join(map(key_text, key))
    if isinstance(key, slice):
        ends = (key.start, key.stop) if key.step is None else (key.start, key.stop, key.step)
        return ":".join("" if end is None else literal(end) for end in ends)
    return literal(key)


def bracketed(code: str) -> str:
    """`code` in a form that can stand before a dot, or beside an operator."""
    try:
        node = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError):
        return code
    is_whole = isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List)
    return code if is_whole else f"({code})"
