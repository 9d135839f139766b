"""Text that is held as Python objects, as pandas holds it."""

from functools import partial

import numpy as np

from ndviz.analysis.specials import with_mask_of
from ndviz.sources.columns import TEXT
from ndviz.sources.derived import Derived
from ndviz.sources.source import Array, Block, Source


def objects_as_text(actual: Source, expected: Source) -> tuple[Source, Source]:
    """Read objects as text if the other array has objects or text.

    Other objects raise when read.
    """

    def converted(role: str, source: Source) -> Source:
        if source.dtype.kind != "O":
            return source
        texts = Derived(source, partial(_texts, role), TEXT)
        texts.library = source.library
        texts.own_dtype = source.dtype_name
        texts.remarks = tuple(source.tags())
        return texts

    if not {actual.dtype.kind, expected.dtype.kind} <= set("OUT"):
        return actual, expected
    return converted("actual", actual), converted("expected", expected)


def _texts(role: str, block: Block) -> Array:
    def text(value: object) -> str | None:
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, float) and value != value:
            return None
        raise TypeError(
            f"`{role}` holds Python objects, such as {type(value).__name__}, which cannot be "
            "compared as numbers, times or text. Convert it with .astype() first."
        )

    texts = [text(value) for value in np.ma.filled(block.values, "").flat]
    return with_mask_of(block.values, np.array(texts, TEXT).reshape(block.values.shape))
