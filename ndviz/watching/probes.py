"""Lets a listener see each operation of the user's Python code, without changing any value.

NumPy has no hook that sees every operation. A wrapper around each array would see them, but it is
not a real array: `np.isscalar`, `json.dumps` and compiled libraries all notice. So the arrays stay
as they are, and the code gets probes instead.

A probe is a few bytecode instructions around an operator or a call. Those before it copy its
operands from the stack and hand them to the listener. Those after it do the same with the result.
The operation itself is untouched, and runs in its own frame. No source is needed.

While a run is watched, each function of the user's that it calls has its `__code__` replaced by the
probed code. When the last watched run ends, every function gets its own code back.
"""

from __future__ import annotations

import dis
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

from bytecode import BinaryOp, Bytecode, Instr

from ndviz.tracing.sites import Place

_OPERAND_COUNTS = {
    "BINARY_OP": 2, "COMPARE_OP": 2, "UNARY_NEGATIVE": 1, "UNARY_INVERT": 1,
    "BINARY_SUBSCR": 2, "BINARY_SLICE": 3, "STORE_SUBSCR": 3, "STORE_SLICE": 4,
    "GET_ITER": 1, "UNPACK_SEQUENCE": 1,
}  # fmt: skip
ITERATIONS = ("GET_ITER", "UNPACK_SEQUENCE")
"""The listener is only told that these begin. No probe follows them."""
RESIZE = "RESIZE"
"""This announces a `resize`, which refuses an array that a bound method refers to."""
_STORES = ("STORE_SUBSCR", "STORE_SLICE")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_BEGIN_A_CALL = ("KW_NAMES", "PRECALL")
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_CALLEE_DEPTH = 2 if sys.version_info >= (3, 13) else 1
"""How far under its arguments a function lies. The other slot there may be empty: never copy it."""


class Operation(NamedTuple):
    """An operator or a call that is about to run. Indexing has the array and then the key."""

    place: Place
    opname: str
    callee: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


class Listener(Protocol):
    """Hears of each operation before and after it runs.

    `frame` is the id of the frame. An operation that raises an error gets no `after`.
    """

    def before(self, frame: int, operation: Operation) -> None: ...

    def after(self, frame: int, result: Any) -> None: ...


class _Thread(threading.local):
    listener: Listener | None = None


_thread = _Thread()
_lock = threading.Lock()
_runs = 0
_replaced: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Give this thread's operations to the listener."""
    global _runs
    outer = _thread.listener
    _thread.listener = listener
    with _lock:
        _runs += 1
    try:
        yield
    finally:
        _thread.listener = outer
        with _lock:
            _runs -= 1
            while _replaced and not _runs:
                function, code = _replaced.popitem()
                function.__code__ = code


def add_probes(function: FunctionType) -> None:
    """Add probes until the run ends. Another thread that calls the function notices nothing."""
    with _lock:
        if function not in _replaced:
            code = function.__code__
            function.__code__ = probed(code)
            _replaced[function] = code


@dataclass(frozen=True, eq=False)
class _Before:
    """The receiver of a probe before an operation.

    The probe runs `operands @ self`, since an operator needs no calling convention.
    """

    place: Place
    opname: str
    keywords: tuple[str, ...] = ()

    def __rmatmul__(self, stack: tuple[Any, ...]) -> None:
        listener = _thread.listener
        if listener is not None:
            _notify(listener.before, id(sys._getframe(1)), self._operation(stack))

    def _operation(self, stack: tuple[Any, ...]) -> Operation:
        callee = None
        args = stack
        kwargs = {}
        keywords = self.keywords
        if self.opname == "CALL_FUNCTION_EX":
            callee, given, *named = stack
            args = tuple(given) if type(given) in (tuple, list) else ()  # Never use up an iterator.
            kwargs = dict(*named)
        elif self.opname in _CALLS:
            callee = stack[0]
            args = stack[1:]
            if self.opname == "CALL_KW":
                keywords = args[-1]
                args = args[:-1]
            if keywords:
                kwargs = dict(zip(keywords, args[-len(keywords) :], strict=True))
                args = args[: -len(keywords)]
        elif self.opname == "BINARY_SLICE":
            args = (stack[0], slice(stack[1], stack[2]))
        elif self.opname == "STORE_SLICE":
            args = (stack[1], slice(stack[2], stack[3]), stack[0])
        elif self.opname == "STORE_SUBSCR":
            args = (stack[1], stack[2], stack[0])
        return Operation(self.place, self.opname, callee, args, kwargs)


class _After:
    def __rmatmul__(self, stack: tuple[Any, ...]) -> None:
        listener = _thread.listener
        if listener is not None:
            result = stack[0] if stack else None
            _notify(listener.after, id(sys._getframe(1)), result)


_AFTER = _After()


