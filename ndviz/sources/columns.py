"""The columns of a table as one array: a matrix if one type holds them all, else records."""

from collections.abc import Iterable, Sequence

import numpy as np

from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source

TEXT = np.dtypes.StringDType(na_object=None)


def table_source(names: Sequence[str], columns: list[HostArray], length: int) -> Source:
    """Return a table as a source. `length` is its number of rows, in case it has no columns."""
    if columns:
        source = NumpySource(joined(names, columns))
    else:
        source = NumpySource(np.zeros((length, 0)))
    if not source.dtype.names:
        source.labels = {1: names}
    return source


def dtypes_text(dtypes: Iterable[object]) -> str:
    """List the distinct types of a table's columns, as its own library spells them."""
    return ", ".join(dict.fromkeys(map(str, dtypes)))


def joined(labels: Iterable[object], columns: list[HostArray]) -> HostArray:
    """Return columns as a matrix if one type holds them all exactly, or else as records."""
    are_alike = len({(column.dtype, column.shape) for column in columns}) == 1
    if not are_alike and not _share_a_number_type(columns):
        return as_records(labels, columns)
    stack = np.ma.stack if any(map(np.ma.isMaskedArray, columns)) else np.stack
    return np.asanyarray(stack(columns).swapaxes(0, 1))


def as_records(labels: Iterable[object], columns: list[HostArray]) -> HostArray:
    """Return a structured array with a field for each column."""
    names = list(map(str, labels))
    if len(set(names)) < len(names) or "" in names:
        names = [f"{number}: {name}" for number, name in enumerate(names)]
    zeros = np.ma.zeros if any(map(np.ma.isMaskedArray, columns)) else np.zeros
    by_name = dict(zip(names, map(_fit_for_record, columns), strict=True))
    fields = [(name, column.dtype, column.shape[1:]) for name, column in by_name.items()]
    records = zeros(len(columns[0]), fields)
    for name, column in by_name.items():
        records[name] = column
    return records


def _fit_for_record(column: HostArray) -> HostArray:
    """A record cannot hold NumPy's StringDType, so such texts become objects, with NaN for gaps."""
    if column.dtype.kind != "T":
        return column
    texts = np.asarray(column, object)
    is_missing = np.array([text is None for text in texts], bool)
    return np.where(is_missing | np.ma.getmaskarray(column), np.nan, texts)


def _share_a_number_type(columns: list[HostArray]) -> bool:
    if any(column.dtype.kind not in "iuf" or column.ndim > 1 for column in columns):
        return False
    if np.result_type(*{column.dtype for column in columns}).kind != "f":
        return True
    return all(map(_fits_float64, columns))


def _fits_float64(column: HostArray) -> bool:
    if column.dtype.kind == "f" or column.dtype.itemsize < 8:
        return True
    integers = np.asarray(column)
    return bool(((integers >= -(2**53)) & (integers <= 2**53)).all())
