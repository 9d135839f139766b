"""A header is only a claim: it is checked against the file before memory is taken for it."""

DEFLATE_RATIO = 1032
"""No zlib stream expands by more."""


def check_claim(claimed: int, room: int) -> None:
    if claimed > room:
        raise ValueError(
            f"it is cut short or damaged: its header claims {claimed:,} bytes, "
            f"and there is room for {max(0, room):,}"
        )