def _notify(method: Callable[[int, Any], None], frame: int, argument: Any) -> None:
    """Call one of the listener's methods, with the listener switched off meanwhile.

    The listener may itself run probed code, such as a property, and must not hear of that.
    """
    listener = _thread.listener
    _thread.listener = None
    try:
        method(frame, argument)
    finally:
        _thread.listener = listener


def probed(code: CodeType) -> CodeType:
    """Return a copy of the code, with probes around its operators and calls."""
    # The names are part of the cache's key, because code objects compare equal without them.
    return _probed(code, code.co_filename, code.co_qualname)


@lru_cache(maxsize=1024)
def _probed(code: CodeType, filename: str, name: str) -> CodeType:
    listing = Bytecode.from_code(code)
    originals = (one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG")
    items: list[Any] = []
    call_prefix: list[Instr] = []
    for item in listing:
        if not isinstance(item, Instr):
            items.append(item)
            continue
        place = (code, next(originals).offset)
        if item.name in _BEGIN_A_CALL:  # Nothing may come between these and their call.
            call_prefix.append(item)
        elif item.name in _CALLS or item.name in _OPERAND_COUNTS:
            items += _with_probes(item, call_prefix, place, previous=items[-1])
            call_prefix = []
        else:
            items += _replacement_for(item, place)
    listing[:] = items
    return listing.to_code()


def _replacement_for(instruction: Instr, place: Place) -> list[Instr]:
    """Return what replaces an instruction that is neither an operator nor a call.

    A method is loaded as a bound method, so that a probe finds its owner through it. A
    comprehension has code of its own, which gets probes too.
    """
    location = instruction.location
    argument: Any = instruction.arg
    if instruction.name == "LOAD_CONST" and getattr(argument, "co_name", "") in _COMPREHENSIONS:
        return [Instr("LOAD_CONST", probed(argument), location=location)]
    if instruction.name == "LOAD_METHOD":
        method = argument
        load = Instr("LOAD_ATTR", method, location=location)
    elif instruction.name == "LOAD_ATTR" and type(argument) is tuple and argument[0]:
        method = argument[1]
        load = Instr("LOAD_ATTR", (False, method), location=location)
    else:
        return [instruction]
    if method == "resize":
        return [*_probe(_Before(place, RESIZE), [1], instruction), instruction]
    loads = [load, Instr("PUSH_NULL", location=location)]
    if _CALLEE_DEPTH == 1:
        loads.append(Instr("SWAP", 2, location=location))
    return loads


def _with_probes(
    instruction: Instr, call_prefix: Sequence[Instr], place: Place, previous: Any
) -> list[Instr]:
    keywords: Any = next((one.arg for one in call_prefix if one.name == "KW_NAMES"), ())
    before = _Before(place, instruction.name, keywords)
    result = [
        *_probe(before, _depths(instruction, previous), instruction),
        *call_prefix,
        instruction,
    ]
    if instruction.name in ITERATIONS:
        return result
    if instruction.name in _STORES:  # A store leaves no result on the stack.
        return result + _probe(_AFTER, [], instruction)
    return result + _probe(_AFTER, [1], instruction)


def _depths(instruction: Instr, previous: Any) -> list[int]:
    """Return where the operands lie on the stack, in order. The top is 1.

    Under a call's arguments are two slots, for the function and its `self`. The arguments of
    `f(*args, **kwargs)` are one sequence and one dict.
    """
    name = instruction.name
    if name in _OPERAND_COUNTS:
        return list(range(_OPERAND_COUNTS[name], 0, -1))
    count: Any = instruction.arg
    if name == "CALL_KW":
        count += 1  # The names of the keywords are on top.
    elif name == "CALL_FUNCTION_EX" and sys.version_info < (3, 14):
        has_keywords = count & 1
        count = 2 if has_keywords else 1
    elif name == "CALL_FUNCTION_EX":
        # The dict now always has its slot, which is empty unless a dict was just built.
        count = 2
        if getattr(previous, "name", "") not in ("DICT_MERGE", "BUILD_MAP", "MAP_ADD"):
            sequence_depth = 2
            return [count + _CALLEE_DEPTH, sequence_depth]
    return [count + _CALLEE_DEPTH, *range(count, 0, -1)]


def _probe(receiver: object, depths: Sequence[int], at: Instr) -> list[Instr]:
    """Return instructions that hand copies from the stack to the receiver, and change nothing."""
    steps: list[tuple[Any, ...]] = [("COPY", depth + copied) for copied, depth in enumerate(depths)]
    steps.append(("BUILD_TUPLE", len(depths)))
    steps.append(("LOAD_CONST", receiver))
    steps.append(("BINARY_OP", BinaryOp.MATRIX_MULTIPLY))
    steps.append(("POP_TOP",))
    return [Instr(*step, location=at.location) for step in steps]
