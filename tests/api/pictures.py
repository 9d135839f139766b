"""What the pictures of a comparison or a cast show."""

import re

from tests.pages import decoded


def pictures_in(html):
    return [decoded(url) for url in re.findall(r'(base64,[^"]+)"[^>]*alt="the array', html)]


def colours_in(html):
    """The colours of each picture, in order."""
    images = (image.convert("RGB") for image in pictures_in(html))
    return [{f"#{bytes(rgb).hex()}" for _, rgb in image.getcolors()} for image in images]
