"""JPEG 2000, through imagecodecs. Pillow would stretch 12 bits, and cut 16-bit colours to 8."""

from pathlib import Path

from imagecodecs import Jpeg2kError, jpeg2k_decode
from PIL import Jpeg2KImagePlugin

from ndviz.sources.files.limits import check_whole
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning, colour_axis
from ndviz.sources.source import HostArray


def read(path: Path, decode: bool) -> HostArray:
    with Jpeg2KImagePlugin.Jpeg2KImageFile(path) as header:
        # The decoder holds each sample in four bytes.
        check_whole(4 * header.width * header.height * len(header.getbands()))
    try:
        values: HostArray = jpeg2k_decode(path.read_bytes(), planar=False)
    except Jpeg2kError as error:
        raise ValueError(f"it is cut short or damaged: {error}") from error
    # A fourth component is as often a satellite's infrared as transparency.
    samples = colour_axis(3) if values.shape[-1] == 3 else Axis("channel")
    return described(values, Meaning([Axis("y"), Axis("x"), samples][: values.ndim]))
