"""What `load` gives for values that stay in a large file."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from inspect import signature
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from ndviz.sources.elementwise import Elementwise
from ndviz.sources.lazy_indexing import indexed, selected, without_empty_mask
from ndviz.sources.lazy_reductions import REDUCTIONS, histogram, reduced
from ndviz.sources.loaded_array import (
    ELEMENTWISE_FUNCTIONS,
    dataset_fact,
    described,
    is_everything,
    plain,
    reduced_from,
)
from ndviz.sources.meaning import meaning_of, shared_place
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.raw import RawSource
from ndviz.sources.reordered import Flipped, Transposed
from ndviz.sources.source import BLOCK_VALUES, HostArray, Source
from ndviz.sources.windows import Index, whole

_READ_ONLY = "a lazy array is read-only: x.copy() gives one in memory that can be changed"
# These methods take the same arguments as NumPy's functions of the same names.
_AS_FUNCTIONS = {"sum", "prod", "min", "max", "any", "all", "mean", "var", "std"}
_AS_FUNCTIONS |= {"argmin", "argmax", "round", "conj", "conjugate"}
# These need all the values at once.
_ON_A_COPY = {"argpartition", "argsort", "byteswap", "choose", "compress", "cumprod", "cumsum"}
_ON_A_COPY |= {"diagonal", "dot", "flat", "flatten", "item", "nonzero", "repeat", "searchsorted"}
_ON_A_COPY |= {"squeeze", "take", "tobytes", "tofile", "tolist", "trace", "view"}
_UFUNC_REDUCTIONS = {np.add: "sum", np.multiply: "prod", np.minimum: "min", np.maximum: "max"}
_READ_NO_VALUES = (np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj)
_MAKE_LIKE = (np.empty_like, np.zeros_like, np.ones_like, np.full_like)


class LazyArray(NDArrayOperatorsMixin):
    """A read-only array whose values are read when they are needed.

    A slice is a NumPy array of its own. Arithmetic, comparisons and `astype` give another lazy
    array. Reductions such as `mean` read one block at a time. `np.asarray(x)`, `x.copy()` and
    NumPy's other functions read all of it into memory.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.ndim = len(source.shape)
        self.size = source.size
        self.nbytes = source.nbytes
        self.itemsize = source.dtype.itemsize

    @property
    def shape(self) -> Index:
        return self._source.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._source.dtype

    def __getattr__(self, name: str) -> Any:
        if name in _AS_FUNCTIONS:
            return partial(getattr(np, name), self)
        if name in _ON_A_COPY:
            return getattr(self._values(), name)
        try:
            return dataset_fact(self, name)
        except AttributeError:
            advice = "np.asarray(x) reads its values"
            raise AttributeError(f"a lazy array has no {name!r}: {advice}") from None

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self._only_value())

    def __float__(self) -> float:
        return float(self._only_value())

    def __int__(self) -> int:
        return int(self._only_value())

    def __iter__(self) -> Iterator[Any]:
        rows = max(1, BLOCK_VALUES * len(self) // max(1, self.size))
        for first in range(0, len(self), rows):
            yield from self[first : first + rows]

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        return f"<lazy array: {self.dtype} {self.shape}>"

    def __reduce__(self) -> Any:
        """A pickle holds the values, since the file may be gone when it is opened."""
        return self._values().__reduce__()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            field = self.dtype[key]
            if field.shape:
                return self._values()[key]
            return _elementwise(lambda records: records[key], [self])
        is_whole_mask = isinstance(key, LazyArray | np.ndarray) and (
            key.dtype == bool and key.shape == self.shape and self.size > 1
        )
        if is_whole_mask:
            return selected(self._source, _source_of(key))
        if not isinstance(key, tuple):
            key = (key,)
        part = indexed(self._source, _in_memory(key))
        meaning = meaning_of(self)
        if meaning and self.shape and is_everything(key):
            return described(part, meaning.of_copy())
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        raise ValueError(_READ_ONLY)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a lazy array cannot be read without a copy")
        return np.asanyarray(self._values(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        written = options.get("out", ())
        if method == "at":
            written = inputs[:1]
        if any(isinstance(array, LazyArray) for array in written):
            raise ValueError(_READ_ONLY)
        is_elementwise = method == "__call__" and ufunc.signature is None and ufunc.nout == 1
        if is_elementwise and options.keys() <= {"dtype", "casting"}:
            return _elementwise(partial(ufunc, **options), inputs)
        if method == "reduce" and ufunc in _UFUNC_REDUCTIONS:
            return getattr(np, _UFUNC_REDUCTIONS[ufunc])(*inputs, **({"axis": 0} | options))
        return getattr(ufunc, method)(*_in_memory(inputs), **_in_memory(options))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if args and (args[0] is self or function is np.where):
            result = _without_reading_all(function, args, kwargs)
            if result is not NotImplemented:
                return result
        # The values are read before the function runs, so `np.save` may write over their file.
        implementation = getattr(function, "_implementation", function)
        return implementation(*_in_memory(args), **_in_memory(kwargs))

    def copy(self, order: Any = "C") -> Any:
        """Read all the values into a NumPy array in memory."""
        meaning = meaning_of(self)
        return described(np.asanyarray(self._values(), order=order), meaning and meaning.of_copy())

    def astype(self, dtype: Any, order: Any = "K", casting: Any = "unsafe", **_: Any) -> Any:
        return _elementwise(lambda values: values.astype(dtype, order, casting), [self])

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return np.clip(self, min, max)

    @property
    def real(self) -> Any:
        return np.real(self)

    @property
    def imag(self) -> Any:
        return np.imag(self)

    @property
    def T(self) -> Any:
        return self.transpose()

    def transpose(self, *axes: Any) -> Any:
        # An array whose sizes are its axes' numbers lets NumPy check and spell out the order.
        order = np.empty(range(self.ndim)).transpose(*axes).shape
        meaning = meaning_of(self)
        transposed = LazyArray(Transposed(self._source, order))
        return described(transposed, meaning and meaning.rearranged(order))

    def swapaxes(self, first: int, second: int) -> Any:
        return self.transpose(np.empty(range(self.ndim)).swapaxes(first, second).shape)

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        """Reshape. The result stays lazy if the file is uncompressed and in row-major order."""
        if order == "C" and isinstance(self._source, RawSource):
            source = self._source.reshaped(self._stand_in().reshape(*shape).shape)
            if source:
                return LazyArray(source)
        return self._values().reshape(*shape, order=order)

    def ravel(self, order: Any = "C") -> Any:
        if order == "C":
            return self.reshape(-1)
        return self._values().ravel(order)

    def _values(self) -> HostArray:
        values: HostArray = indexed(self._source, (...,))
        return values

    def _only_value(self) -> HostArray:
        if self.size == 1:
            return self._values()
        # A stand-in makes NumPy raise its usual error, and nothing is read.
        return self._stand_in()

    def _stand_in(self) -> HostArray:
        """Return an array of this shape and type that takes no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)


def _source_of(array: Any) -> Source:
    if isinstance(array, LazyArray):
        return array._source
    return NumpySource(plain(array))


def _in_memory(x: Any) -> Any:
    """Return the arguments of a NumPy call, with each lazy array among them read into memory."""
    if type(x) in (list, tuple):
        return type(x)(map(_in_memory, x))
    if type(x) is dict:
        return {name: _in_memory(value) for name, value in x.items()}
    if isinstance(x, LazyArray):
        return x._values()
    return x


def _elementwise(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Apply a function lazily, unless an operand as large as the result is in memory anyway."""
    arrays = [one if _is_lazy_or_scalar(one) else np.asanyarray(one) for one in operands]
    shape = np.broadcast_shapes(*(getattr(array, "shape", ()) for array in arrays))
    is_eager = any(isinstance(one, np.ndarray) and one.size == prod(shape) > 0 for one in arrays)

    def operand(array: Any) -> Any:
        if isinstance(array, np.ndarray) and not is_eager:
            return _source_of(array.copy())  # The result must not follow later changes to it.
        if isinstance(array, np.ndarray | LazyArray):
            return _source_of(array)
        return array

    source = Elementwise(function, list(map(operand, arrays)))
    result = _read_by_blocks(source) if is_eager else LazyArray(source)
    return described(result, shared_place(operands, shape))


def _is_lazy_or_scalar(operand: Any) -> bool:
    return operand is None or isinstance(operand, LazyArray) or np.isscalar(operand)


def _read_by_blocks(source: Source) -> Any:
    values = np.ma.empty(source.shape, source.dtype)
    for window in source.windows(whole(source.shape)):
        values[window] = source.read(window)
    return without_empty_mask(values)


def _without_reading_all(function: Any, args: Any, kwargs: Any) -> Any:
    """Run a NumPy function without holding its first argument whole, or return NotImplemented."""
    array, *rest = args
    has_plain_options = all(map(np.isscalar, kwargs.values()))
    if function in _READ_NO_VALUES:
        return function(array._stand_in(), *rest, **kwargs)
    if function in _MAKE_LIKE:
        return function(array._stand_in(), *rest, **({"order": "C"} | kwargs))
    if function is np.where and not rest:  # With one argument it is `nonzero`.
        return NotImplemented
    if function in ELEMENTWISE_FUNCTIONS and has_plain_options:
        return _elementwise(partial(function, **kwargs), args)
    if function is np.isin and len(rest) == 1:
        return _elementwise(partial(np.isin, test_elements=np.array(rest[0]), **kwargs), [array])
    if function is np.flip:
        axis = rest[0] if rest else kwargs.get("axis")
        return LazyArray(Flipped(array._source, _axes_of(array, axis)))
    if function is np.allclose:
        return bool(np.isclose(*args, **kwargs).all())
    if function is np.array_equal and len(rest) == 1 and not kwargs:
        return np.shape(rest[0]) == array.shape and bool((array == rest[0]).all())
    if function in (np.transpose, np.swapaxes, np.reshape, np.ravel, np.astype) and not kwargs:
        return getattr(array, function.__name__)(*rest)
    return _reduced_by_blocks(function, args, kwargs)


def _axes_of(array: LazyArray, axis: Any) -> Index:
    if axis is None:
        return tuple(range(array.ndim))
    return normalize_axis_tuple(axis, array.ndim)


def _reduced_by_blocks(function: Any, args: Any, kwargs: Any) -> Any:
    """Compute a reduction or a histogram, or return NotImplemented for other calls."""
    array = args[0]
    is_reduction = function.__name__ in REDUCTIONS and function is getattr(np, function.__name__)
    if not (is_reduction or function is np.histogram) or not (array.size and array.ndim):
        return NotImplemented
    _, *given = signature(function).bind(*args, **kwargs).arguments.items()
    options = {name: value for name, value in given if value is not None}
    if is_reduction and options.keys() <= {"axis", "dtype", "keepdims", "ddof"}:
        return _reduction(array, function.__name__, **options)
    bins = options.get("bins", 10)
    if not is_reduction and options.keys() <= {"bins", "range"} and not isinstance(bins, str):
        return histogram(array._source, bins, options.get("range"))
    return NotImplemented


def _reduction(
    array: LazyArray, name: str, axis: Any = None, keepdims: bool = False, **options: Any
) -> Any:
    axes = _axes_of(array, axis)
    result = reduced(array._source, name, axes, **options)
    if not keepdims:
        result = result.squeeze(axes)[()]
    return reduced_from(array, axis, result)
