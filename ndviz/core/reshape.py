"""Turns MXNet's reshape codes into plain sizes, or explains why the request cannot be met.

`_apply_codes` replaces every code except -1 with sizes. `_infer_size` then fills in the -1, and
checks that the sizes hold the right number of values. If they do not, `_advice` suggests a change.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import islice
from math import isqrt, prod
from typing import Any, SupportsIndex

KEEP = 0
INFER = -1
KEEP_REST = -2
MERGE = -3
SPLIT = -4

_LARGEST_SIZE = 2**63 - 1
# The search for sizes to suggest stops here, so that an error about a huge array is still quick.
_LARGEST_TRIAL_DIVISOR = 20_000
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class _Impossible(Exception):
    """Says why a request cannot be met. `resolve_shape` adds what was asked."""


def resolve_shape(
    shape: Sequence[int], codes: SupportsIndex | Iterable[SupportsIndex], reverse: bool = False
) -> tuple[int, ...]:
    """Return the sizes that `codes` ask of an array of this shape.

    >>> resolve_shape((2, 3, 4), (-3, -4, 2, -1))
    (6, 2, 2)
    >>> resolve_shape((10, 5, 4), (-1, 0), reverse=True)
    (50, 4)
    """
    shape = integer_sizes(shape)
    request = integer_sizes(codes)
    count = prod(shape)
    try:
        if reverse:
            sizes = _apply_codes(shape[::-1], request[::-1], "first")[::-1]
        elif count == 0 and min(request, default=0) >= INFER:
            # For an empty array, 0 is a size, as in NumPy, and not the code that keeps an axis.
            sizes = list(request)
        else:
            sizes = _apply_codes(shape, request, "last")
        if max(sizes, default=0) > _LARGEST_SIZE:
            raise _Impossible("a size must fit in 64 bits.")
        return _infer_size(sizes, count)
    except _Impossible as reason:
        direction = " in reverse" if reverse else ""
        raise ValueError(f"cannot reshape {shape} to {request}{direction}: {reason}") from None


def literal_shape(shape: Sequence[int], target: Sequence[int]) -> tuple[int, ...]:
    """Return `target` if the values fit it. It is another array's shape, so it holds no codes."""
    try:
        return _infer_size(list(target), prod(shape))
    except _Impossible as reason:
        raise ValueError(f"cannot reshape {tuple(shape)} to {tuple(target)}: {reason}") from None


def integer_sizes(sizes: Any) -> tuple[int, ...]:
    """Return one size or several as Python integers, which cannot overflow."""
    is_sequence = isinstance(sizes, Iterable) and getattr(sizes, "ndim", 1) > 0
    try:
        if is_sequence:
            return tuple(map(operator.index, sizes))
        return (operator.index(sizes),)
    except TypeError:
        raise TypeError(f"a shape is made of integers, not {sizes!r}") from None


def _apply_codes(shape: tuple[int, ...], request: tuple[int, ...], end: str) -> list[int]:
    """Replace every code but -1 with sizes. A size or a -1 also uses up one axis of `shape`.

    `end` is the word for the end at which axes may be left over: "last", or "first" in reverse.
    """
    axes = iter(shape)
    codes = iter(request)
    sizes: list[int] = []

    def take(wanted: int, purpose: str) -> list[int]:
        taken = list(islice(axes, wanted))
        if len(taken) < wanted:
            raise _Impossible(f"{purpose}, but {'only one' if taken else 'no axis'} is left.")
        return taken

    for code in codes:
        if code == KEEP:
            sizes += take(1, "0 keeps an axis")
        elif code == KEEP_REST:
            sizes += axes
        elif code == MERGE:
            sizes.append(prod(take(2, "-3 merges two axes")))
        elif code == SPLIT:
            (size,) = take(1, "-4 splits an axis")
            sizes += _split(size, list(islice(codes, 2)))
        elif code >= INFER:
            sizes.append(code)
            next(axes, None)
        else:
            raise _Impossible(
                f"{code} is not a code. The codes are 0 (keep), -1 (infer), "
                "-2 (keep the rest), -3 (merge two) and -4 (split one)."
            )
    unused = list(axes)
    # With codes, the likely mistake is a forgotten axis, so `_advice` on sizes would mislead.
    has_codes = INFER not in sizes and any(code <= KEEP for code in request)
    is_too_small = prod(sizes) != prod(shape)
    fits_with_unused = prod(sizes) * prod(unused) == prod(shape)
    if unused and has_codes and is_too_small and fits_with_unused:
        which = f"the {end} {len(unused)} axes are"
        if len(unused) == 1:
            which = f"the {end} axis is"
        raise _Impossible(f"{which} not used. Add -2 to keep the rest, or -1 to merge it.")
    return sizes


