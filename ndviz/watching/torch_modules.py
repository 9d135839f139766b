"""The paths of PyTorch's modules, and which of them is running."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from threading import get_ident
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook


class Modules:
    """The largest model's paths are its own. Another's begin with its variable's name."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.weights: dict[int, str] = {}
        """The paths of parameters and buffers, by id."""
        self.running: list[str] = []
        self._paths: dict[int, tuple[Any, str]] = {}
        models = [pair for pair in variables.items() if isinstance(pair[1], torch.nn.Module)]
        for name, model in sorted(models, key=lambda pair: -sum(1 for _ in pair[1].modules())):
            self._admit(model, name)

    @property
    def scope(self) -> str:
        return self.running[-1] if self.running else ""

    def state(self) -> Iterator[Any]:
        """The parameters and buffers as they are now, since a module may have replaced one."""
        for module, _ in self._paths.values():
            yield from (*module.parameters(recurse=False), *module.buffers(recurse=False))

    def _admit(self, model: Any, name: str) -> None:
        if id(model) in self._paths:
            return
        prefix = name if any(True for _ in self.weights) else ""
        for path, module in model.named_modules(prefix=prefix):
            self._paths.setdefault(id(module), (module, path.replace("_orig_mod.", "")))
        for path, tensor in (*model.named_parameters(prefix), *model.named_buffers(prefix)):
            self.weights.setdefault(id(tensor), path.replace("_orig_mod.", ""))

    @contextmanager
    def followed(self, on_output: Callable[[str, Any, Any], None]) -> Iterator[None]:
        """Hooks on a module itself would turn off its fused path, and change the result."""
        thread = get_ident()

        def enter(module: Any, _: Any) -> None:
            if get_ident() == thread:
                self._admit(module, ".".join(filter(None, (self.scope, type(module).__name__))))
                self.running.append(self._paths[id(module)][1])

        def leave(module: Any, _: Any, output: Any) -> None:
            if get_ident() == thread and self.running:
                on_output(self.running.pop(), module, output)

        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Using `torch.compile.*global hooks")
            stack.callback(register_module_forward_pre_hook(enter).remove)
            stack.callback(register_module_forward_hook(leave, always_call=True).remove)
            yield
