"""A relative error as text, for a cast and for a comparison."""

from math import floor, inf, log10

from ndviz.core.formatting import NumberFormat

error_text = NumberFormat(digits=2)


def size_words(error: float) -> str:
    """What a relative error means, whatever the types."""
    if error == inf:
        return "expected is all zero"
    if error >= 0.5:
        return f"the error is {'larger than' if error > 2 else 'about as large as'} the values"
    if error > 0.1:
        return "less than one digit agrees"
    digits = floor(-log10(max(error, 1e-300)))
    return f"about {digits} digits agree" if digits > 1 else "about one digit agrees"
