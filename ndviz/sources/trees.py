"""The one walk through containers of arrays, and the one spelling of a path in them.

A tree is a mapping, a list, a tuple, a named tuple, a dataclass or a model, nested in any way.
`children_of` opens one level of it, and `walk` visits its leaves. A path joins names with dots and
puts positions in brackets, as in "encoder.layers[0].weight".

There are two ways to use the walk, and they differ only in where it stops.

- `members` gives what a table or a comparison has a row for. A list of plain numbers is one array
  there, and a leaf that is not an array is listed too, so that nothing is left out in silence.
- `named_arrays` gives every array object and nothing else. `watch` uses it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import adapter_of, as_source, is_instance, is_named, leaves
from ndviz.sources.archive import Archive
from ndviz.sources.models import model_members
from ndviz.sources.source import Source

Children = Mapping[Any, Any] | Sequence[Any]
"""What one container holds, by name or by position."""

_MAX_SEARCH_DEPTH = 32
_MAX_SEARCHED_ITEMS = 64
"""A longer list that starts with a plain value is taken to hold no array, so it is not searched."""


def walk(
    tree: Any, open_node: Callable[[Any], Children | None], max_depth: int | None = None
) -> Iterator[tuple[str, Any]]:
    """Yield each leaf with its path. A leaf is a node for which `open_node` returns None.

    A container that holds itself is not opened a second time, so it comes out as a leaf.
    """

    def visit(node: Any, path: str, ancestors: tuple[Hashable, ...]) -> Iterator[tuple[str, Any]]:
        identity = _container_identity(node)
        children = None
        if identity not in ancestors and len(ancestors) != max_depth:
            children = open_node(node)
        if children is None:
            yield path, node
            return
        for child_path, child in _with_paths(children, path):
            yield from visit(child, child_path, (*ancestors, identity))

    return visit(tree, "", ())


def _with_paths(children: Children, parent: str) -> Iterator[tuple[str, Any]]:
    if isinstance(children, Mapping):
        for name, child in children.items():
            yield join_path(parent, str(name)), child
    else:
        for position, child in enumerate(children):
            yield f"{parent}[{position}]", child


def join_path(parent: str, child: str) -> str:
    """Return the path of a member, given its container's path and its path in that container."""
    if not parent or not child or child.startswith("["):
        return parent + child
    return f"{parent}.{child}"


def _container_identity(node: Any) -> Hashable:
    # h5py makes a new object each time that a link is followed.
    if is_instance(node, "h5py.Group"):
        return ("h5py", node.id)
    return id(node)


def children_of(x: Any) -> Children | None:
    """Return what a container holds, or None if `x` is not a kind of container."""
    if is_array(x):
        return None
    named = fields_of(x)
    if named is not None:
        return {name: value for name, value in named.items() if value is not None}
    if isinstance(x, Archive):
        return dict(x.sources())
    if is_instance(x, "zarr.Group"):
        return dict(sorted(x.members()))
    if isinstance(x, Mapping) and is_named(x):
        return x
    if isinstance(x, list | tuple):
        if x and all(map(_is_name_and_array, x)) and len(dict(x)) == len(x):
            return dict(x)
        return x
    return None


def fields_of(x: Any) -> Mapping[Any, Any] | None:
    """Return the members of a model, a named tuple or a dataclass, or None for other objects."""
    of_model = model_members(x)
    if of_model is not None:
        return of_model
    # PyTorch's results are not named tuples, but they have `__match_args__` too.
    names = getattr(type(x), "__match_args__", None)
    if isinstance(x, tuple) and names:
        return dict(zip(names, x, strict=False))
    # Zarr's arrays and groups are dataclasses too, but their fields are not their contents.
    if is_dataclass(x) and not (isinstance(x, type) or is_array(x) or is_named(x)):
        return {field.name: getattr(x, field.name, None) for field in fields(x)}
    return None


def _is_name_and_array(item: Any) -> bool:
    is_pair = type(item) is tuple and len(item) == 2
    return is_pair and type(item[0]) is str and is_array(item[1])


def is_array(x: Any) -> bool:
    """Return whether `x` is an array object of any library. Nested lists are not."""
    kind = type(x)
    return (hasattr(kind, "shape") and hasattr(kind, "dtype")) or is_instance(x, "jax.Array")


def as_tree(x: Any) -> Any:
    """Return a dict for an iterator such as `named_parameters()`, and anything else unchanged.

    An iterator can be read only once, so call this before anything else looks at an argument.
    """
    if isinstance(x, Iterator) and getattr(x, "__name__", "").startswith("named_"):
        return dict(x)
    return x


def is_collection(x: Any) -> bool:
    """Return whether `x` is a mapping, or another container that holds an array with an axis."""
    if is_named(x):
        return True
    if fields_of(x) is not None:
        return any(_has_axes(array) for _, array in named_arrays(x, numbers=True))
    if isinstance(x, list | tuple):
        return any(map(_is_or_holds_array, leaves(x)))
    return False


