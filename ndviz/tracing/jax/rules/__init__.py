"""Which rule gives the element map of which JAX primitive."""

from __future__ import annotations

from collections.abc import Callable

from ndviz.tracing import operations
from ndviz.tracing.call import NoRule
from ndviz.tracing.errors import no_rule_reason
from ndviz.tracing.jax.equation import Equation
from ndviz.tracing.jax.rules import combine, moves
from ndviz.tracing.layout import Shape
from ndviz.tracing.operators import elementwise_names
from ndviz.tracing.step import Effect, Step

Rule = Callable[[Equation, Shape, int], Effect]
"""A rule takes an equation, the shape of one result, and that result's position."""

_FAMILIES: dict[str, Rule] = {
    "reshape squeeze": moves.reshape,
    """copy copy_p convert_element_type stop_gradient device_put sharding_constraint name
    optimization_barrier""": moves.copy,
    "broadcast_in_dim": moves.broadcast,
    "transpose": moves.transpose,
    "rev slice dynamic_slice split unstack": moves.cut,
    "dynamic_update_slice": moves.update_slice,
    "concatenate stack": moves.join,
    "tile": moves.tile,
    "pad": moves.pad,
    "gather": moves.gather,
    "scatter scatter-add scatter_add scatter-sub scatter-mul scatter-min scatter-max": (
        moves.scatter
    ),
    "sort top_k": moves.sort,
    "select_n": combine.select,
    "reduce_sum reduce_prod reduce_max reduce_min reduce_and reduce_or argmax argmin": (
        combine.reduce
    ),
    "cumsum cumprod cummax cummin cumlogsumexp": combine.scan,
    "fft": combine.fourier_transform,
    "dot_general": combine.product,
    "conv_general_dilated": combine.convolution,
    "reduce_window_sum reduce_window_max reduce_window_min": combine.pool,
}
_RULES: dict[str, Rule] = {
    **dict.fromkeys(elementwise_names("jax"), combine.elementwise),
    **{name: rule for names, rule in _FAMILIES.items() for name in names.split()},
}


def effect_of(eq: Equation, shape: Shape, output: int) -> Effect:
    """Return what the primitive did to one result, or an unknown effect that says why not."""
    steps = [argument for argument in eq.arguments if isinstance(argument, Step)]
    detail = ""
    if eq.name in _RULES and not any(step.dtype.hasobject for step in steps):
        try:
            return _RULES[eq.name](eq, shape, output)
        except NoRule as gap:
            detail = str(gap)
        except (LookupError, TypeError, ValueError):
            detail = "with these arguments"
    # A range or random numbers need no rule, because no input is used in them.
    if eq.grouping.journal.from_inputs.isdisjoint(step.number for step in steps):
        return operations.new(shape)
    return operations.unknown(steps, shape, no_rule_reason(eq.name, detail))
