"""An explorer as one offline page, in which the sliders work on frames made in advance."""

import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
from markupsafe import Markup

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import byte_size, count_text
from ndviz.display.markup import page, render
from ndviz.scene.changes import changed
from ndviz.scene.layout import Screen
from ndviz.scene.legend import Legend
from ndviz.scene.ortho import merged_legend
from ndviz.scene.raster import RING_NOTE
from ndviz.scene.view import View
from ndviz.sources.source import EXACT_LIMIT
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.frame import (
    Caption,
    Contents,
    caption_of,
    frame_of,
    raster_of,
    read_frame,
    volume_message,
)
from ndviz.widgets.slices.protocol import frame_key, with_buffers
from ndviz.widgets.slices.viewer import Viewer

MAX_FRAMES = 2048
MAX_BYTES = 2**26
"""Of the frames' values, before compression."""
_MAX_SWATCHES = 36


def offline_page(viewer: Viewer, view: View, script: str, style: str, title: str) -> str:
    if viewer.blank:
        raise ValueError("this array has no values, so it has no slices to save")
    view = replace(view, fills=False)
    stops = [
        range(0, size, per_frame) if per_frame else range(at, at + 1)
        for size, per_frame, at in zip(view.shape, paging_of(view), view.index, strict=True)
    ]
    count = _frame_count(view, stops)
    if count > MAX_FRAMES:
        raise _too_large(view, stops, MAX_FRAMES / count, f"{count_text(count)} slices")
    size = count * _frame_bytes(read_frame(viewer.reader, view, Screen(), None))
    if size > MAX_BYTES:
        raise _too_large(view, stops, MAX_BYTES / size, f"{byte_size(size)} of pixels")

    job = viewer.scan(view)
    scan = job.finish() if viewer.source.size <= EXACT_LIMIT else job.value
    frames, blobs = {}, dict[bytes, int]()
    for key, frame in _frames(viewer, view, stops, scan):
        content, buffers = with_buffers(frame | {"histograms": []})
        numbers = [blobs.setdefault(zlib.compress(one, 3), len(blobs)) for one in buffers]
        frames[key] = {"content": content, "blobs": numbers}
    saved: dict[str, Any] = {
        "controls": controls_of(view, scan),
        "index": view.index,
        "turn": view.turn,
        "frames": frames,
        "blobs": [b64encode(blob).decode() for blob in blobs],
    }
    return page(
        render("slices.html", saved=saved, script=Markup(script), style=Markup(style)), title
    )


def _frame_count(view: View, stops: Sequence[range]) -> int:
    """An ortho view keeps each plane once, not each way in which three can meet."""
    planes = [len(stops[axis]) for axis in view.spatial]
    count = prod(map(len, stops))
    return count // prod(planes) * sum(planes) if view.mode == "ortho" else count


def _frame_bytes(contents: Contents) -> int:
    if contents.volume:
        return sum(body.codes.size for body in contents.volume.bodies)
    first = contents.readings[0]
    each = 5 if contents.view.is_line else 1  # About what a line's point takes, once compressed.
    cells = sum(one.pooled.mean.size for one in (first, *first.overlays))
    return cells * each + sum(map(len, contents.texts or ()))


def _frames(
    viewer: Viewer, view: View, stops: Sequence[range], scan: Scan | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each by its key. `keysOf` in offline.js agrees."""
    screen, is_ortho = Screen(), view.mode == "ortho"
    outer = [range(1) if is_ortho and a in view.spatial else s for a, s in enumerate(stops)]
    for index in product(*outer):
        at = changed(view, index=index, viewport=view.viewport)
        if is_ortho:
            middle = changed(at, index={axis: view.index[axis] for axis in view.spatial})
            yield from _planes(viewer, read_frame(viewer.reader, middle, screen, scan).view, scan)
            continue
        contents = read_frame(viewer.reader, at, screen, scan)
        volume = {"volume": volume_message(contents.volume)} if contents.volume else {}
        yield frame_key(at), frame_of(contents, screen) | volume


def _planes(viewer: Viewer, view: View, scan: Scan | None) -> Iterator[tuple[str, dict[str, Any]]]:
    """A walk along the diagonal passes every plane.

    The page can put any three of them together, so they share one caption that covers them all.
    """
    normals = view.spatial[::-1]
    frames: dict[str, dict[str, Any]] = {}
    captions = []
    for step in range(max(view.shape[axis] for axis in normals)):
        index = {axis: min(step, view.shape[axis] - 1) for axis in normals}
        at = changed(view, index=index, viewport=view.viewport)
        contents = read_frame(viewer.reader, at, Screen(), scan)
        with np.errstate(all="ignore"):
            raster = raster_of(contents, Screen())
        captions.append(caption_of(contents, raster))
        frame = frame_of(contents, Screen(), raster)
        planes: list[dict[str, Any]] = [frame | {"others": {}}, *frame["others"].values()]
        for number, (normal, plane) in enumerate(zip(normals, planes, strict=True)):
            own = replace(
                at,
                index=tuple(
                    0 if a in normals and a != normal else n for a, n in enumerate(at.index)
                ),
            )
            if (key := f"{number}:{frame_key(own)}") not in frames:
                places = {
                    a: text
                    for a, text in frame["coordinates"].items()
                    if a == normal or a not in normals
                }
                frames[key] = plane | {"coordinates": places}
    caption = _common_caption(captions).html()
    for key, plane in frames.items():
        yield key, plane | {"caption": caption} if "caption" in plane else plane


def _common_caption(captions: Sequence[Caption]) -> Caption:
    """It has every colour of any of the captions, and the notes that hold for all of them."""
    key = merged_legend([caption.key for caption in captions])
    specials = dict.fromkeys(swatch for caption in captions for swatch in caption.specials)
    notes = [note for note in captions[0].notes if all(note in one.notes for one in captions)]
    if any(RING_NOTE in caption.notes for caption in captions) and RING_NOTE not in notes:
        notes.append(RING_NOTE)
    return Caption(key and _shortened(key), list(specials), (), notes)


def _shortened(key: Legend) -> Legend:
    """A whole volume may have far more labels than one of its planes."""
    key = replace(key, others=tuple(map(_shortened, key.others)))
    if len(key.swatches) <= _MAX_SWATCHES:
        return key
    return replace(key, swatches=key.swatches[:_MAX_SWATCHES], has_more=True)


def _too_large(view: View, stops: Sequence[range], share: float, needed: str) -> ValueError:
    """It offers a crop that fits: the longest axis is cut first, and the next if need be."""
    crop, sliding = [":"] * len(stops), sorted(range(len(stops)), key=lambda a: -len(stops[a]))
    for axis in sliding:
        if share < 1 and (len(stops[axis]) > 1 or axis == sliding[0]):
            kept = max(1, int(view.shape[axis] * share))
            crop[axis] = f":{kept}"
            share *= view.shape[axis] / kept if view.mode != "ortho" else 1
    code = f"{view.layer.name}[{', '.join(crop).rstrip(':, ')}]"
    return ValueError(
        f"this page would hold {needed}, and the limit is {count_text(MAX_FRAMES)} slices or "
        f"{byte_size(MAX_BYTES)}. Crop the array, as in nv.explore({code}).save(...), or "
        f"collapse {view.name(sliding[0])}."
    )
