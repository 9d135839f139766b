"""Small pieces of English that captions and errors share."""

from collections.abc import Iterable


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    """Return the items as they stand in a sentence: "a, b and c"."""
    words = list(items)
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def choices(values: Iterable[object]) -> str:
    """Return the values that a keyword accepts: "'min', 'max' or 'mean'"."""
    return listed(map(repr, values), "or")


def verb(count: int, singular: str, plural: str) -> str:
    """Return the form of a verb that goes with `count` things."""
    return singular if count == 1 else plural
