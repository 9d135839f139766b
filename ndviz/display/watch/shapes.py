"""Lines up the shapes of the operands that an operation refused."""

from collections.abc import Sequence

from ndviz.core.formatting import printable
from ndviz.display.clash import Clash
from ndviz.display.explain.chips import chip_of
from ndviz.watching.step import Step

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "mv", "matmul", "dot", "dot_general", "linear"}
_DO_NOT_BROADCAST = {"convolution", "concatenate", "embedding", "index"}
_MAX_OPERANDS = 4

_Sizes = list[int | None]
"""The sizes of one shape, with None in the columns where it has no axis."""


def clash_of(step: Step, shapes: Sequence[tuple[str, tuple[int, ...]]]) -> Clash | None:
    if len(shapes) < 2:
        return None
    is_product = step.operator in _PRODUCTS
    # The factors of a product come last, after any bias.
    shapes = shapes[-2:] if is_product else shapes[:_MAX_OPERANDS]
    rows: list[_Sizes] = [list(shape) for _, shape in shapes]
    if is_product and all(rows):
        rows = _product_rows(*rows)
    length = max(map(len, rows))
    rows = [[None] * (length - len(row)) + row for row in rows]

    clashing = []
    if step.operator not in _DO_NOT_BROADCAST:
        fits_anything = {None} if is_product else {None, 1}
        for column, sizes in enumerate(zip(*rows, strict=True)):
            if len(set(sizes) - fits_anything) > 1:
                clashing.append(column)
    named_rows = []
    for number, ((name, _), row) in enumerate(zip(shapes, rows, strict=True)):
        chips = [None if size is None else chip_of((), size) for size in row]
        named_rows.append((printable(name, 40) or f"input {number}", chips))
    return Clash(named_rows, tuple(clashing))


def _product_rows(left: _Sizes, right: _Sizes) -> list[_Sizes]:
    """Put the columns of the left factor above the rows of the right one."""
    if len(right) == 1:
        right = [*right, None]
    under_left_rows: _Sizes = [None] if len(left) > 1 else []
    return [[*left, None], [*right[:-2], *under_left_rows, *right[-2:]]]
