"""The arrays inside models, their states and their results, by name."""

import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from inspect import ismethod
from typing import Any

from ndviz.sources.adapters import adapter_of, is_instance

_DEEPEST = 32
_MAX_PLAIN = 64  # Items. A longer list that starts with none is taken to hold no array.


def fields_of(x: Any) -> Mapping[Any, Any] | None:
    """The members of an object that is no mapping and no array, if it is of a known kind."""
    if is_instance(x, "torch.nn.Module"):
        return dict(
            (*x.named_parameters(remove_duplicate=False), *x.named_buffers())
        ) | _packed_weights(x)
    if is_instance(x, "flax.nnx.Module") or is_instance(x, "flax.nnx.State"):
        nnx = sys.modules["flax.nnx"]
        return dict(nnx.to_pure_dict(x if isinstance(x, nnx.State) else nnx.state(x)))
    if is_instance(x, "flax.linen.Module"):
        return dict(x.variables) if x.scope else None
    if is_instance(x, "transformers.cache_utils.EncoderDecoderCache"):
        return {
            name: getattr(x, name) for name in ("self_attention_cache", "cross_attention_cache")
        }
    if is_instance(x, "transformers.cache_utils.Cache"):
        parts = ("keys", "values")
        layers = getattr(x, "layers", ())  # Some models have a cache of their own form.
        return {"layers": [{name: getattr(one, name, None) for name in parts} for one in layers]}
    if isinstance(x, tuple) and (names := getattr(type(x), "__match_args__", None)):
        return dict(zip(names, x, strict=False))  # A named tuple, or PyTorch's like of one.
    if is_dataclass(x) and not isinstance(x, type | Mapping):
        return {field.name: getattr(x, field.name, None) for field in fields(x)}
    return None


def _packed_weights(model: Any) -> dict[str, Any]:
    """A quantised layer keeps its weights in an opaque object, and unpacks them when asked."""
    weights = {}
    for path, module in model.named_modules():
        if not type(module).__module__.startswith("torch.ao.nn."):
            continue
        for name in ("weight", "bias", "get_weight", "get_bias"):
            if ismethod(unpack := getattr(module, name, None)):
                found = unpack()  # That of a recurrent layer is a dict of several.
                for key, tensor in (found if isinstance(found, dict) else {name: found}).items():
                    weights[f"{path}.{key}".lstrip(".")] = tensor
    return {path: tensor for path, tensor in weights.items() if tensor is not None}


def is_array(x: Any) -> bool:
    return (hasattr(type(x), "shape") and hasattr(type(x), "dtype")) or is_instance(x, "jax.Array")


def named_arrays(
    tree: Any,
    path: str = "",
    within: tuple[int, ...] = (),
    *,
    numbers: bool = False,
    members_of: Callable[[Any], Mapping[Any, Any] | None] = fields_of,
) -> Iterator[tuple[str, Any]]:
    """Each array with its dotted path, and with `numbers` each float and table too.

    `within` has the ids of the containers on the way here: a tree may hold itself.
    `members_of` opens whatever is no dict, list or tuple. No values are read.
    """
    if len(within) > _DEEPEST or id(tree) in within:
        return
    if is_array(tree) or (numbers and (type(tree) in (float, complex) or adapter_of(tree))):
        yield path, tree
        return
    members = tree if isinstance(tree, dict) else members_of(tree)
    if members is None and is_instance(tree, "flax.core.FrozenDict"):
        members = tree
    if members is None and isinstance(tree, list | tuple):
        is_plain = len(tree) > _MAX_PLAIN and _is_plain(tree[0], numbers)
        members = {} if is_plain else dict(enumerate(tree))
    for key, item in members.items() if members else ():
        name = f"{path}.{key}" if path else str(key)
        inner = (*within, id(tree))
        yield from named_arrays(item, name, inner, numbers=numbers, members_of=members_of)


def _is_plain(item: Any, numbers: bool) -> bool:
    """Whether it is a text, a number that is not looked for, or a row of those."""
    parts = item if type(item) in (tuple, list) and item else [item]
    return all(isinstance(part, str if numbers else str | int | float) for part in parts)


def as_tree(x: Any, within: tuple[int, ...] = ()) -> Any:
    """With a dict for each model, dataclass or named tuple that holds arrays. Else `x` itself."""
    if isinstance(x, Iterator) and getattr(x, "__name__", "").startswith("named_"):
        return dict(x)  # Such as `named_parameters()`.
    if len(within) > _DEEPEST or id(x) in within or is_array(x):
        return x
    members, inner = x if isinstance(x, dict) else fields_of(x), (*within, id(x))
    if members is not None and any(array.shape for _, array in named_arrays(members, "", within)):
        return {
            key: as_tree(item, inner)
            for key, item in members.items()
            if item is not None or members is x
        }
    if type(x) in (list, tuple) and x and all(map(_is_named_pair, x)):
        return dict(x)
    if type(x) in (list, tuple) and x and (isinstance(x[0], dict) or fields_of(x[0]) is not None):
        return [as_tree(item, inner) for item in x]
    return x


def _is_named_pair(item: Any) -> bool:
    return type(item) is tuple and len(item) == 2 and type(item[0]) is str and is_array(item[1])


def gradient_of(x: Any) -> Any:
    """A PyTorch parameter's, if it has one."""
    return x.grad if is_instance(x, "torch.Tensor") and x.is_leaf else None


def identity_of(x: Any) -> Hashable:
    """The same for tied weights, which a `state_dict` gives as two tensors. None if not known."""
    if is_instance(x, "torch.Tensor") and type(x).__name__ in ("Tensor", "Parameter"):
        is_dense = x.layout == sys.modules["torch"].strided and not (x.is_nested or x.is_meta)
        has_memory = is_dense and x.numel() and sys.modules["torch"]._C._has_storage(x)
        return (x.device, x.data_ptr(), x.dtype, x.shape, x.stride()) if has_memory else None
    return id(x) if is_instance(x, "jax.Array") and x.ndim else None
