"""How much of a file is read at once. A header is only a claim, so it is checked first."""

from pathlib import Path

DEFLATE_RATIO = 1032
"""No zlib stream expands by more."""
READ_AT_ONCE = 2**28
"""Bytes. Up to this many are read into memory, so that nothing depends on the file afterwards."""
MAX_READ_WHOLE = 2**31
"""Bytes, of what cannot be read in parts."""


def is_small(size: Path | int) -> bool:
    """Whether a file, or a number of bytes, is read at once."""
    return (size.stat().st_size if isinstance(size, Path) else size) <= READ_AT_ONCE


def check_claim(claimed: int, room: int) -> None:
    if claimed > room:
        raise ValueError(
            f"it is cut short or damaged: its header claims {claimed:,} bytes, "
            f"and there is room for {max(0, room):,}"
        )


def check_whole(size: int, most: int | None = None) -> None:
    most = most or MAX_READ_WHOLE
    if size > most:
        raise ValueError(
            f"it can only be read whole, and its {size:,} bytes are over the limit of "
            f"{most // 2**20:,} MiB. Open it with its own library, and pass a part"
        )
