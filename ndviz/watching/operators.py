"""What each operator does with a NaN or an infinity that it is given.

The names are those of PyTorch's ATen operators, JAX's primitives and NumPy's functions. Most
operators are not listed: they pass a NaN on, and then there is nothing to decide.
"""

from enum import Enum, auto
from functools import cache


class Role(Enum):
    SELECTS = auto()
    """It copies some elements and leaves out the others, as `where` and indexing do."""
    GUARDS = auto()
    """It is made for values that are not finite, as `isnan` and `nan_to_num` are."""
    SATURATES = auto()
    """It has a finite limit at infinity, as `tanh` and `clamp` do."""
    DIVIDES = auto()
    """It turns an infinity into zero."""
    COMPARES = auto()
    ORDERS = auto()
    CONVERTS = auto()
    OTHER = auto()


_NAMES = {
    Role.SELECTS: """
        where select_n select choose masked_fill masked_select masked_scatter compress extract
        getitem setitem index unsafe_index index_select index_put index_put_impl index_fill
        index_copy gather scatter take take_along_axis put put_along_axis putmask place copyto
        slice dynamic_slice dynamic_update_slice slice_scatter select_scatter embedding delete
        tril triu diag diagonal fill fill_diagonal pad constant_pad_nd split unstack
        threshold_backward hardtanh_backward nll_loss nll_loss2d nll_loss_backward
        nll_loss2d_backward""",
    Role.GUARDS: """
        isnan isinf isposinf isneginf isfinite is_finite fmax fmin masked_invalid fix_invalid
        amp_foreach_non_finite_check_and_unscale""",
    Role.SATURATES: """
        exp exp2 expm1 tanh sigmoid logistic expit erf erfc ndtr atan arctan atan2 arctan2 sign
        sgn relu elu softplus hardtanh hardsigmoid threshold clamp clamp_min clamp_max clip
        maximum minimum max min amax amin reduce_max reduce_min maximum.reduce minimum.reduce
        softmax log_softmax logsumexp logaddexp logaddexp2 logaddexp.reduce
        softmax_backward_data log_softmax_backward_data""",
    Role.DIVIDES: """
        div divide floor_divide reciprocal rsqrt pow power float_power integer_pow addcdiv""",
    Role.COMPARES: """
        eq ne lt le gt ge equal not_equal less less_equal greater greater_equal isclose allclose
        array_equal heaviside""",
    Role.ORDERS: """
        argmax argmin sort argsort topk top_k kthvalue median partition argpartition searchsorted
        bucketize digitize""",
    Role.CONVERTS: "to copy astype convert_element_type",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}

KEEP_MAGNITUDE = frozenset(
    {"add", "add_any", "sub", "subtract", "rsub", "neg", "negative", "abs", "absolute", "sum"}
    | {"reduce_sum", "square", "clone", "cat", "concatenate", "stack", "reshape", "transpose"}
    | {"broadcast_in_dim", "squeeze", "stop_gradient"}
)
"""After these, a value that overflowed is still known to be huge."""
TAKE_ROOTS = frozenset({"sqrt", "rsqrt", "cbrt", "log", "log1p", "log2", "log10"})
"""These bring even the overflow of an exponential back to an ordinary size."""
EXPONENTIALS = frozenset({"exp", "exp2", "expm1", "cosh", "sinh"})
S_CURVES = frozenset({"tanh", "sigmoid", "logistic", "expit", "erf", "erfc", "ndtr"})
POLES = {
    **dict.fromkeys(("div", "divide", "floor_divide", "reciprocal", "rsqrt", "addcdiv"), 0),
    **dict.fromkeys(("pow", "power", "integer_pow", "log", "log2", "log10", "xlogy"), 0),
    **dict.fromkeys(("atanh", "arctanh", "logit", "erfinv", "erf_inv"), 1),
    "log1p": 1,
}
"""The magnitude of an operand at which an operator's exact answer is infinite."""


@cache
def role_of(operator: str) -> Role:
    if operator.startswith("nan"):
        return Role.GUARDS
    if "attention" in operator or "max_pool" in operator:
        return Role.SATURATES
    return _ROLES.get(operator, Role.OTHER)
