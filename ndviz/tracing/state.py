"""Puts back the random generators and the optimisers that a function can reach."""

from __future__ import annotations

import copy
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ndviz.sources.adapters import is_instance
from ndviz.tracing.naming import variables_of
from ndviz.tracing.sites import is_users

Restore = Callable[[], object]

_MAX_OBJECTS = 20_000
"""The search for generators stops here, so that a large data set does not slow `explain` down."""
_MAX_ITEMS = 256
_PLAIN = (str, bytes, int, float, type(None), type, np.ndarray, np.generic)


@contextmanager
def left_unchanged(function: Any, arguments: Sequence[Any]) -> Iterator[None]:
    """Tensors are not looked after here: PyTorch's recorder sees each write, and undoes it."""
    with ExitStack() as stack:
        for restore in _global_generators():
            stack.callback(restore)
        savers: dict[type, list[Callable[[Any], Restore]]] = {}
        for value in reachable_from([function, *arguments]):
            if type(value) not in savers:
                savers[type(value)] = [
                    save for kind, save in _SAVERS.items() if is_instance(value, kind)
                ]
            for save in savers[type(value)]:
                stack.callback(save(value))
        yield


def _global_generators() -> Iterator[Restore]:
    yield partial(random.setstate, random.getstate())
    yield partial(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        yield _torch_generator(torch.default_generator)
        # Asking for the state of a device that is not in use would start it up.
        if torch.cuda.is_initialized():
            yield from map(_torch_generator, torch.cuda.default_generators)


def reachable_from(roots: list[Any]) -> Iterator[Any]:
    """The objects that the user's code can get at from `roots`, the nearest first."""
    waiting = deque(roots)
    seen = {id(root): root for root in roots}
    while waiting:
        yield (value := waiting.popleft())
        for part in _parts_of(value) if len(seen) < _MAX_OBJECTS else ():
            is_empty = type(part) in (dict, list, tuple) and not part
            if id(part) not in seen and not is_empty and not issubclass(type(part), _PLAIN):
                seen[id(part)] = part
                waiting.append(part)


def _parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType:
        return _used_by(value)
    if kind is MethodType:
        return [value.__self__, value.__func__]
    if kind is partial:
        return [value.func, *value.args, *value.keywords.values()]
    if issubclass(kind, dict):
        return list(islice(dict.values(value), _MAX_ITEMS))
    if issubclass(kind, list | tuple):
        return list(islice(value, _MAX_ITEMS))
    if issubclass(kind, ModuleType) or not kind.__dictoffset__:
        return []
    methods = [own for base in kind.__mro__ for own in _users_methods(base)]
    return [*getattr(value, "__dict__", {}).values(), *methods]


def _users_methods(kind: type) -> list[Any]:
    """A method such as `forward` may use a generator that is a global variable."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__ == "builtins" or (file and not is_users(file)):
        return []
    return [member for member in vars(kind).values() if type(member) is FunctionType]


def _used_by(function: FunctionType) -> list[Any]:
    if not is_users(function.__code__.co_filename):  # Only a decorator leads back to the user.
        return [getattr(function, "__wrapped__", None)]
    used = [*variables_of(function).values(), *(function.__defaults__ or ())]
    used += (function.__kwdefaults__ or {}).values()
    names = set(_names_in(function.__code__))
    used += [function.__globals__.get(name) for name in names]
    # Such as `config.rng`, where `config` is a module.
    modules = [vars(value) for value in used if type(value) is ModuleType]
    return used + [module.get(name) for module in modules for name in names]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _python_generator(generator: random.Random) -> Restore:
    if isinstance(generator, random.SystemRandom):  # It has no state.
        return lambda: None
    return partial(generator.setstate, generator.getstate())


def _bit_generator(generator: np.random.BitGenerator) -> Restore:
    return partial(setattr, generator, "state", generator.state)


def _torch_generator(generator: Any) -> Restore:
    return partial(generator.set_state, generator.get_state())


def _optimizer(optimizer: Any) -> Restore:
    """Its first step makes its state, a scheduler sets its rates, and it clears gradients."""
    state = {
        parameter: {name: _copy_if_list(value) for name, value in own.items()}
        for parameter, own in optimizer.state.items()
    }
    groups = [(group, dict(group)) for group in optimizer.param_groups]
    gradients = [(x, x.grad) for group, _ in groups for x in group["params"] if x.is_leaf]

    def restore() -> None:
        _refill(optimizer.state, state)
        for group, saved in groups:
            _refill(group, saved)
        for parameter, gradient in gradients:
            parameter.grad = gradient

    return restore


def _copy_if_list(value: Any) -> Any:
    """L-BFGS appends to the lists in its state."""
    return list(value) if type(value) is list else value


def _attributes(owner: Any) -> Restore:
    """For an object that counts in its own attributes, as a scheduler does."""
    saved = {
        name: copy.copy(value) if isinstance(value, list | dict) else value
        for name, value in vars(owner).items()
    }
    return partial(_refill, vars(owner), saved)


def _flax_state(module: Any) -> Restore:
    nnx = sys.modules["flax.nnx"]
    # The state holds the module's own variables, and mapping over it makes new ones.
    saved = sys.modules["jax"].tree.map(lambda array: array, nnx.state(module))
    return partial(nnx.update, module, saved)


def _refill(mapping: dict[Any, Any], saved: dict[Any, Any]) -> None:
    mapping.clear()
    mapping.update(saved)


_SAVERS: dict[str, Callable[[Any], Restore]] = {
    "random.Random": _python_generator,
    "numpy.random.Generator": lambda generator: _bit_generator(generator.bit_generator),
    "numpy.random.BitGenerator": _bit_generator,
    "numpy.random.RandomState": lambda own: partial(own.set_state, own.get_state(legacy=False)),
    "torch.Generator": _torch_generator,
    "torch.optim.Optimizer": _optimizer,
    "torch.optim.lr_scheduler.LRScheduler": _attributes,
    "torch.amp.GradScaler": _attributes,
    "flax.nnx.Module": _flax_state,
    "flax.nnx.Rngs": _flax_state,
    "flax.nnx.Optimizer": _flax_state,
}
