"""The table of known mistakes. A new one is a function in this folder, and one line here."""

from ndviz.diagnosis.case import Rule
from ndviz.diagnosis.rules import broadcasting, dialects, indexing, joins, products, reshapes
from ndviz.tracing.failure import Need

RULES: dict[Need, tuple[Rule, ...]] = {
    "broadcast": (
        products.reversed_stack,
        broadcasting.lost_keepdims,
        broadcasting.missing_axes,
        broadcasting.unsliced_table,
        products.star_for_product,
        broadcasting.spare_last_axis,
        broadcasting.misplaced_axis,
    ),
    "product": (
        products.reversed_stack,
        products.stack_of_vectors,
        products.missing_transpose,
        products.swapped_factors,
    ),
    "join": (joins.missing_axis, joins.wrong_axis, joins.transposed_piece),
    "mask": (indexing.mask_on_later_axes,),
    "reshape": (
        reshapes.alpha_channel,
        reshapes.forgotten_transpose,
        reshapes.wrong_size,
        reshapes.missing_batch,
        reshapes.wrong_row_length,
        reshapes.wrong_batch,
        reshapes.missing_axis,
    ),
    "layout": (reshapes.view_needs_copy,),
    "": (
        indexing.negative_step,
        indexing.write_to_jax_array,
        indexing.list_as_jax_index,
        products.too_many_axes,
        dialects.other_method_name,
        dialects.torch_keywords,
        dialects.numpy_astype,
        dialects.numpy_transpose,
        dialects.torch_transpose,
        dialects.numpy_repeat,
        dialects.numpy_function_on_tensor,
        dialects.values_and_indices,
        dialects.needs_floats,
        dialects.mixed_float_types,
    ),
}
"""These are the rules for each thing that a call can need, in the order that they are tried.

Those under "" are for failures in which the shapes are not to blame.
"""
