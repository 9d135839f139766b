"""Arrow's tables and arrays, column by column."""

from typing import Any

import numpy as np
import pyarrow as pa

from ndviz.sources.columns import TEXT, dtypes_text, table_source
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source


def adapt(x: Any) -> Source:
    source: Source
    if isinstance(x, pa.Table | pa.RecordBatch):
        source = table_source(x.column_names, list(map(column_values, x.columns)), x.num_rows)
        types = x.schema.types
    else:
        source = NumpySource(column_values(x))
        types = [x.type]
    source.library = "pyarrow"
    source.own_dtype = dtypes_text(types)
    if any(getattr(kind, "tz", None) for kind in types):
        source.remarks = ("times in UTC",)
    return source


def column_values(column: Any) -> HostArray:
    """Return a column as a NumPy array. Null numbers are masked, so no integer becomes a float."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return np.array(column.to_pylist(), TEXT)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if not is_number or not column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    filled = column.fill_null(pa.scalar(0).cast(kind))
    return np.ma.MaskedArray(column_values(filled), column_values(column.is_null()))
