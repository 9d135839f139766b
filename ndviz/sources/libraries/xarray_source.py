"""xarray's DataArray and Variable: another array, with names and coordinates."""

from typing import Any

from ndviz.sources.adapters import as_source
from ndviz.sources.libraries.pandas_source import labels_of
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source, usable_names
from ndviz.sources.windows import Index


def adapt(array: Any) -> Source:
    variable = getattr(array, "variable", array)
    # Only private attributes tell whether `.data` would read a file.
    is_array = any(hasattr(variable._data, f"__array_{n}__") for n in ("function", "namespace"))
    if getattr(variable, "level_names", None):
        source = as_source(variable.to_index())  # A stacked coordinate has no `.data`.
    elif is_array or variable._in_memory:
        source = as_source(variable.data)
    else:
        source = SlicedSource(
            lambda window: variable[window].values,
            variable.shape,
            variable.dtype,
            _stored_chunks(variable),
        )
        source.lazy, source.device = True, "not loaded"
    source.library = f"xarray on {source.library}" if source.library else "xarray"
    source.names = usable_names(variable.dims, variable.ndim)
    coordinates = getattr(array, "coords", {})
    source.labels = {
        axis: labels_of(coordinates[name].to_index())
        for axis, name in enumerate(variable.dims)
        if name in coordinates
        and coordinates[name].dims == (name,)
        and coordinates[name].variable._in_memory
    }
    return source


def _stored_chunks(variable: Any) -> Index | None:
    """The file's chunks, unless the variable is a part of the file's, which they may not fit."""
    stored = variable._data
    while hasattr(stored, "array"):
        stored = stored.array
    sizes = variable.encoding.get("preferred_chunks", {})
    chunks = tuple(sizes.get(name) for name in variable.dims)
    is_whole = stored.shape == variable.shape
    return chunks if is_whole and all(isinstance(size, int) for size in chunks) else None
