"""How much of a file is read at once. A header is only a claim, so it is checked first."""

from pathlib import Path

DEFLATE_RATIO = 1032
"""No zlib stream expands by more."""
READ_AT_ONCE = 2**28
"""Up to this many bytes are read into memory, so that nothing depends on the file afterwards."""
MAX_READ_WHOLE = 2**31
"""Data that cannot be read in parts is refused above this many bytes."""


def is_small(size: Path | int) -> bool:
    """Return whether a file, or a number of bytes, is small enough to be read at once."""
    if isinstance(size, Path):
        size = size.stat().st_size
    return size <= READ_AT_ONCE


def check_claim(claimed: int, room: int) -> None:
    """Raise if a header claims more bytes than the file has room for."""
    if claimed > room:
        raise ValueError(
            f"it is cut short or damaged: its header claims {claimed:,} bytes, "
            f"and there is room for {max(0, room):,}"
        )


def check_whole(size: int, max_size: int | None = None) -> None:
    """Raise if data that must be read whole has more bytes than the limit."""
    max_size = max_size or MAX_READ_WHOLE
    if size > max_size:
        raise ValueError(
            f"it can only be read whole, and its {size:,} bytes are over the limit of "
            f"{max_size // 2**20:,} MiB. Open it with its own library, and pass a part"
        )
