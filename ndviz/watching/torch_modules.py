"""The paths of PyTorch's modules, and which of them is running."""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from threading import get_ident
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from ndviz.tracing.torch import private


class Modules:
    """The largest model's paths are its own. Another's begin with its variable's name."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.weights: dict[int, str] = {}
        """The paths of parameters and buffers, by id."""
        self._running: defaultdict[int, list[str]] = defaultdict(list)
        """By thread, since a checkpoint may run its modules again on a thread of autograd's."""
        self._calls: Counter[str] = Counter()
        self._paths: dict[int, tuple[Any, str]] = {}
        models = [pair for pair in variables.items() if isinstance(pair[1], torch.nn.Module)]
        for name, model in sorted(models, key=lambda pair: -sum(1 for _ in pair[1].modules())):
            self._admit(model, name)

    def running_call(self) -> tuple[str, int]:
        """The path of this thread's innermost module, and which call of it this is."""
        running = self._running[get_ident()]
        return (running[-1], self._calls[running[-1]]) if running else ("", 1)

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
    def followed(
        self, is_watched: Callable[[], bool], on_output: Callable[[str, Any, Any], None]
    ) -> Iterator[None]:
        """Hooks on a module itself would turn off its fused path, and change the result."""

        def enter(module: Any, _: Any) -> None:
            if is_watched():
                scope, _ = self.running_call()
                self._admit(module, ".".join(filter(None, (scope, type(module).__name__))))
                path = self._paths[id(module)][1]
                if private.running_node() is None:  # A checkpoint's repeat is no further call.
                    self._calls[path] += 1
                self._running[get_ident()].append(path)

        def leave(module: Any, _: Any, output: Any) -> None:
            if is_watched() and self._running[get_ident()]:
                on_output(self._running[get_ident()].pop(), module, output)

        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Using `torch.compile.*global hooks")
            stack.callback(register_module_forward_pre_hook(enter).remove)
            stack.callback(register_module_forward_hook(leave, always_call=True).remove)
            yield
