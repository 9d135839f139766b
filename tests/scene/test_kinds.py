"""A new kind of picture is one file, here spectrogram.py, and one line in the table of kinds."""

import dask.array as da
import numpy as np
import pytest

import ndviz as nv
from ndviz.scene import kinds
from ndviz.scene.driver import draw_array
from ndviz.scene.kinds.interface import Contents, PictureKind
from tests.pages import text_of
from tests.widgets.slices.page import Page

STRETCHES = 40


def tone(cycles_per_stretch):
    return np.sin(2 * np.pi * cycles_per_stretch * np.arange(64 * STRETCHES) / 64)


class Counts(PictureKind):
    """A second trial kind, which draws a vector."""

    def read(self, request):
        return Contents(request.view, data=np.histogram(request.values(), 20))

    def paint(self, contents, screen):
        counts, edges = contents.data
        return draw_array(counts, contents.view, screen, names=["value"], labels={0: edges[:-1]})


@pytest.fixture(autouse=True)
def trial_kinds(monkeypatch):
    rows = [
        ("spectrogram", "tests.scene.spectrogram:Spectrogram"),
        ("counts", f"{__name__}:Counts"),
    ]
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, *rows])


def loudest_frequencies(indices):
    assert indices.shape == (1, 33, STRETCHES)
    return set(indices[0].argmax(axis=0).tolist())


def test_show_draws_a_trial_kind_with_its_own_axes_and_notes():
    x = tone(5)
    picture = nv.show(x, view="spectrogram", cmap="magma", log_scale=False)
    assert loudest_frequencies(picture._raster.indices) == {5}
    assert picture._raster.legend.cmap == "magma"
    assert "frequency ↓ stretch →" in text_of(picture)
    assert "axis 0" not in text_of(picture)
    assert "Each column is the spectrum of 64 values." in picture.notes
    assert picture.summary.max == x.max()


def test_the_explorer_draws_a_trial_kind_and_its_sliders_still_work(tmp_path):
    x = np.stack([tone(5), tone(9)])
    w = nv.explore(x, cols=1, log_scale=False)
    w.rows = None
    w.view = "spectrogram"
    page = Page(w)
    assert loudest_frequencies(page.indices) == {5}
    assert page.frame["axis_titles"] == ["frequency ↓", "stretch →"]
    # The pixels are not elements of the array, so the page must not let the user point at one.
    assert page.frame["sides"] == [None, None]
    assert not page.view["controls"]["kind"]["shows_elements"]

    page.act(["set", {"index": [1, 0]}])
    assert loudest_frequencies(page.indices) == {9}
    copied = eval(page.view["call"], {"nv": nv, "x": x})
    assert copied.to_image() == w.show().to_image()
    assert "Each column is the spectrum" in text_of(w._static_html())
    w.save(tmp_path / "page.html")
    assert "Each column is the spectrum" in (tmp_path / "page.html").read_text("utf-8")
    w.close()


def test_a_long_read_of_a_trial_kind_runs_in_the_background():
    w = nv.explore(da.from_array(tone(7), chunks=64), view="spectrogram", log_scale=False)
    assert "has not been read yet" in text_of(w._static_html())
    page = Page(w)
    assert page.settled()["final"]
    assert loudest_frequencies(page.indices) == {7}
    assert "frequency ↓" in text_of(w._static_html())
    w.close()


@pytest.mark.parametrize("shape", [(3,), (500,), (30, 40), (300, 20, 20)])
def test_a_trial_kind_gets_every_element_in_view(shape):
    x = np.random.default_rng(0).standard_normal(shape)
    highest = np.histogram(x, 20)[0].max()
    picture = nv.show(x, view="counts")
    assert picture._raster.scale.high == highest
    assert "value →" in text_of(picture)


def test_an_unknown_kind_is_refused_with_the_names_in_the_table():
    with pytest.raises(ValueError, match=r"'volume', .*'spectrogram' or 'counts', not 'pie'"):
        nv.show(tone(1), view="pie")
