"""From any object to its Source."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from importlib import import_module
from itertools import chain
from numbers import Number
from os import PathLike, fspath
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.core.nested import from_nested
from ndviz.sources.absent import AbsentSource
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import LoadedArray, plain
from ndviz.sources.meaning import meaning_of
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Source

_ADAPTERS = {
    "torch.Tensor": "torch",
    "jax.Array": "jax",
    "jax.core.Tracer": "jax",
    "jax.ShapeDtypeStruct": "jax",
    "jax.experimental.sparse.BCOO": "jax_sparse",
    "jax.experimental.sparse.BCSR": "jax_sparse",
    "cupy.ndarray": "cupy",
    "dask.array.Array": "dask",
    "dask.dataframe.DataFrame": "dask",
    "dask.dataframe.Series": "dask",
    "xarray.DataArray": "xarray",
    "xarray.Variable": "xarray",
    "pandas.DataFrame": "pandas",
    "pandas.Series": "pandas",
    "pandas.Index": "pandas",
    "pandas.api.extensions.ExtensionArray": "pandas",
    "zarr.Array": "zarr",
    "h5py.Dataset": "h5py",
    "scipy.sparse.sparray": "scipy",
    "scipy.sparse.spmatrix": "scipy",
    "sparse.SparseArray": "pydata_sparse",
    "PIL.Image.Image": "pillow",
    "polars.DataFrame": "polars",
    "polars.Series": "polars",
    "pyarrow.Table": "arrow",
    "pyarrow.RecordBatch": "arrow",
    "pyarrow.Array": "arrow",
    "pyarrow.ChunkedArray": "arrow",
    "pint.Quantity": "quantity",
    "astropy.units.Quantity": "quantity",
    "nibabel.dataobj_images.DataobjImage": "nibabel",
    "pydicom.Dataset": "pydicom",
    "netCDF4.Variable": "netcdf4",
}
_PROTOCOLS = ("__array_namespace__", "__dlpack__", "__array__", "__array_interface__")
_PLAIN = {int, float, bool, complex, str}


def is_instance(x: Any, class_name: str) -> bool:
    """Do `isinstance` by a class's public name. A library that is not imported has no instances."""
    module, _, name = class_name.rpartition(".")
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and isinstance(x, kind)


def adapter_of(x: Any) -> str | None:
    """Return the name of the module in `libraries/` that reads `x`, or None if none does."""
    for class_name, adapter in _ADAPTERS.items():
        if is_instance(x, class_name):
            return adapter
    if isinstance(x, np.generic | Mapping | type):
        return None
    is_sliceable = all(hasattr(x, name) for name in ("shape", "dtype", "__getitem__"))
    if is_sliceable or any(hasattr(x, name) for name in _PROTOCOLS):
        return "protocol"
    return None


def as_source(x: Any) -> Source:
    """Return the Source for one array. It shares the array's memory, and reads nothing yet."""
    if isinstance(x, Source):
        return x
    source = _adapted(x)
    meaning = meaning_of(x)
    if meaning:
        return meaning.given_to(source)
    return source


def _adapted(x: Any) -> Source:
    if isinstance(x, LazyArray):
        return copy(x._source)
    if isinstance(x, LoadedArray):
        return NumpySource(plain(x))
    if isinstance(x, NDArray):
        return _from_ndarray(x)
    if isinstance(x, np.ndarray) and not is_instance(x, "astropy.units.Quantity"):
        return NumpySource(x)
    if is_named(x):
        raise TypeError("expected one array, not a mapping: pick a value, or nv.show them all")
    if adapter := adapter_of(x):
        adapted: Source = import_module(f"ndviz.sources.libraries.{adapter}_source").adapt(x)
        return adapted
    if isinstance(x, list | tuple) and any(map(_is_foreign, leaves(x))):
        return _from_list(x)
    if isinstance(x, PathLike):
        raise TypeError(f"expected an array, not a path: pass nv.load({fspath(x)!r})")
    if hasattr(x, "state_dict"):  # NumPy would read a Sequential as a list of layers.
        raise TypeError(f"expected an array, not {type(x).__name__}: pass its state_dict()")
    values = from_nested(x)
    if values.dtype == object and values.ndim == 0 and not isinstance(x, Number):
        message = f"expected an array, a number or nested lists, not {type(x).__name__}"
        if isinstance(x, Iterator):
            message += ": make a list or a dict of it"
        raise TypeError(message)
    return NumpySource(values)


def _from_ndarray(x: NDArray) -> Source:
    source: Source
    if isinstance(x, np.ndarray):
        source = NumpySource(x._as_numpy())
    elif x._allocated:
        source = as_source(x._buffer)
    else:
        source = AbsentSource(x.shape, x.dtype, "no memory is allocated yet (delay_alloc)")
    source.names = x.names
    source.device = str(x.context)
    source.library = None
    return source


def leaves(nested: Sequence[Any], parents: tuple[int, ...] = ()) -> Iterator[Any]:
    """Yield the items of nested lists, other than plain numbers and texts."""
    if id(nested) in parents:
        raise ValueError("the list contains itself")
    # Looking at types first keeps a list of a million numbers quick.
    kinds = set(map(type, nested))
    if kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(nested)))
    if all(kind in _PLAIN or issubclass(kind, np.generic) for kind in kinds):
        return
    for item in nested:
        if isinstance(item, list | tuple):
            yield from leaves(item, (*parents, id(nested)))
        elif type(item) not in _PLAIN:
            yield item


def _is_foreign(x: Any) -> bool:
    return not isinstance(x, np.ndarray) and adapter_of(x) is not None


def _from_list(nested: Sequence[Any]) -> Source:
    """Read a list of another library's arrays, such as the losses of a training run.

    NumPy cannot read a tensor that has a gradient or is on a device, so each item is read first.
    """
    sources = {id(item): as_source(item) for item in filter(_is_foreign, leaves(nested))}

    def replaced(item: Any, values_of: Callable[[Source], Any]) -> Any:
        if isinstance(item, list | tuple):
            return [replaced(inner, values_of) for inner in item]
        if id(item) in sources:
            return values_of(sources[id(item)])
        return item

    unread = [source for source in sources.values() if source.absent or source.lazy]
    if not unread:
        return NumpySource(from_nested(replaced(nested, lambda source: source.read())))
    if any(source.shape for source in unread):
        raise TypeError("expected one array, not a list of unread arrays: pick one, or stack them")
    # Zeros stand in for the scalars that cannot be read, to find the shape and the type.
    zeros = from_nested(replaced(nested, lambda source: np.zeros(source.shape, source.dtype)))
    reasons = [source.absent for source in unread if source.absent]
    reasons.append("the list holds lazy arrays: stack them with their own library, or compute them")
    return AbsentSource(zeros.shape, zeros.dtype, reasons[0])


def is_named(x: Any) -> bool:
    """Return whether `x` is a mapping, or a Zarr group, which holds arrays by name."""
    if isinstance(x, Mapping):
        return adapter_of(x) is None  # One of SciPy's sparse formats is a dict.
    return is_instance(x, "zarr.Group")
