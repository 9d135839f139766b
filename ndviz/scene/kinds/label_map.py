"""A map of labels: each integer or bool has a colour of its own. `labels.py` recognises them."""

from dataclasses import replace

from ndviz.analysis.scan import Scan
from ndviz.scene.highlights import Finder, find_rare_labels
from ndviz.scene.kinds.heat_map import plane_scale
from ndviz.scene.kinds.plane import PlaneKind
from ndviz.scene.labels import Labels
from ndviz.scene.legend import Legend, label_legend
from ndviz.scene.maps import indexed_map, special_pixels
from ndviz.scene.paint import ONE_ELEMENT
from ndviz.scene.palettes import Palette, paint_specials, palette
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale
from ndviz.scene.view import View

_MAX_SWATCHES = 24


class LabelMap(PlaneKind):
    """This kind takes over from the heat map once a scan has shown that the values are labels."""

    def suits(self, view: View, has_labels: bool) -> bool:
        return has_labels

    def fit_colours(self, view: View, scan: Scan, common: frozenset[str]) -> tuple[Scale, Palette]:
        """Return the palette of labels. The scale serves only to tell which are outliers."""
        return plane_scale(view, scan, log=False), palette(None, common)

    def highlighted(self, reader: Reader, view: View, reading: Reading, finder: Finder) -> Reading:
        # An overlay often marks small objects, so a small label is nothing special there.
        if view.layer.is_label_overlay:
            return reading
        return reading._replace(highlights=find_rare_labels(finder, reading.pooled, _is_bool(view)))

    def paint_layer(self, view: View, reading: Reading, text_room: int) -> Raster:
        labels = reading.colouring.labels
        assert labels
        highlights = reading.highlights
        specials, notes = special_pixels(reading.pooled, reading.layout)
        indices = paint_specials(highlights.shown.copy(), specials)
        how = _pixel_words(view, reading)
        colours = reading.colouring.palette
        raster = indexed_map(view, reading.layout, indices, colours, how, highlights.rare)

        legend = label_legend(labels, indices, _is_bool(view), highlights.labels)
        if not view.layer.is_overlay and not _is_bool(view):
            notes.append(
                view.advised("The values are drawn as labels.", "Use cmap= for a colour scale.")
            )
        if len(legend.swatches) > _MAX_SWATCHES:
            legend = Legend(swatches=legend.swatches[: _MAX_SWATCHES // 2], has_more=True)
            notes.append(_span_note(view, labels))
        return replace(raster, legend=legend, layout_notes=(*raster.layout_notes, *notes))


def _is_bool(view: View) -> bool:
    return view.layer.quantity.dtype.kind == "b"


def _pixel_words(view: View, reading: Reading) -> str:
    if reading.is_sampled or reading.is_mixed:
        return ONE_ELEMENT
    if view.layer.pool in ("max", "min"):
        return f"the {view.layer.pool}"
    if not _is_bool(view):
        return "the rarest label"
    if view.layer.is_overlay:
        return "any True"
    return "the rarer value"


def _span_note(view: View, labels: Labels) -> str:
    first = labels.low
    if first == 0 and view.layer.is_overlay:
        first = 1
    note = f"The labels run from {first} to {labels.high}"
    if labels.high > 255 or labels.low < -1:
        note += ", so their colours repeat"
    return f"{note}."
