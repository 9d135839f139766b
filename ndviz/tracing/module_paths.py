"""The path of each module and weight of a model, such as "encoder.layers.0", in any library."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any

ListParts = Callable[[Any], Iterable[tuple[str, Any]]]
"""Such a function takes a model, and returns a dotted path and an object for each of its parts."""

_COMPILED_WRAPPER = "_orig_mod"
"""`torch.compile` keeps the user's model under this name, which the user never wrote."""


class ModulePaths:
    """Remembers the first path that each module and each weight was seen under.

    Objects are found by `id`. They are kept alive here, so that no other object gets that id.
    """

    def __init__(self, modules_in: ListParts, weights_in: ListParts = lambda model: ()) -> None:
        self._modules_in = modules_in
        self._weights_in = weights_in
        self._modules: dict[int, tuple[Any, str]] = {}
        self._weights: dict[int, tuple[Any, str]] = {}

    @classmethod
    def for_torch(cls) -> ModulePaths:
        """Return an empty table for PyTorch's modules, parameters and buffers."""
        return cls(lambda model: model.named_modules(), _torch_weights)

    @classmethod
    def for_flax(cls) -> ModulePaths:
        """Return an empty table for Flax NNX modules."""
        return cls(_flax_modules)

    def __contains__(self, module: Any) -> bool:
        return id(module) in self._modules

    @property
    def has_weights(self) -> bool:
        return bool(self._weights)

    def add_model(self, model: Any, prefix: str = "") -> None:
        """Learn the paths in `model`, each with `prefix` in front. A known model is skipped."""
        if model in self:
            return
        for path, module in self._modules_in(model):
            self._modules.setdefault(id(module), (module, _full_path(prefix, path)))
        for path, weight in self._weights_in(model):
            self._weights.setdefault(id(weight), (weight, _full_path(prefix, path)))

    def count_modules(self, model: Any) -> int:
        """Return the number of modules in `model`, by which the main model can be told."""
        return len(list(self._modules_in(model)))

    def modules(self) -> list[Any]:
        """Return every module that is known."""
        return [module for module, _ in self._modules.values()]

    def path_of(self, module: Any) -> str:
        """Return the path of a known module."""
        return self._modules[id(module)][1]

    def weight_path(self, weight: Any) -> str:
        """Return the path of a parameter or a buffer, or "" for any other array."""
        _, path = self._weights.get(id(weight), (None, ""))
        return path


def _full_path(prefix: str, path: str) -> str:
    names = f"{prefix}.{path}".split(".")
    return ".".join(name for name in names if name and name != _COMPILED_WRAPPER)


def _torch_weights(model: Any) -> list[tuple[str, Any]]:
    return [*model.named_parameters(), *model.named_buffers()]


def _flax_modules(model: Any) -> list[tuple[str, Any]]:
    nnx = sys.modules["flax.nnx"]
    return [
        (".".join(map(str, path)), node)
        for path, node in nnx.iter_graph(model)
        if isinstance(node, nnx.Module)
    ]