def _split(size: int, parts: list[int]) -> tuple[int, ...]:
    if len(parts) < 2 or min(parts) < INFER:
        raise _Impossible(
            "-4 needs two sizes after it (before it, in reverse), of which one may be -1."
        )
    try:
        return _infer_size(parts, size)
    except _Impossible as reason:
        raise _Impossible(
            f"-4 cannot split an axis of size {size} into {parts[0]} and {parts[1]}: {reason}"
        ) from None


def _infer_size(sizes: list[int], count: int) -> tuple[int, ...]:
    """Return these sizes with any -1 filled in. They must hold exactly `count` values."""
    known = prod(size for size in sizes if size != INFER)
    values = "1 value" if count == 1 else f"{count} values"
    if sizes.count(INFER) > 1:
        raise _Impossible("only one size can be -1.")
    if INFER not in sizes:
        if known != count:
            raise _Impossible(f"{values} cannot become {known}. {_advice(sizes, count)}")
        return tuple(sizes)
    if known == 0:
        raise _Impossible("-1 cannot be inferred beside a size of 0. Give the size itself.")
    if count % known:
        do = "does" if count == 1 else "do"
        raise _Impossible(f"{values} {do} not divide by {known}. {_advice(sizes, count)}")
    return tuple(count // known if size == INFER else size for size in sizes)


def _advice(sizes: list[int], count: int) -> str:
    """Suggest changes of one size that would fit or, if there is none, a whole nearby shape."""
    if count == 0:
        return "One of the sizes must be 0."
    changes = []
    for position, ordinal in enumerate(_ORDINALS[: len(sizes)]):
        fits = _sizes_that_fit(sizes, position, count)
        if fits:
            changes.append(f"the {ordinal} size could be {' or '.join(map(str, fits))}")
    if changes:
        return ", or ".join(changes).capitalize() + "."
    return f"{_nearby_shape(sizes, count)} would fit."


def _sizes_that_fit(sizes: list[int], position: int, count: int) -> list[int]:
    """Return sizes that would make the request work if they stood at this position."""
    others = abs(prod(sizes[:position] + sizes[position + 1 :]))
    if sizes[position] == INFER or others == 0 or count % others:
        return []
    if INFER in sizes:
        return _divisors_around(sizes[position], count // others)
    return [count // others]


def _nearby_shape(sizes: list[int], count: int) -> tuple[int, ...]:
    nearby: list[int] = []
    for size in sizes[:-1]:
        fits = _divisors_around(max(size, 1), count // prod(nearby))
        nearby.append(min(fits, key=lambda fit: abs(fit - size)))
    return (*nearby, count // prod(nearby))


def _divisors_around(size: int, count: int) -> list[int]:
    """Return the divisors of `count` just below and above `size`, from a short search."""
    trials = range(1, min(isqrt(count), _LARGEST_TRIAL_DIVISOR) + 1)
    small = [trial for trial in trials if count % trial == 0]
    divisors = sorted({*small, *(count // divisor for divisor in small)})
    below = [divisor for divisor in divisors if divisor <= size]
    above = [divisor for divisor in divisors if divisor > size]
    return below[-1:] + above[:1]
