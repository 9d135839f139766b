"""What the watcher needs to know of each of PyTorch's operators. It is worked out once."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple

import torch

from ndviz.tracing.torch import private
from ndviz.tracing.torch.operator import Signature, signature_of
from ndviz.watching.operators import Role, role_of

_OVERWRITING = {"copy", "fill", "zero", "normal", "uniform", "bernoulli", "random", "exponential"}
_UNDERSTOOD_AFTERWARDS = {"relu", "hardtanh", "threshold", *_OVERWRITING}
_SHAPE_ONLY = re.compile(r"new_\w+|\w+_like")
_CELLWISE = {"_to_copy", "copy", "masked_fill", "triu", "tril"}
_REDUCE_EACH = {"norm", "max", "powsum"}
_PLAIN_NAMES = {"to_copy": "to", "safe_softmax": "softmax", "linalg_vector_norm": "norm"}
_PLAIN_NAMES |= {"local_scalar_dense": "item"}
_HAVE_SCRATCH = re.compile(r"_(scaled_dot_product|flash|efficient|cudnn)_.*attention|flex_att|_ctc")


class Kind(NamedTuple):
    signature: Signature
    name: str
    role: Role
    is_view: bool
    is_uninitialised: bool
    is_cellwise: bool
    is_foreach: bool
    """Whether it does the same to each tensor of a list, as a fused optimiser does."""
    ignores_self: bool
    """Whether it takes only the shape of its first operand, or overwrites that."""
    needs_copy: bool
    """Whether the values that it overwrites are needed to explain a NaN that it makes."""
    has_scratch: bool
    """Whether its outputs after the first are only for its own backward pass."""


@cache
def kind_of(op: Any) -> Kind:
    signature = signature_of(op)
    own = signature.name
    name = plain_name(own)
    is_foreach = "_foreach_" in own or own.startswith(("_fused_adam", "_fused_sgd", "_fused_ada"))
    is_aten = not private.is_higher_order(op)
    is_pointwise = is_aten and torch.Tag.pointwise in op.tags
    return Kind(
        signature,
        name,
        role_of(name),
        is_view=(is_aten and op.is_view) or signature.only_reshapes or own == "_unsafe_view",
        is_uninitialised="empty" in own,
        is_cellwise=is_pointwise
        or own in _CELLWISE
        or (own.startswith("_foreach_") and name not in _REDUCE_EACH),
        is_foreach=is_foreach,
        ignores_self=name in _OVERWRITING or bool(_SHAPE_ONLY.fullmatch(own)),
        needs_copy=name not in _UNDERSTOOD_AFTERWARDS,
        has_scratch=bool(_HAVE_SCRATCH.match(own)) and "backward" not in own,
    )


@cache
def plain_name(name: str) -> str:
    """Of an operator, or of a node of the backward pass such as "NativeLayerNormBackward0"."""
    name = re.sub(r".*::|Backward\d*$", "", name)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    name = re.sub(r"^_?(native_|foreach_)?|_for_cpu$|_forward$", "", name)
    return _PLAIN_NAMES.get(name, name)
