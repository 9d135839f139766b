"""Compression for pixels that seldom repeat, where zlib would take most of a picture's time."""

import zlib

from ndviz.analysis import compiled
from ndviz.scene.palettes import Codes

_ZLIB_HEADER = b"\x78\x01"


def deflate_runs(data: Codes) -> bytes:
    """A zlib stream of contiguous bytes, at least one. Its only repeats are runs of one byte."""
    if compiled.in_use() == "numpy":
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        return packer.compress(data.data) + packer.flush()
    return _ZLIB_HEADER + compiled.loops.deflate(data) + zlib.adler32(data.data).to_bytes(4)
