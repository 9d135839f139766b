"""How many bytes each part of a picture may take.

A notebook saves every output, so a picture must stay under 400 kB: `PICTURE_LIMIT` plus
`TEXT_LIMIT`. Tables and reports keep to 150 kB, and a saved picture has no limit.

The parts that cannot shrink are subtracted from the limit, and the image gets what is left. These
numbers are only estimates. `markup.within_limit` measures the result, and tries again with less.
"""

PICTURE_LIMIT = 388_000
HTML_LIMIT = 138_000
NO_LIMIT = 2**50
TEXT_LIMIT = 10_000
EXPLORER_PICTURE_LIMIT = 300_000
"""An explorer's static picture gets less, because a notebook also saves its script and styles."""
MIN_ALLOWANCE = 4000
"""Below this allowance nothing useful can be drawn, so there is no further try."""

# These are the parts of one array's page.
HEADER_AND_CAPTION = 5000
FIELD_TABLE_LIMIT = 40_000
PROFILE_LIMIT = 25_000
FIGURE_MARKUP = 2000
TICK_LABEL = 200
PNG_HEADER = 1500
"""This part of an image's URL does not grow with the image. It is mostly the palette."""

# These are the parts of a table of arrays.
TABLE_HEADER = 3000
TYPICAL_TABLE_ROW = 900
SMALLEST_TABLE_ROW = 300
SMALLEST_TEXT_ROW = 40
