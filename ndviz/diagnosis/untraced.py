"""Reads the failed call from a traceback alone, for code that `explain` did not run."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.sources.adapters import as_source, is_instance
from ndviz.tracing.call import Call, Operand
from ndviz.tracing.numpy.tracer import Tracer, plain
from ndviz.tracing.refusal import CallReader, failed_site, unrecorded
from ndviz.tracing.sites import is_users


def failed_call(error: Exception) -> Call | None:
    """Return the call on the user's last line, if it takes an array and can be read safely."""
    place = failed_site(error, lambda frame: is_users(frame.f_code.co_filename))
    if place is None:
        return None
    frame, site = place
    call = CallReader(frame, _operand_of, usable=_usable).call_at(site)
    if call is None or not call.operands:
        return None
    return call


def _usable(value: Any) -> Any:
    # A tracer computes nothing after its run has ended, so an array of its shape stands in.
    if type(value) is Tracer:
        return plain(value)
    if is_instance(value, "jax.core.Tracer"):
        return sys.modules["jax.numpy"].zeros(value.shape, value.dtype)
    return value


def _operand_of(value: Any, text: str) -> Operand | None:
    if is_instance(value, "torch.Tensor"):
        # A bad index on a GPU would spoil the device for the rest of the process.
        value = value.detach().cpu()
        dtype = as_source(value).dtype
    elif isinstance(value, np.ndarray | NDArray) or is_instance(value, "jax.Array"):
        dtype = np.dtype(value.dtype)
    else:
        return None
    return Operand(unrecorded(tuple(value.shape), dtype), value, False, text=text)
