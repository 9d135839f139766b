"""Small pieces of English grammar for the reports."""

from collections.abc import Sequence


def verb_for(count: int, singular: str, plural: str) -> str:
    """Return the form of a verb that agrees with a count, as in "1 is" and "2 are"."""
    return singular if count == 1 else plural


def listed(words: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"
