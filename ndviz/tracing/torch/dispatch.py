"""Hands over each operator that PyTorch runs, and says where it was asked for. It knows no maps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import torch

from ndviz.tracing.internal import passes_errors_on
from ndviz.tracing.naming import inspect_frames
from ndviz.tracing.sites import (
    Loops,
    Origin,
    frames_below,
    is_users,
    package_of,
    site_of,
    state_of,
)
from ndviz.tracing.torch import private

Handler = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
"""Runs an operator on its arguments, and gives its result."""

_PLUMBING = {"torch", "einops", "opt_einsum", "ndviz", "functools", "contextlib", "copy", "numpy"}


class Operators(private.DispatchMode):
    """A function mode would also see each call's name, but turns off paths that change results."""

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    @passes_errors_on
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Under `inference_mode`, composite operators arrive whole.
        if private.is_composite(op) and not types and not any(map(_is_nested, args)):
            with self:
                return private.composite_kernel(op)(*args, **(kwargs or {}))
        return self._handler(op, args, kwargs or {})

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            # A compiled function that ran under a mode would never be compiled again.
            if private.is_compiler_loaded():
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(self)
            yield


def _is_nested(argument: Any) -> bool:
    return getattr(argument, "is_nested", False) is True


def is_caller(frame: FrameType) -> bool:
    """Whether the calls of this frame are steps. Those of PyTorch's own layers are."""
    module = str(frame.f_globals.get("__name__"))
    is_layer = module.startswith("torch.nn.modules.") and module != "torch.nn.modules.module"
    return is_layer or package_of(frame) not in _PLUMBING or is_users(frame.f_code.co_filename)


class Origins:
    """Tells when a new call begins, and in which module and which turn of a loop."""

    def __init__(self, top: FrameType | None, on_model: Callable[[Any], None]) -> None:
        self.frames: list[FrameType] = []
        self.caller: FrameType | None = None
        self.parameters: dict[int, tuple[Any, str]] = {}
        """Each parameter and buffer of the models met so far, with its name, by id."""
        self._paths: dict[int, tuple[Any, str]] = {}
        self._top, self._on_model = top, on_model
        self._key: Any = ()
        self._loops = Loops()

    def admit(self, model: Any, name: str) -> None:
        if id(model) not in self._paths:
            self._on_model(model)
            for path, module in model.named_modules(prefix=name):
                self._paths.setdefault(id(module), (module, path))
            for path, tensor in (*model.named_parameters(name), *model.named_buffers(name)):
                self.parameters.setdefault(id(tensor), (tensor, path))

    def new_call(self) -> Origin | None:
        """None while the call of the last operator goes on."""
        frames = frames_below(self._top)
        caller = next(filter(is_caller, reversed(frames)), None)
        site = site_of(caller) if caller else None
        key = caller, site, state_of(caller) if caller and site and site.loops else None
        if key == self._key:
            return None
        self._key, self.frames, self.caller = key, frames, caller
        callers = tuple(site_of(f) for f in frames if is_users(f.f_code.co_filename))
        within, turn = inspect_frames(frames, ())[1], self._loops.turn_of(frames)
        return Origin(site, callers, self._scope(frames), within, turn)

    def close(self) -> None:
        """Let go of the frames, which hold the function's tensors."""
        self.frames, self.caller, self._key, self._top = [], None, (), None

    def _scope(self, frames: list[FrameType]) -> str:
        """Frames show the running modules as hooks would, and no other thread is touched."""
        modules = [f.f_locals["self"] for f in frames if f.f_code is private.CALL_OF_A_MODULE]
        for module in modules:
            if id(module) not in self._paths:
                self.admit(module, inspect_frames(frames, [module])[0].get(id(module), ""))
        if not modules:
            return ""
        path, kind = self._paths[id(modules[-1])][1], type(modules[-1]).__name__
        if path:
            return f"{path} ({kind})"
        return "" if list(modules[-1].children()) else kind
