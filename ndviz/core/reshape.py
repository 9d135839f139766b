"""Reshape codes: from a shape and a request to plain sizes, or to the reason there are none."""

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
# Bounds the search for sizes to suggest, so that an error about a huge array is still quick.
_LARGEST_TRIAL_DIVISOR = 20_000
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")


class _Impossible(Exception):
    """Why a request cannot be met; `resolve_shape` adds what was asked."""


def resolve_shape(
    shape: Sequence[int], codes: SupportsIndex | Iterable[SupportsIndex], reverse: bool = False
) -> tuple[int, ...]:
    """The sizes that `codes` ask of an array of this shape.

    >>> resolve_shape((2, 3, 4), (-3, -4, 2, -1))
    (6, 2, 2)
    >>> resolve_shape((10, 5, 4), (-1, 0), reverse=True)
    (50, 4)
    """
    shape, request = integer_sizes(shape), integer_sizes(codes)
    step = -1 if reverse else 1
    count = prod(shape)
    try:
        if count == 0 and not reverse and min(request, default=0) >= INFER:
            sizes = list(request)
        else:
            sizes = _decoded(shape[::step], request[::step], "first" if reverse else "last")[::step]
        if max(sizes, default=0) > _LARGEST_SIZE:
            raise _Impossible("a size must fit in 64 bits.")
        return _fitted(sizes, count)
    except _Impossible as reason:
        direction = " in reverse" if reverse else ""
        raise ValueError(f"cannot reshape {shape} to {request}{direction}: {reason}") from None


def literal_shape(shape: Sequence[int], target: Sequence[int]) -> tuple[int, ...]:
    """`target`, which is another array's shape and so holds no codes, if the values fit it."""
    try:
        return _fitted(list(target), prod(shape))
    except _Impossible as reason:
        raise ValueError(f"cannot reshape {tuple(shape)} to {tuple(target)}: {reason}") from None


def integer_sizes(sizes: Any) -> tuple[int, ...]:
    """One size or several, as Python integers, which cannot overflow."""
    several = isinstance(sizes, Iterable) and getattr(sizes, "ndim", 1) > 0
    try:
        return tuple(map(operator.index, sizes if several else [sizes]))
    except TypeError:
        raise TypeError(f"a shape is made of integers, not {sizes!r}") from None


def _decoded(shape: tuple[int, ...], request: tuple[int, ...], end: str) -> list[int]:
    """Replace every code but -1 with sizes. A size or a -1 also uses up one source axis."""
    axes, codes = iter(shape), iter(request)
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
            sizes += _split(take(1, "-4 splits an axis")[0], list(islice(codes, 2)))
        elif code >= INFER:
            sizes.append(code)
            next(axes, None)
        else:
            raise _Impossible(
                f"{code} is not a code. The codes are 0 (keep), -1 (infer), "
                "-2 (keep the rest), -3 (merge two) and -4 (split one)."
            )
    unused = list(axes)
    # Codes speak of single axes, so no change of one size makes up for an axis left out.
    is_fixed = INFER not in sizes and any(code <= KEEP for code in request)
    if unused and is_fixed and prod(sizes) != prod(shape) == prod(sizes) * prod(unused):
        which = f"the {end} axis is" if len(unused) == 1 else f"the {end} {len(unused)} axes are"
        raise _Impossible(f"{which} not used. Add -2 to keep the rest, or -1 to merge it.")
    return sizes


def _split(size: int, parts: list[int]) -> tuple[int, ...]:
    if len(parts) < 2 or min(parts) < INFER:
        raise _Impossible(
            "-4 needs two sizes after it (before it, in reverse), of which one may be -1."
        )
    try:
        return _fitted(parts, size)
    except _Impossible as reason:
        raise _Impossible(
            f"-4 cannot split an axis of size {size} into {parts[0]} and {parts[1]}: {reason}"
        ) from None


def _fitted(sizes: list[int], count: int) -> tuple[int, ...]:
    """These sizes with any -1 filled in, so that they hold exactly `count` values."""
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
    """Changes of one size that would fit; failing that, a whole shape near the request."""
    if count == 0:
        return "One of the sizes must be 0."
    changes = []
    for position, size in enumerate(sizes[: len(_ORDINALS)]):
        others = abs(prod(sizes[:position] + sizes[position + 1 :]))
        if size != INFER and others and count % others == 0:
            room = count // others
            fits = _divisors_around(size, room) if INFER in sizes else [room]
            changes.append(f"the {_ORDINALS[position]} size could be {' or '.join(map(str, fits))}")
    if changes:
        return ", or ".join(changes).capitalize() + "."
    nearby: list[int] = []
    for size in sizes[:-1]:
        fits = _divisors_around(max(size, 1), count // prod(nearby))
        nearby.append(min(fits, key=lambda fit: abs(fit - size)))
    return f"{(*nearby, count // prod(nearby))} would fit."


def _divisors_around(size: int, count: int) -> list[int]:
    """The nearest divisors of `count` that a short search finds on each side of `size`."""
    trials = range(1, min(isqrt(count), _LARGEST_TRIAL_DIVISOR) + 1)
    small = [trial for trial in trials if count % trial == 0]
    divisors = sorted({*small, *(count // divisor for divisor in small)})
    below = [divisor for divisor in divisors if divisor <= size]
    return below[-1:] + divisors[len(below) : len(below) + 1]
