"""What the watcher needs to know of each of PyTorch's operators. It is worked out once."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple

from ndviz.tracing.torch import private
from ndviz.tracing.torch.operator import Signature, is_elementwise_operator, signature_of
from ndviz.watching.roles import Role, operator_name, role_of

_OVERWRITING = {"copy", "fill", "zero", "normal", "uniform", "bernoulli", "random", "exponential"}
_UNDERSTOOD_AFTERWARDS = {"relu", "hardtanh", "threshold", *_OVERWRITING}
_SHAPE_ONLY = re.compile(r"new_\w+|\w+_like")
_REDUCE_EACH = {"norm", "max", "powsum"}
_PLAIN_NAMES = {"to_copy": "to", "safe_softmax": "softmax", "linalg_vector_norm": "norm"}
_PLAIN_NAMES |= {"local_scalar_dense": "item"}
_HAVE_SCRATCH = re.compile(r"_(scaled_dot_product|flash|efficient|cudnn)_.*attention|flex_att|_ctc")


class OperatorKind(NamedTuple):
    signature: Signature
    name: str
    operator: str
    """The name that is the same in every library."""
    role: Role
    is_view: bool
    is_uninitialised: bool
    is_elementwise: bool
    is_foreach: bool
    """Whether it does the same to each tensor of a list, as a fused optimiser does."""
    ignores_self: bool
    """Whether it takes only the shape of its first operand, or overwrites that."""
    needs_copy: bool
    """Whether the values that it overwrites are needed to explain a NaN that it makes."""
    has_scratch: bool
    """Whether its outputs after the first are only for its own backward pass."""


@cache
def kind_of(op: Any) -> OperatorKind:
    signature = signature_of(op)
    aten_name = signature.name
    name = plain_name(aten_name)
    if aten_name == "_to_copy":
        operator = "astype"
    else:
        operator = operator_name(name, "torch")
    is_fused_optimizer = aten_name.startswith(("_fused_adam", "_fused_sgd", "_fused_ada"))
    is_elementwise_foreach = aten_name.startswith("_foreach_") and name not in _REDUCE_EACH
    is_declared_view = not private.is_higher_order(op) and op.is_view
    return OperatorKind(
        signature,
        name,
        operator,
        role_of(operator),
        is_view=is_declared_view or signature.only_reshapes or aten_name == "_unsafe_view",
        is_uninitialised="empty" in aten_name,
        is_elementwise=is_elementwise_operator(op) or is_elementwise_foreach,
        is_foreach="_foreach_" in aten_name or is_fused_optimizer,
        ignores_self=name in _OVERWRITING or bool(_SHAPE_ONLY.fullmatch(aten_name)),
        needs_copy=name not in _UNDERSTOOD_AFTERWARDS,
        has_scratch=bool(_HAVE_SCRATCH.match(aten_name)) and "backward" not in aten_name,
    )


@cache
def plain_name(name: str) -> str:
    """Return the short name of an operator, or of a node such as "NativeLayerNormBackward0"."""
    name = re.sub(r".*::|Backward\d*$", "", name)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    name = re.sub(r"^_?(native_|foreach_)?|_for_cpu$|_forward$", "", name)
    return _PLAIN_NAMES.get(name, name)
