"""The colours and fonts that every view shares.

Text inherits the page's colour, and lines are translucent grey, so no view has to detect a dark
theme. No single colour is legible as text on both white and black, so the accents go on lines and
tints only.
"""

ACCENTS = ("#3d8bdc", "#e5882a", "#2fa67c", "#b06ad6", "#dd5a6e", "#a39a22", "#2aa7bd", "#9a7b66")
LINE = "#80808055"
WASH = "#8080801f"
GREY = "#8a8f98"

SANS = "font:13px/1.5 system-ui,sans-serif"
MONO = "font:12px/1.5 Menlo,Consolas,monospace"
VIEW = f"{SANS};text-align:left;overflow-x:auto;padding:2px 0;print-color-adjust:exact"
QUIET = "opacity:.78"
FLOW = "display:flex;flex-wrap:wrap;gap:0 14px;align-items:center;margin:2px 0"
FOLD = "font-size:12px;max-width:100%;margin:0"
LISTING = f"{MONO};margin:2px 0 6px 12px;padding:0;background:none;white-space:pre;overflow-x:auto"
# JupyterLab centres, stripes, pads and right-aligns every table, trusted or not.
TABLE = "border-collapse:collapse;table-layout:auto;margin:0;border:0"
ROW = "background:none;border:0"


def accent(axis: int) -> str:
    """Return the colour that an axis has everywhere."""
    return ACCENTS[axis % len(ACCENTS)]