def _is_or_holds_array(x: Any) -> bool:
    return _has_axes(x) or is_collection(x)


def _has_axes(x: Any) -> bool:
    if not isinstance(x, Source | np.ndarray) and adapter_of(x) is None:
        return False
    try:
        return len(x.shape) > 0
    except (AttributeError, RuntimeError, TypeError):
        # A Pillow image has no shape, and a lazy parameter of PyTorch's refuses to give one.
        return len(as_source(x).shape) > 0


def is_stack(x: Any) -> bool:
    """Return whether `x` is a plain list or tuple that NumPy could stack into one array."""
    return isinstance(x, list | tuple) and _stacked_shape(x) is not None


def _stacked_shape(x: Any) -> tuple[int, ...] | None:
    if fields_of(x) is not None or is_named(x):
        return None
    if not is_collection(x):
        source = member_source(x)
        is_readable = not source.absent or is_array(x)
        return source.shape if is_readable else None
    shapes = {_stacked_shape(item) for item in x}
    shape = shapes.pop()
    if shapes or shape is None:
        return None
    return (len(x), *shape)


def members(collection: Any) -> Iterator[tuple[str, Any]]:
    """Yield each member of a collection with its path. A member need not be an array."""
    for path, member in walk(collection, _open_collection):
        if is_named(member):
            raise ValueError(f"The collection contains itself at {path}.")
        yield path, member


def _open_collection(x: Any) -> Children | None:
    x = as_tree(x)
    if is_collection(x):
        return children_of(x)
    return None


def member_source(x: Any) -> Source:
    """Return a member's Source. One that is not an array gets a Source that says so.

    A checkpoint holds settings beside its weights, and those must not make its table fail.
    """
    try:
        return as_source(x)
    except (TypeError, ValueError):
        return AbsentSource((), np.dtype(object), f"not an array: {type(x).__name__}")


def distinct_paths(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Yield the same members, but raise if two have one path: one would hide the other."""
    seen = set()
    for path, member in named:
        if path in seen:
            raise ValueError(f"Two members have the path {path!r}, so they cannot be told apart.")
        seen.add(path)
        yield path, member


def with_matching_paths(first: Any, second: Any, parents: tuple[int, ...] = ()) -> tuple[Any, Any]:
    """Return two collections in which the members that belong together have the same path.

    NumPy's `svd` gives a named tuple, and SciPy's a plain one. Two tuples whose field names differ
    are turned into lists, so that their members are paired by position.
    """
    if id(first) in parents:
        return first, second
    ours = _open_collection(first)
    theirs = _open_collection(second)
    if ours is None or theirs is None:
        return first, second
    parents = (*parents, id(first))
    are_sequences = isinstance(first, list | tuple) and isinstance(second, list | tuple)
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        are_named_tuples = are_sequences and fields_of(first) is not None
        if not are_named_tuples or set(ours) == set(theirs):
            shared = [name for name in ours if name in theirs]
            return _matched(dict(ours), dict(theirs), shared, parents)
    if are_sequences:
        positions = range(min(len(first), len(second)))
        return _matched(list(first), list(second), positions, parents)
    return ours, theirs


def _matched(
    ours: Any, theirs: Any, keys: Iterable[Any], parents: tuple[int, ...]
) -> tuple[Any, Any]:
    for key in keys:
        pair = with_matching_paths(as_tree(ours[key]), as_tree(theirs[key]), parents)
        ours[key], theirs[key] = pair
    return ours, theirs


def named_arrays(
    tree: Any,
    *,
    numbers: bool = False,
    members_of: Callable[[Any], Children | None] = fields_of,
) -> Iterator[tuple[str, Any]]:
    """Yield each array object with its path. No values are read.

    With `numbers`, floats and tables such as a DataFrame are yielded too. `members_of` opens each
    object that is not a dict, a list or a tuple. Other mappings are left to it, since to open one
    may read a file.
    """

    def is_wanted(x: Any) -> bool:
        if is_array(x):
            return True
        return numbers and (type(x) in (float, complex) or adapter_of(x) is not None)

    def open_node(x: Any) -> Children | None:
        if is_wanted(x):
            return None
        if isinstance(x, list | tuple) and _looks_plain(x, numbers):
            return None
        if isinstance(x, dict | list | tuple) or is_instance(x, "flax.core.FrozenDict"):
            return children_of(x)
        return members_of(x)

    for path, leaf in walk(tree, open_node, _MAX_SEARCH_DEPTH):
        if is_wanted(leaf):
            yield path, leaf


def _looks_plain(items: Sequence[Any], numbers: bool) -> bool:
    """Return whether a long list starts with a text, an unwanted number, or a row of those."""
    if len(items) <= _MAX_SEARCHED_ITEMS:
        return False
    plain_types: tuple[type, ...] = (str,)
    if not numbers:
        plain_types = (str, int, float)
    first = items[0]
    if type(first) in (tuple, list) and first:
        return all(isinstance(part, plain_types) for part in first)
    return isinstance(first, plain_types)
