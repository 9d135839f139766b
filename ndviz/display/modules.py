"""A model's layers as a table, with their parameters and memory. No weight is read."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from ndviz.core.formatting import byte_size, count_text, counted, printable
from ndviz.display.markup import render
from ndviz.sources.adapters import is_instance
from ndviz.sources.trees import named_arrays

_MAX_ROWS = 60

Path = tuple[str, ...]


class _Array(NamedTuple):
    """One parameter, or one array of state such as a running mean."""

    path: Path
    identity: Hashable
    size: int
    nbytes: int
    is_parameter: bool
    is_trainable: bool


class LayerRow(NamedTuple):
    depth: int
    name: str
    description: str
    parameters: str
    memory: str
    trainable: str


@dataclass(frozen=True, slots=True)
class ModuleTable:
    """What is shown of a model."""

    title: str
    totals: list[str]
    rows: list[LayerRow]
    notes: list[str]

    def html(self) -> str:
        return str(render("modules.html", table=self))


def module_table(module: Any) -> ModuleTable | None:
    """Return the table of a PyTorch or Flax module, or None if it has no arrays to count."""
    layers, arrays = _contents(module)
    if not arrays:
        return None
    notes = []
    depth = max(map(len, layers))
    while depth > 1 and sum(len(path) <= depth for path in layers) > _MAX_ROWS:
        depth -= 1
    paths = [path for path in layers if 0 < len(path) <= depth]
    if len(paths) < len(layers) - 1:
        notes.append("The layers inside these are counted, but are not listed.")
    if len(paths) > _MAX_ROWS:
        notes.append(f"Only the first {_MAX_ROWS} of {count_text(len(paths))} layers are listed.")
    rows = []
    for path in paths[:_MAX_ROWS]:
        inside = _distinct([array for array in arrays if array.path[: len(path)] == path])
        name = printable(path[-1], 60)
        rows.append(LayerRow(len(path) - 1, name, printable(layers[path], 110), *_counts(inside)))

    distinct = _distinct(arrays)
    if len(distinct) < len(arrays):
        notes.append("Some layers share parameters. The total counts those once.")
    if not all(array.is_parameter for array in arrays):
        notes.append("The memory includes state, such as running means, which is no parameter.")
    parameter_count = sum(array.size for array in distinct if array.is_parameter)
    trainable_count = sum(array.size for array in distinct if array.is_trainable)
    totals = [
        counted(parameter_count, "parameter"),
        f"{count_text(trainable_count)} trainable",
        byte_size(sum(array.nbytes for array in distinct)),
    ]
    return ModuleTable(printable(layers[()], 110), totals, rows, notes)


def _distinct(arrays: list[_Array]) -> list[_Array]:
    return list({array.identity: array for array in arrays}.values())


def _counts(arrays: list[_Array]) -> tuple[str, str, str]:
    """Return the parameters, the memory and what is trainable, as text."""
    if not arrays:
        return "", "", ""
    memory = byte_size(sum(array.nbytes for array in arrays))
    count = sum(array.size for array in arrays if array.is_parameter)
    if not count:
        return "", memory, ""
    trainable = sum(array.size for array in arrays if array.is_trainable)
    words = {0: "frozen", count: "all"}
    return count_text(count), memory, words.get(trainable, count_text(trainable))


def _contents(module: Any) -> tuple[dict[Path, str], list[_Array]]:
    """Return the description of each layer by its path, and every array."""
    if is_instance(module, "torch.nn.Module"):
        named = module.named_modules(remove_duplicate=False)
        layers = {_split(path): _torch_description(layer) for path, layer in named}
        return layers, list(_torch_arrays(module))
    if is_instance(module, "flax.nnx.Module"):
        return _nnx_contents(module)
    if not module.scope:  # A Linen module has its arrays only while it is bound to them.
        return {}, []
    layers = {(): type(module).__name__}
    arrays = []
    for name, array in named_arrays(dict(module.variables)):
        collection, *parts = name.split(".")
        arrays.append(_flax_array(tuple(parts), array, collection == "params"))
        layers |= {tuple(parts[:end]): "" for end in range(1, len(parts))}
    return layers, arrays


def _split(path: str) -> Path:
    return tuple(filter(None, path.split(".")))


def _torch_description(layer: Any) -> str:
    settings = layer.extra_repr()
    if not settings:
        return type(layer).__name__
    return f"{type(layer).__name__}({settings})"


def _torch_arrays(module: Any) -> Iterator[_Array]:
    parameters = dict(module.named_parameters(remove_duplicate=False))
    tensors = parameters | dict(module.named_buffers(remove_duplicate=False))
    # The size of a lazy layer is not known yet, and a quantised one hides its weights. A total
    # without them would be wrong.
    is_lazy = any(map(sys.modules["torch"].nn.parameter.is_lazy, tensors.values()))
    if is_lazy or any(type(part).__module__.startswith("torch.ao.") for part in module.modules()):
        return
    for name, tensor in tensors.items():
        size = tensor.numel()
        is_parameter = name in parameters
        is_trainable = is_parameter and tensor.requires_grad
        nbytes = size * tensor.element_size()
        yield _Array(_split(name), id(tensor), size, nbytes, is_parameter, is_trainable)


def _nnx_contents(module: Any) -> tuple[dict[Path, str], list[_Array]]:
    nnx = sys.modules["flax.nnx"]
    layers = {}
    arrays = []
    for parts, node in nnx.iter_graph(module):
        path = tuple(map(str, parts))
        if isinstance(node, nnx.Module):
            layers[path] = type(node).__name__
        elif isinstance(node, nnx.Variable) and hasattr(node, "shape"):
            arrays.append(_flax_array(path, node, isinstance(node, nnx.Param)))
    # Flax gives each layer after its parts, and the table has it before them.
    return dict(sorted(layers.items(), key=lambda item: _natural_order(item[0]))), arrays


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in path]


def _flax_array(path: Path, array: Any, is_parameter: bool) -> _Array:
    size = prod(array.shape)
    return _Array(path, path, size, size * array.dtype.itemsize, is_parameter, is_parameter)
