"""WAV and FLAC files, through soundfile."""

import re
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
_NOT_KNOWN = 2**31 - 2**16  # A program that writes to a pipe claims about the most that it can.
_RUN = 2**18  # Samples that are read at a time.


def read(path: Path, decode: bool) -> Any:
    stamp, info = Stamp(path), soundfile.info(path)
    # libsndfile reads what there is of a cut file, and only logs that.
    if cut := re.search(r"^data : (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE):
        claimed, room = map(int, cut.groups())
        if claimed < _NOT_KNOWN or not is_small(room):
            check_claim(claimed, room)
    shape = (info.frames, info.channels) if info.channels > 1 else (info.frames,)
    read_as = _READ_AS.get(info.subtype, "int16")

    def take(window: Window) -> HostArray:
        times = range(info.frames)[window[0]]
        per_run = max(1, _RUN // times.step)
        parts = [np.zeros((0, *shape[1:]), read_as)]
        with soundfile.SoundFile(stamp.path) as file:
            for run in (times[first : first + per_run] for first in range(0, len(times), per_run)):
                file.seek(run[0])
                samples = file.read(run[-1] - run[0] + 1, read_as)[:: run.step].copy()
                if len(samples) < len(run):
                    raise ValueError("it is cut short: it has fewer samples than its header says")
                parts.append(samples)
        return _as_stored(np.concatenate(parts)[:, *window[1:]], info.subtype, decode)

    dtype = _as_stored(np.zeros(0, read_as), info.subtype, decode).dtype
    source = SlicedSource(take, shape, dtype, file=str(path), stamp=stamp)
    if info.format != "FLAC":
        source.quick_size = WAV.size_for(dtype)
    sound: Any = LazyArray(source)
    if is_small(prod(shape) * dtype.itemsize):
        sound = sound[...]
    axes = [Axis.even("time", info.frames, 1 / info.samplerate, "s"), Axis("track")]
    remarks = [f"{info.samplerate:,} Hz"]
    if decode and info.subtype == "PCM_24":
        remarks.append("24 bits, in the high bytes")
    if not info.subtype.startswith(("PCM", "FLOAT", "DOUBLE")):
        remarks.append(f"{info.subtype_info} decoded to 16 bits")
    return described(sound, Meaning(axes[: len(shape)], remarks=remarks))


def _as_stored(samples: HostArray, subtype: str, decode: bool) -> HostArray:
    """libsndfile widens every integer to fill the type. SciPy too does so for 24 bits."""
    if subtype == "PCM_U8":
        return ((samples >> 8) + 128).astype(np.uint8)
    if subtype == "PCM_S8":
        return (samples >> 8).astype(np.int8)
    return samples >> 8 if subtype == "PCM_24" and not decode else samples
