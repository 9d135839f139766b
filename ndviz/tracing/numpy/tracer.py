"""The object that a traced function gets in place of an array.

It is no ndarray and has no `__array_interface__`: NumPy would read either without telling us.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from ndviz.core.calls import path_of
from ndviz.tracing.call import Call, mapped
from ndviz.tracing.code import ARITHMETIC, COMPARISONS, SYMBOLS, UNARY
from ndviz.tracing.numpy.rules import QUESTIONS
from ndviz.tracing.sites import is_users, site_of

if TYPE_CHECKING:
    from ndviz.tracing.numpy.memory import Held
    from ndviz.tracing.numpy.recorder import Recorder
    from ndviz.tracing.step import Step

_FACTS = frozenset(
    {"shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes", "flags", "device",
     "names", "context", "type_flag", "writable"}
)  # fmt: skip
_ARRAY_PROPERTIES = {"T": "transpose", "mT": "transpose", "real": "real", "imag": "imag"}
_READERS = frozenset({"item", "tolist", "tobytes", "tofile", "dump", "dumps", "to_string"})


class Tracer:
    """Hands each operation to its recorder, which runs it on the real values."""

    __slots__ = ("_held", "_recorder")
    _held: Held
    _recorder: Recorder

    def __init__(self, recorder: Recorder, held: Held) -> None:
        object.__setattr__(self, "_recorder", recorder)
        object.__setattr__(self, "_held", held)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # The user's own `isinstance(x, np.ndarray)` must take the branch that it always takes.
        # Libraries get the truth, and so convert the tracer in a way that we notice.
        frame = sys._getframe(1)
        if frame.f_code.co_name == "__instancecheck__" and _is_shuffle(frame.f_back):
            return list  # Else NumPy warns of the duplicates that `__getitem__` prevents.
        # These two only pass the user's question on.
        while frame.f_back and frame.f_code.co_name in ("__instancecheck__", "isscalar"):
            frame = frame.f_back
        return type(self._held.value) if is_users(frame.f_code.co_filename) else Tracer

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *args: Any, **kwargs: Any) -> Any:
        spelling = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
        if method == "__call__" and not kwargs and type(args[0]) is not Tracer:
            spelling = SYMBOLS.get(ufunc.__name__, spelling)  # how `array + tracer` arrives
        call = Call(f"ufunc.{method}", spelling, getattr(ufunc, method), args, kwargs, ufunc)
        return self._recorder.apply(call)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        path = path_of(function)
        if path in QUESTIONS:
            return function(*plain(args), **plain(kwargs))
        return self._recorder.apply(Call(path, f"np.{path}", function, tuple(args), kwargs))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _ARRAY_PROPERTIES:
            call = Call(_ARRAY_PROPERTIES[name], f".{name}", operator.attrgetter(name), (self,))
            return self._recorder.apply(call)
        attribute = getattr(self._held.value, name)
        if name in _FACTS:
            return attribute
        if name in _READERS:
            return lambda *args, **kwargs: _method(name)(self._read(f".{name}()"), *args, **kwargs)
        if not callable(attribute):
            return getattr(self._recorder.release(self, f".{name}"), name)
        return lambda *args, **kwargs: self._recorder.apply(
            Call(name, f".{name}(", _method(name), (self, *args), kwargs, is_method=True)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        self._recorder.set_attribute(self, name, value)

    def __getitem__(self, key: Any) -> Any:
        item = self._recorder.apply(Call("getitem", "[]", operator.getitem, (self, key)))
        # NumPy shuffles all but its own arrays as lists, by a swap that would duplicate views.
        return item.copy() if _is_shuffle(sys._getframe(1)) and item.ndim else item

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self._recorder.is_written_back(self, key, value):
            self._recorder.apply(Call("setitem", "[]=", operator.setitem, (self, key, value)))

    def __len__(self) -> int:
        return len(self._held.value)

    def __iter__(self) -> Iterator[Any]:
        iter(self._held.value)  # a 0-d array refuses now, not at the first item
        return (self[position] for position in range(len(self)))

    def __copy__(self, memo: Any = None) -> Any:
        return self.copy(order="K")

    __deepcopy__ = __copy__

    def __repr__(self) -> str:
        return repr(self._held.value)

    def __str__(self) -> str:
        return str(self._held.value)

    def __format__(self, spec: str) -> str:
        return format(self._held.value, spec)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        how = "a conversion to a plain array"
        is_safe = copy or self._recorder.only_chooses(how)
        value = self._read(how) if is_safe else self._recorder.release(self, how)
        return np.array(value, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._recorder.release(self, "DLPack").__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._held.value.__dlpack_device__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._recorder.release(self, "pickle").__reduce_ex__(protocol)

    def _read(self, how: str) -> Any:
        if not self._recorder.only_chooses(how):
            self._recorder.note_leak(self, how)
        return self._held.value


def plain(tree: Any) -> Any:
    """`tree` with the real value in place of each tracer."""
    return mapped(tree, lambda leaf: leaf._held.value if type(leaf) is Tracer else leaf)


def step_of(tracer: Tracer) -> Step:
    return tracer._held.step


def _is_shuffle(frame: FrameType | None) -> bool:
    """Whether the frame is calling a compiled `shuffle`, which has no frame of its own."""
    return frame is not None and site_of(frame).name == "shuffle"


def _method(name: str) -> Callable[..., Any]:
    return lambda array, /, *args, **kwargs: getattr(array, name)(*args, **kwargs)


def _operator(name: str, ufunc: str, symbol: str, form: str = "") -> Callable[..., Any]:
    """The method `__{form}{name}__`: `form` is "r" for the reflected one, "i" for the augmented."""
    # The real operator runs, not the ufunc: they differ for `x ** 2` and for `x == "text"`.
    dunder = f"__i{name}__" if form == "i" else f"__{name}__"
    function = divmod if name == "divmod" else getattr(operator, dunder)
    rule = getattr(np, ufunc)

    def method(self: Tracer, *other: Any) -> Any:
        if form == "i" and not hasattr(self._held.value, dunder):
            return NotImplemented  # A scalar cannot change, so Python falls back on `x = x + y`.
        args = (*other, self) if form == "r" else (self, *other)
        call = Call("ufunc.__call__", symbol, function, args, {}, rule, is_augmented=form == "i")
        return self._recorder.apply(call)

    return method


def _reader(convert: Callable[..., Any], how: str) -> Callable[..., Any]:
    return lambda self, *args: convert(self._read(how), *plain(args))


for _name, _ufunc, _symbol in (*ARITHMETIC, *COMPARISONS, *UNARY, ("abs", "absolute", "abs")):
    setattr(Tracer, f"__{_name}__", _operator(_name, _ufunc, _symbol))
for _name, _ufunc, _symbol in ARITHMETIC:
    setattr(Tracer, f"__r{_name}__", _operator(_name, _ufunc, _symbol, "r"))
    setattr(Tracer, f"__i{_name}__", _operator(_name, _ufunc, f"{_symbol}=", "i"))
for _form in ("", "r"):
    setattr(Tracer, f"__{_form}divmod__", _operator("divmod", "divmod", "divmod", _form))
for _convert in (bool, int, float, complex, round, hash):
    setattr(Tracer, f"__{_convert.__name__}__", _reader(_convert, f"{_convert.__name__}()"))
for _name, _how in (("index", "use as an integer"), ("contains", "the in operator")):
    setattr(Tracer, f"__{_name}__", _reader(getattr(operator, _name), _how))
