"""WAV and FLAC files, through soundfile."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ndviz.sources.files.limits import check_claim, is_small
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.reading_speeds import WAV
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import HostArray
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Window

_READ_AS = {"PCM_24": "int32", "PCM_32": "int32", "FLOAT": "float32", "DOUBLE": "float64"}
# A program that writes to a pipe does not know the length, and claims about the largest there is.
_UNKNOWN_LENGTH = 2**31 - 2**16
_SAMPLES_PER_READ = 2**18


def read(path: Path, decode: bool) -> Any:
    stamp = Stamp(path)
    info = soundfile.info(path)
    _check_not_cut(info)
    shape = (info.frames, info.channels) if info.channels > 1 else (info.frames,)
    read_as = _READ_AS.get(info.subtype, "int16")

    def take(window: Window) -> HostArray:
        parts = _read_samples(stamp.path, range(info.frames)[window[0]], read_as)
        samples = np.concatenate([np.zeros((0, *shape[1:]), read_as), *parts])
        return _as_stored(samples[:, *window[1:]], info.subtype, decode)

    dtype = _as_stored(np.zeros(0, read_as), info.subtype, decode).dtype
    source = SlicedSource(take, shape, dtype, file=str(path), stamp=stamp)
    if info.format != "FLAC":
        source.quick_size = WAV.size_for(dtype)
    sound: Any = LazyArray(source)
    if is_small(prod(shape) * dtype.itemsize):
        sound = sound[...]
    axes = [Axis.even("time", info.frames, 1 / info.samplerate, "s"), Axis("track")]
    return described(sound, Meaning(axes[: len(shape)], remarks=_remarks(info, decode)))


def _check_not_cut(info: Any) -> None:
    """libsndfile reads what there is of a file that is cut short, and says so only in its log."""
    logged = re.search(r"^data : (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE)
    if logged:
        claimed, room = map(int, logged.groups())
        if claimed < _UNKNOWN_LENGTH or not is_small(room):
            check_claim(claimed, room)


def _read_samples(path: Path, times: range, dtype: str) -> Iterator[HostArray]:
    """Yield the samples at these times in parts, so that those in between are never all held."""
    per_part = max(1, _SAMPLES_PER_READ // times.step)
    with soundfile.SoundFile(path) as file:
        for first in range(0, len(times), per_part):
            part = times[first : first + per_part]
            file.seek(part[0])
            samples = file.read(part[-1] - part[0] + 1, dtype)[:: part.step].copy()
            if len(samples) < len(part):
                raise ValueError("it is cut short: it has fewer samples than its header says")
            yield samples


def _remarks(info: Any, decode: bool) -> list[str]:
    remarks = [f"{info.samplerate:,} Hz"]
    if decode and info.subtype == "PCM_24":
        remarks.append("24 bits, in the high bytes")
    if not info.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
        remarks.append(f"{info.subtype_info} decoded to 16 bits")
    return remarks


def _as_stored(samples: HostArray, subtype: str, decode: bool) -> HostArray:
    """Undo libsndfile's widening of integers. Decoded 24-bit samples stay widened, as in SciPy."""
    if subtype == "PCM_U8":
        return ((samples >> 8) + 128).astype(np.uint8)
    if subtype == "PCM_S8":
        return (samples >> 8).astype(np.int8)
    if subtype == "PCM_24" and not decode:
        return samples >> 8
    return samples
