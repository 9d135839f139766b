"""What ndviz knows about the models of PyTorch, Flax and transformers."""

import sys
from collections.abc import Hashable, Mapping
from inspect import ismethod
from typing import Any

from ndviz.sources.adapters import is_instance


def model_members(x: Any) -> Mapping[Any, Any] | None:
    """Return the members of a model, a model's state or a KV cache, or None for other objects."""
    if is_instance(x, "torch.nn.Module"):
        members = dict(x.named_parameters(remove_duplicate=False))
        members.update(x.named_buffers())
        members.update(_quantised_weights(x))
        return members
    if is_instance(x, "flax.nnx.Module"):
        return model_members(sys.modules["flax.nnx"].state(x))
    if is_instance(x, "flax.nnx.State"):
        return dict(sys.modules["flax.nnx"].to_pure_dict(x))
    if is_instance(x, "flax.linen.Module") and x.scope:
        return dict(x.variables)
    if is_instance(x, "transformers.cache_utils.EncoderDecoderCache"):
        return {
            "self_attention_cache": x.self_attention_cache,
            "cross_attention_cache": x.cross_attention_cache,
        }
    if is_instance(x, "transformers.cache_utils.Cache"):
        # Some models have a cache of their own form, with no layers.
        return {"layers": [_cache_layer(layer) for layer in getattr(x, "layers", ())]}
    return None


def _cache_layer(layer: Any) -> dict[str, Any]:
    return {"keys": getattr(layer, "keys", None), "values": getattr(layer, "values", None)}


def _quantised_weights(model: Any) -> dict[str, Any]:
    """Return the weights that quantised layers keep in opaque objects, and unpack when asked."""
    weights = {}
    for path, module in model.named_modules():
        if not type(module).__module__.startswith("torch.ao.nn."):
            continue
        for name, tensor in _unpacked_weights(module).items():
            if tensor is not None:
                weights[f"{path}.{name}".lstrip(".")] = tensor
    return weights


def _unpacked_weights(layer: Any) -> dict[str, Any]:
    weights = {}
    for name in ("weight", "bias", "get_weight", "get_bias"):
        unpack = getattr(layer, name, None)
        if not ismethod(unpack):
            continue
        unpacked = unpack()
        if isinstance(unpacked, dict):  # A recurrent layer has several weights.
            weights.update(unpacked)
        else:
            weights[name] = unpacked
    return weights


def gradient_of(x: Any) -> Any:
    """Return the gradient of a PyTorch parameter, or None."""
    if is_instance(x, "torch.Tensor") and x.is_leaf:
        return x.grad
    return None


def identity_of(x: Any) -> Hashable:
    """Return a key that is equal for tied weights, or None if ties cannot be seen.

    `id` is not enough, because a `state_dict` gives tied weights as two tensor objects.
    """
    if is_instance(x, "jax.Array") and x.ndim:
        return id(x)
    if is_instance(x, "torch.Tensor") and _has_plain_memory(x):
        return x.device, x.data_ptr(), x.dtype, x.shape, x.stride()
    return None


def _has_plain_memory(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    if type(tensor).__name__ not in ("Tensor", "Parameter"):
        return False
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        return False
    return bool(tensor.numel() and torch._C._has_storage(tensor))
