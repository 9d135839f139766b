"""The columns of a table as one array: a matrix if one type holds them all, else records."""

from collections.abc import Iterable, Sequence

import numpy as np

from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source

TEXT = np.dtypes.StringDType(na_object=None)


def table_source(names: Sequence[str], columns: list[HostArray], length: int) -> Source:
    source = NumpySource(joined(names, columns) if columns else np.zeros((length, 0)))
    if not source.dtype.names:
        source.labels = {1: names}
    return source


def joined(labels: Iterable[object], columns: list[HostArray]) -> HostArray:
    is_alike = len({(column.dtype, column.shape) for column in columns}) == 1
    if is_alike or _share_a_number_type(columns):
        stack = np.ma.stack if any(map(np.ma.isMaskedArray, columns)) else np.stack
        return np.asanyarray(stack(columns).swapaxes(0, 1))
    return as_records(labels, columns)


def as_records(labels: Iterable[object], columns: list[HostArray]) -> HostArray:
    masked = any(map(np.ma.isMaskedArray, columns))
    names = list(map(str, labels))
    if len(set(names)) < len(names) or "" in names:
        names = [f"{number}: {name}" for number, name in enumerate(names)]
    # A record cannot hold NumPy's strings of any length.
    fields = [
        (name, object if column.dtype.kind == "T" else column.dtype, column.shape[1:])
        for name, column in zip(names, columns, strict=True)
    ]
    records = (np.ma.zeros if masked else np.zeros)(len(columns[0]), fields)
    for name, column in zip(names, columns, strict=True):
        if column.dtype.kind == "T":
            texts = np.asarray(column, object)
            is_missing = np.array([text is None for text in texts], bool)
            column = np.where(is_missing | np.ma.getmaskarray(column), np.nan, texts)
        records[name] = column
    return records


def _share_a_number_type(columns: list[HostArray]) -> bool:
    if any(column.dtype.kind not in "iuf" or column.ndim > 1 for column in columns):
        return False
    wide = (np.asarray(c) for c in columns if c.dtype.kind != "f" and c.dtype.itemsize == 8)
    is_float = np.result_type(*{column.dtype for column in columns}).kind == "f"
    return not is_float or all(((c >= -(2**53)) & (c <= 2**53)).all() for c in wide)
