"""Text that standard output can encode. On Windows, a pipe or a file gets cp1252."""

import sys

_PLAIN = dict(zip("▁▂▃▄▅▆▇█⚠−–×·≈↑↓↗“”✗", '_.:-=+*#!--x|~^v/""x', strict=True))
_PLAIN |= {"→": "->", "←": "<-", "≤": "<=", "≥": ">=", "±": "+-", "∞": "inf", "…": "...", "✓": "ok"}


def encodable(text: str) -> str:
    """Our own signs become ASCII where they must, and any other character an escape."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lost = {
        ord(sign): plain for sign, plain in _PLAIN.items() if not sign.encode(encoding, "ignore")
    }
    return text.translate(lost).encode(encoding, "backslashreplace").decode(encoding)
