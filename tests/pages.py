"""Reads a view's HTML back as text, elements and pixels."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
from bs4 import BeautifulSoup
from PIL import Image

from ndviz.scene.palettes import SPECIAL_INDICES, palette

PICTURE = "img[alt^='the array']"


def parsed(result):
    return BeautifulSoup(result if isinstance(result, str) else result._repr_html_(), "html.parser")


def text_of(result):
    return " ".join(parsed(result).get_text().split())


def cells_of(result):
    """Each numbered cell's text, by what hovering it says."""
    return {cell["title"]: cell.get_text() for cell in parsed(result).select("td[title]")}


def decoded(url):
    """The image in a `data:` URL."""
    return Image.open(BytesIO(b64decode(url.partition(",")[2])))


def image_of(result):
    """The main picture, as RGBA."""
    url = parsed(result).select_one(PICTURE)["src"]
    return np.asarray(decoded(url).convert("RGBA"))


def colours_of(result):
    """The distinct colours of the numbered cells, or else of the main picture."""
    if cells := parsed(result).select("td[title]"):
        fills = (re.search(r"background:#(\w{6})", cell["style"])[1] for cell in cells)
        return np.unique([list(bytes.fromhex(fill)) for fill in fills], axis=0)
    pixels = image_of(result)
    is_data = (pixels[..., 3] == 255) & (pixels[..., :3] != 150).any(
        axis=-1
    )  # Not a facet's frame.
    return np.unique(pixels[is_data][:, :3], axis=0)


def where_marked(pixels, mark, cmap="vik"):
    return (pixels[..., :3] == palette(cmap).rgb[SPECIAL_INDICES[mark]]).all(axis=-1)
