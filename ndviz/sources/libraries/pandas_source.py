"""pandas' DataFrame, Series, Index and extension arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source, usable_names

_TEXT = np.dtypes.StringDType(na_object=None)


def adapt(x: Any) -> Source:
    is_frame = isinstance(x, pd.DataFrame)
    source = NumpySource(_frame_values(x) if is_frame else _column_values(x))
    source.library = "pandas"
    source.own_dtype = ", ".join(dict.fromkeys(map(str, x.dtypes if is_frame else [x.dtype])))
    if is_frame and source.dtype.kind == "f" and len(set(x.dtypes)) > 1:
        source.remarks = (f"as {source.dtype}",)
    if any(getattr(dtype, "tz", None) for dtype in (x.dtypes if is_frame else [x.dtype])):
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
    values = index.to_numpy()
    if values.dtype.kind in "mM":
        for unit in ("D", "m", "s", "ms"):
            coarse = values.astype(f"{values.dtype.kind}8[{unit}]")
            if np.array_equal(coarse, values, equal_nan=True):
                return coarse
    return values


def _column_values(column: Any) -> HostArray:
    """A missing value of a nullable type is masked, so that no integer becomes a float."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return np.asarray(column)
    if getattr(dtype, "tz", None):
        return np.asarray(column.to_numpy(f"M8[{dtype.unit}]"))
    if isinstance(dtype, pd.CategoricalDtype):
        coded = pd.Categorical(column)
        known = _column_values(coded.categories)
        values = known[coded.codes] if known.size else np.zeros(len(coded))
        return np.ma.MaskedArray(values, coded.codes < 0)
    if isinstance(dtype, pd.StringDtype):
        return np.asarray(column.to_numpy(object, na_value=None), _TEXT)
    plain = getattr(dtype, "numpy_dtype", np.dtype(object))
    plain = plain if plain.kind in "biufc" else np.dtype(object)
    values = column.to_numpy(plain, na_value=plain.type(0))
    return np.ma.MaskedArray(values, np.asarray(pd.isna(column)))


def _frame_values(frame: Any) -> HostArray:
    """A matrix if one type holds every value exactly; else a record for each row."""
    dtypes = set(frame.dtypes)
    if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return np.asarray(frame.to_numpy())
    columns = [_column_values(column) for _, column in frame.items()]
    masked = any(map(np.ma.isMaskedArray, columns))
    if len({column.dtype for column in columns}) == 1 or _share_a_number_type(columns):
        return np.asanyarray((np.ma.stack if masked else np.stack)(columns).T)
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names) or "" in names:
        names = [f"{number}: {name}" for number, name in enumerate(names)]
    # A record cannot hold NumPy's strings of any length.
    types = [object if column.dtype.kind == "T" else column.dtype for column in columns]
    records = (np.ma.zeros if masked else np.zeros)(
        len(frame), list(zip(names, types, strict=True))
    )
    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind == "T":
            texts = np.asarray(column, object)
            column = np.where(pd.isna(texts) | np.ma.getmaskarray(column), np.nan, texts)
        records[name] = column
    return records


def _share_a_number_type(columns: list[HostArray]) -> bool:
    if any(column.dtype.kind not in "iuf" for column in columns):
        return False
    wide = (np.asarray(c) for c in columns if c.dtype.kind != "f" and c.dtype.itemsize == 8)
    is_float = np.result_type(*{column.dtype for column in columns}).kind == "f"
    return not is_float or all(((c >= -(2**53)) & (c <= 2**53)).all() for c in wide)
