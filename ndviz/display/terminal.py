"""Makes text that standard output can encode. On Windows, a pipe or a file gets cp1252."""

import sys

# ndviz's own signs have stand-ins, because a histogram made of escapes could not be read.
_STAND_INS = {
    **dict(zip("▁▂▃▄▅▆▇█⚠−–×·≈↑↓↗“”✗", '_.:-=+*#!--x|~^v/""x', strict=True)),
    "→": "->",
    "←": "<-",
    "≤": "<=",
    "≥": ">=",
    "±": "+-",
    "∞": "inf",
    "…": "...",
    "✓": "ok",
}


def encodable(text: str) -> str:
    """Replace what cannot be encoded: ndviz's own signs by ASCII, and the rest by escapes."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lost = {
        ord(sign): stand_in
        for sign, stand_in in _STAND_INS.items()
        if not sign.encode(encoding, "ignore")
    }
    return text.translate(lost).encode(encoding, "backslashreplace").decode(encoding)
