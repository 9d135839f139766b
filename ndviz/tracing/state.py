"""Puts back the random generators and the optimisers that a function can reach.

Before the function runs, its variables, its arguments and their attributes are searched. Each
object of a class in `_SAVERS` has its state saved, and that state is put back afterwards.
"""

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
from ndviz.tracing.cell import Cell
from ndviz.tracing.naming import variables_of
from ndviz.tracing.sites import is_users

Restore = Callable[[], object]

_MAX_OBJECTS = 20_000
"""The search for generators stops here, so that a large data set does not slow `explain` down."""
_MAX_ITEMS = 256
_PLAIN = (str, bytes, int, float, type(None), type, np.ndarray, np.generic)


@contextmanager
def left_unchanged(function: Any, arguments: Sequence[Any]) -> Iterator[None]:
    """Put generators and optimisers back when the block ends.

    Tensors are not saved here, because PyTorch's recorder sees each write and undoes it.
    """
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
    torch = sys.modules.get("torch")
    if torch is not None:
        yield _torch_generator(torch.default_generator)
        # Asking for the state of a device that is not in use would start it up.
        if torch.cuda.is_initialized():
            yield from map(_torch_generator, torch.cuda.default_generators)


def reachable_from(roots: list[Any]) -> Iterator[Any]:
    """Yield the objects that the user's code can reach from `roots`, the nearest first."""
    waiting = deque(roots)
    seen = {id(root): root for root in roots}
    while waiting:
        value = waiting.popleft()
        yield value
        if len(seen) >= _MAX_OBJECTS:
            continue
        for part in _parts_of(value):
            if id(part) not in seen and _may_hold_state(part):
                seen[id(part)] = part
                waiting.append(part)


def _may_hold_state(value: Any) -> bool:
    is_empty = type(value) in (dict, list, tuple) and not value
    return not is_empty and not issubclass(type(value), _PLAIN)


def _parts_of(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType:
        return _used_by(value)
    if kind is Cell:
        return list(value.variables().values())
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
    methods = [method for base in kind.__mro__ for method in _users_methods(base)]
    return [*getattr(value, "__dict__", {}).values(), *methods]


def _users_methods(kind: type) -> list[Any]:
    """Return the methods that the user wrote. One such as `forward` may use a global generator."""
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
    # A generator may be an attribute of a module, as in `config.rng`.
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


def _legacy_generator(generator: Any) -> Restore:
    return partial(generator.set_state, generator.get_state(legacy=False))


def _torch_generator(generator: Any) -> Restore:
    return partial(generator.set_state, generator.get_state())


def _optimizer(optimizer: Any) -> Restore:
    """Save an optimiser's state, its learning rates and the gradients of its parameters.

    Its first step makes the state, a scheduler changes the rates, and `zero_grad` clears gradients.
    """
    state = {
        parameter: {name: _copy_if_list(value) for name, value in entries.items()}
        for parameter, entries in optimizer.state.items()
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
    # L-BFGS appends to the lists in its state.
    if type(value) is list:
        return list(value)
    return value


def _attributes(owner: Any) -> Restore:
    """Save an object that counts in its own attributes, as a scheduler does."""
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
    "numpy.random.RandomState": _legacy_generator,
    "torch.Generator": _torch_generator,
    "torch.optim.Optimizer": _optimizer,
    "torch.optim.lr_scheduler.LRScheduler": _attributes,
    "torch.amp.GradScaler": _attributes,
    "flax.nnx.Module": _flax_state,
    "flax.nnx.Rngs": _flax_state,
    "flax.nnx.Optimizer": _flax_state,
}
