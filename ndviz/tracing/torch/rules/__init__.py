"""Which rule gives the cell map of which ATen operator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ndviz.tracing import operations
from ndviz.tracing.call import NoRule, leaves
from ndviz.tracing.layout import Shape
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.torch import private
from ndviz.tracing.torch.guard import is_plain
from ndviz.tracing.torch.operator import Operator, is_elementwise_operator
from ndviz.tracing.torch.rules import combine, layers, moves

Rule = Callable[[Operator, Shape, int], Effect]
"""Takes an operator, the shape of one result, and that result's position."""


def _ranks(names: str) -> str:
    return " ".join(name.format(f"{rank}d") for name in names.split() for rank in (1, 2, 3))


_FAMILIES: dict[str, Rule] = {
    "view _unsafe_view _reshape_alias view_copy squeeze squeeze_copy unsqueeze unsqueeze_copy": (
        moves.reshape
    ),
    "clone alias alias_copy detach lift_fresh lift_fresh_copy _to_copy": moves.copy,
    "permute permute_copy transpose transpose_copy t t_copy": moves.permute,
    "slice select split split_with_sizes unsafe_split unsafe_split_with_sizes unbind": moves.cut,
    "expand expand_copy copy fill": moves.broadcast,
    "as_strided": moves.strided,
    "cat stack": moves.join,
    "index _unsafe_index": moves.index,
    "embedding": moves.embedding,
    "flip roll repeat tril triu index_select gather narrow_copy slice_copy constant_pad_nd "
    "masked_fill masked_scatter index_fill slice_scatter select_scatter diagonal_scatter "
    + _ranks("reflection_pad{} replication_pad{}"): partial(moves.replayed, keeps_axes=True),
    "diagonal diagonal_copy diag_embed unfold unfold_copy im2col take masked_select rot90 "
    "block_diag pixel_shuffle pixel_unshuffle channel_shuffle unbind_copy split_copy "
    "split_with_sizes_copy select_copy": moves.replayed,
    _ranks("max_unpool{}"): moves.unpool,
    "index_put _index_put_impl _unsafe_index_put index_copy index_add index_reduce scatter "
    "scatter_add scatter_reduce put": moves.scatter,
    "sort topk": moves.sort,
    "empty empty_strided empty_like new_empty new_empty_strided zeros zeros_like new_zeros zero "
    "ones ones_like new_ones full full_like new_full scalar_tensor arange linspace logspace eye "
    "rand rand_like randn randn_like randint randint_like randperm uniform random exponential "
    "normal bernoulli tril_indices triu_indices _efficientzerotensor": moves.create,
    "where": combine.where,
    "view_as_real": combine.parts_of_complex,
    "view_as_complex median nanmedian mode kthvalue": combine.reduce,
    "_softmax _log_softmax _safe_softmax _fft_r2c _fft_c2c": combine.lanes,
    "cumsum cumprod logcumsumexp cummax cummin": combine.scan,
    "_cdist_forward": combine.distances,
    "nonzero": combine.nonzero,
    " ".join(combine.PRODUCTS): combine.product,
    "mse_loss smooth_l1_loss huber_loss soft_margin_loss binary_cross_entropy "
    "binary_cross_entropy_with_logits": layers.loss,
    "nll_loss_forward nll_loss2d_forward": layers.class_loss,
    "convolution _convolution": layers.convolution,
    _ranks("avg_pool{} max_pool{}_with_indices"): layers.pool,
    _ranks("_adaptive_avg_pool{} adaptive_avg_pool{} adaptive_max_pool{}"): layers.adaptive_pool,
    _ranks("upsample_nearest{} _upsample_nearest_exact{}") + " upsample_linear1d "
    "upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d _upsample_bilinear2d_aa "
    "_upsample_bicubic2d_aa": layers.interpolation,
    "col2im": layers.fold,
    "native_layer_norm _fused_rms_norm": layers.layer_norm,
    "native_group_norm": layers.group_norm,
    (_BATCH_NORMS := "native_batch_norm _native_batch_norm_legit cudnn_batch_norm"): (
        layers.batch_norm
    ),
    (
        _ATTENTIONS := " ".join(
            f"_scaled_dot_product_{kernel}"
            for kernel in ("flash_attention_for_cpu", "efficient_attention", "cudnn_attention")
        )
    ): layers.attention,
    "_native_multi_head_attention": layers.multi_head_attention,
    "_transformer_encoder_layer_fwd": layers.encoder_layer,
}
_RULES = {name: rule for names, rule in _FAMILIES.items() for name in names.split()}

ALL_MAPPED = frozenset(_ranks("max_pool{}_with_indices adaptive_max_pool{}").split())
ONE_RESULT = ALL_MAPPED | {
    *f"{_BATCH_NORMS} {_ATTENTIONS} native_layer_norm _fused_rms_norm native_group_norm".split(),
    *("nll_loss_forward", "nll_loss2d_forward", "log_sigmoid_forward", "native_dropout"),
}
"""Operators whose other results are mostly for the backward pass, and unknown unless mapped."""

# These compute with cells that then count for nothing, so their maps would be too wide.
_NOT_DECOMPOSED = {"grid_sampler_2d", "multi_margin_loss", "multilabel_margin_loss_forward"}


def effect_of(op: Operator, shape: Shape, output: int) -> Effect | None:
    """What the operator did to one result. None if it has no rule, but its parts may."""
    tensors = [x for x in leaves((op.tensors, op.results)) if isinstance(x, torch.Tensor)]
    if not all(map(is_plain, tensors)):
        return no_rule(op, shape, "on sparse, nested or other special tensors")
    rule = _RULES.get(op.name)
    if rule is None and is_elementwise_operator(op.overload):
        rule = combine.cellwise
    if rule is None and private.is_reduction(op.overload):
        rule = combine.reduce
    if op.name in ("set", "resize", "resize_as"):
        return operations.leaked(shape, f"{op.name}_ gives a tensor other memory")
    if rule is None or op.overload.namespace != "aten":
        return None
    try:
        return rule(op, shape, output)
    except (NoRule, LookupError, TypeError, ValueError) as gap:
        # PyTorch took the call, so any of these means a form that the rule does not know.
        return no_rule(op, shape, str(gap) if isinstance(gap, NoRule) else "with these arguments")


def no_rule(op: Operator, shape: Shape, detail: str = "") -> Effect:
    steps = [leaf for leaf in leaves(op.inputs) if isinstance(leaf, Step)]
    return operations.unknown(steps, shape, f"there is no rule for {op.name} {detail}".rstrip())


def decomposition_of(op: Operator) -> Callable[[], Any] | None:
    """The operator as simpler ones, unless running it again would change something."""
    is_random = torch.Tag.nondeterministic_seeded in op.overload.tags
    function = layers.lstm if op.name == "mkldnn_rnn_layer" else private.decomposition(op.overload)
    if function is None or is_random or op.signature.written or op.name in _NOT_DECOMPOSED:
        return None
    given = [op.tensors[name] for name in op.signature.positional]
    named = {k: v for k, v in op.tensors.items() if k not in op.signature.positional}
    return partial(function, *given, **named)
