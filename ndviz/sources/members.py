"""Collections of arrays, and their members by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import adapter_of, as_source, is_instance, is_named, leaves
from ndviz.sources.archive import Archive
from ndviz.sources.source import Source


def member_source(x: Any) -> Source:
    """Like `as_source`, but a checkpoint's settings or a ragged list must not sink its table."""
    try:
        return as_source(x)
    except (TypeError, ValueError):
        return AbsentSource((), np.dtype(object), f"not an array: {type(x).__name__}")


def is_collection(x: Any) -> bool:
    """Whether this is a mapping, or a list that holds arrays of one or more axes at any depth."""
    if isinstance(x, list | tuple):
        return any(is_named(item) or _has_axes(item) for item in leaves(x))
    return is_named(x)


def _has_axes(x: Any) -> bool:
    if not isinstance(x, Source | np.ndarray) and adapter_of(x) is None:
        return False
    try:
        return len(x.shape) > 0
    except (AttributeError, RuntimeError, TypeError):  # Such as an image, or a lazy parameter.
        return len(as_source(x).shape) > 0


def _named_items(collection: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(collection, Archive):
        return collection.sources()
    return collection.items() if isinstance(collection, Mapping) else sorted(collection.members())


def members(
    collection: Any, prefix: str = "", parents: tuple[object, ...] = ()
) -> Iterator[tuple[str, Any]]:
    """Each leaf of a collection with its path, such as "encoder.layers[0].weight"."""
    # h5py makes a new object each time that a link is followed.
    identity = collection.id if is_instance(collection, "h5py.Group") else id(collection)
    if identity in parents:
        raise ValueError(f"the collection contains itself at {prefix}")
    named = is_named(collection)
    for key, item in _named_items(collection) if named else enumerate(collection):
        path = f"{prefix}[{key}]" if not named else f"{prefix}.{key}" if prefix else str(key)
        if is_collection(item):
            yield from members(item, path, (*parents, identity))
        else:
            yield path, item


def distinct_paths(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The same members, for a result by path, in which a second would hide the first."""
    seen = set()
    for path, item in named:
        if path in seen:
            raise ValueError(f"two members have the path {path!r}, so they cannot be told apart")
        seen.add(path)
        yield path, item
