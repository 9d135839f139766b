"""What the pictures of a comparison or a cast show."""

import re
from base64 import b64decode
from io import BytesIO

from PIL import Image


def colours_in(html):
    """The colours of each picture, in order."""
    found = re.findall(r'base64,([^"]+)"[^>]*alt="the array', html)
    images = (Image.open(BytesIO(b64decode(data))).convert("RGB") for data in found)
    return [{f"#{bytes(rgb).hex()}" for _, rgb in image.getcolors()} for image in images]
