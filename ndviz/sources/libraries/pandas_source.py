"""pandas' DataFrame, Series, Index and extension arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ndviz.sources.columns import TEXT, joined
from ndviz.sources.conventions import coarsest_times
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source, usable_names


def adapt(x: Any) -> Source:
    is_frame = isinstance(x, pd.DataFrame)
    source = NumpySource(_frame_values(x) if is_frame else _column_values(x))
    source.library = "pandas"
    source.own_dtype = ", ".join(dict.fromkeys(map(str, x.dtypes if is_frame else [x.dtype])))
    if is_frame and source.dtype.kind == "f" and len(set(x.dtypes)) > 1:
        source.remarks = (f"as {source.dtype}",)
    dtypes = x.dtypes if is_frame else [x.dtype]
    if any(getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) for dtype in dtypes):
        source.remarks = ("times in UTC",)
    indexes = getattr(x, "axes", [])[: len(source.shape)]
    source.names = usable_names([index.name for index in indexes], len(source.shape))
    source.labels = {
        axis: labels_of(index)
        for axis, index in enumerate(indexes)
        if not (isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1))
    }
    return source


class _Texts(Sequence[str]):
    """An index's entries as pandas prints them. Only those that are shown are formatted."""

    def __init__(self, index: Any) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, position: Any) -> Any:
        entry = self._index[position]
        if isinstance(position, slice):
            return _Texts(entry)
        return ", ".join(map(str, entry)) if isinstance(entry, tuple) else str(entry)


def labels_of(index: Any) -> Any:
    """An index as tick labels. Times are in the coarsest unit that loses nothing."""
    if not isinstance(index.dtype, np.dtype) or index.dtype.kind == "O":
        return _Texts(index)
    return coarsest_times(index.to_numpy())


def _column_values(column: Any) -> HostArray:
    """A missing value of a nullable type is masked, so that no integer becomes a float."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return np.asarray(column)
    if isinstance(dtype, pd.ArrowDtype):
        from ndviz.sources.libraries.arrow_source import column_values

        return column_values(getattr(column, "array", column).__arrow_array__())
    if getattr(dtype, "tz", None):
        return np.asarray(column.to_numpy(f"M8[{dtype.unit}]"))
    if isinstance(dtype, pd.CategoricalDtype):
        coded = pd.Categorical(column)
        known = _column_values(coded.categories)
        values = known[coded.codes] if known.size else np.zeros(len(coded))
        return np.ma.MaskedArray(values, coded.codes < 0)
    if isinstance(dtype, pd.StringDtype):
        return np.asarray(column.to_numpy(object, na_value=None), TEXT)
    plain = getattr(dtype, "numpy_dtype", np.dtype(object))
    plain = plain if plain.kind in "biufc" else np.dtype(object)
    values = column.to_numpy(plain, na_value=plain.type(0))
    return np.ma.MaskedArray(values, np.asarray(pd.isna(column)))


def _frame_values(frame: Any) -> HostArray:
    """A matrix if one type holds every value exactly; else a record for each row."""
    dtypes = set(frame.dtypes)
    if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return np.asarray(frame.to_numpy())
    return joined(frame.columns, [_column_values(column) for _, column in frame.items()])
