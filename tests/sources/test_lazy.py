"""Lazy arrays stay unread until asked, and are then read chunk by chunk, once."""

import io
from collections import Counter
from functools import partial
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from zarr.storage import MemoryStore, WrapperStore

import ndviz as nv
from ndviz.analysis.statistics import compute_statistics
from ndviz.display import progress
from ndviz.sources.adapters import as_source
from ndviz.sources.sliced import SlicedSource
from tests.pages import decoded, parsed, text_of
from tests.sources.foreign import assert_same_figures, assert_same_picture, noise, spoilt
from tests.widgets.slices.page import Page

CHUNKS = (2, 300, 256)


def counted_dask(x, reads):
    def chunk(block, block_id=None):
        reads[block_id] += 1
        return block

    return da.from_array(x, CHUNKS).map_blocks(chunk, meta=x[:0, :0, :0], name=uuid4().hex)


def counted_store(x, reads):
    class Counting(WrapperStore):
        async def get(self, key, prototype, byte_range=None):
            if key.startswith("x/c/"):
                reads[tuple(map(int, key.split("/")[2:]))] += 1
            return await super().get(key, prototype, byte_range)

    store = MemoryStore()
    zarr.create_array(store, name="x", data=x, chunks=CHUNKS, dimension_names=["t", "y", "x"])
    return Counting(store.with_read_only(True))


def counted_zarr(x, reads):
    return zarr.open_array(counted_store(x, reads), path="x", mode="r")


def counted_xarray(x, reads):
    return xr.open_zarr(counted_store(x, reads), chunks=None, consolidated=False)["x"]


@pytest.fixture(params=[counted_dask, counted_zarr, counted_xarray])
def lazy(request):
    x, reads = spoilt(4, 600, 700), Counter()
    return request.param(x, reads), x, reads


def test_showing_draws_the_chunks_and_reads_nothing(lazy):
    array, _, reads = lazy
    shown = text_of(nv.show(array))
    assert "12 chunks of up to 600 KiB" in shown and "2 × 256 + 188" in shown
    assert nv.show({"member": array}).summaries == {"member": None}
    assert not reads


def test_a_scan_reads_each_chunk_once(lazy):
    array, x, reads = lazy
    assert_same_figures(nv.summarize(array), x)
    assert list(reads.values()) == [1] * 12
    assert_same_picture(nv.show(array, exact=True), x)
    assert list(reads.values()) == [2] * 12
    assert nv.compare(x, array)
    assert list(reads.values())[1:] == [3] * 11  # The first holds the value that is quoted.


def test_a_window_reads_only_the_chunks_under_it(lazy):
    array, x, reads = lazy
    window = np.s_[3:4, 10:290, 250:300]
    assert compute_statistics(as_source(array), window).max == x[window].max()
    assert reads == {(1, 0, 0): 1, (1, 0, 1): 1}


def test_progress_counts_every_value_and_cancels_by_raising(lazy):
    array, x, reads = lazy
    told = []
    compute_statistics(as_source(array), progress=told.append)
    assert len(told) > 1 and sum(told) == x.size

    def cancel(_):
        raise InterruptedError

    reads.clear()
    with dask.config.set(scheduler="sync"), pytest.raises(InterruptedError):
        compute_statistics(as_source(array), progress=cancel)
    assert len(reads) < 12


def test_a_terminal_gets_a_bar_and_a_pipe_gets_none(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0)
    for is_terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda answer=is_terminal: answer
        monkeypatch.setattr("sys.stderr", stream)
        nv.summarize(da.ones(10))
        assert ("reading" in stream.getvalue()) == is_terminal


def test_an_array_and_one_made_from_it_are_computed_once_between_them():
    made = []

    def ramp(block_id):
        made.append(block_id)
        return np.full((10, 10), block_id[0] + 0.1, np.float32)

    x = da.map_blocks(ramp, chunks=((10,) * 4, (10,)), meta=np.empty((0, 0), np.float32))
    assert nv.compare(x.astype("float16"), x, rtol=1e-3)
    assert sorted(made) == [(row, 0) for row in range(4)]


def test_what_several_chunks_depend_on_is_computed_once():
    x, reads = noise(4, 600, 700), Counter()
    array = counted_dask(x, reads)
    assert nv.summarize(array - array.mean()).mean == pytest.approx(0, abs=1e-6)
    assert set(reads.values()) == {1}


def test_uneven_empty_and_masked_chunks():
    x = np.ma.masked_greater(noise(700, 500), 1)
    array = da.from_array(x, ((1, 0, 199, 500), (2, 498)), asarray=False)
    assert_same_figures(nv.summarize(array), x)
    found, wanted = nv.show(array, exact=True), nv.show(x)
    assert repr(found).split("\n")[2:] == repr(wanted).split("\n")[2:]
    assert "1 + 199 + 500" in text_of(nv.show(array))


def test_chunks_of_the_wrong_shape_are_an_error_not_a_wrong_picture():
    with pytest.raises(ValueError, match=r"declares a chunk of shape \(4,\)"):
        nv.summarize(da.ones(8, chunks=4).map_blocks(lambda block: block[1:]))


def test_the_box_is_cut_where_the_chunks_end():
    url = parsed(nv.show(da.zeros((100, 100), chunks=(100, (10, 60, 30))))).img["src"]
    alpha = np.asarray(decoded(url))[..., 3]
    row = alpha[len(alpha) // 2] > 200
    cuts = np.flatnonzero(row[:-1] & ~row[1:])
    np.testing.assert_allclose((cuts - cuts[0]) / (cuts[-1] - cuts[0]), [0, 0.1, 0.7, 1], atol=0.01)


def test_a_vast_store_is_drawn_from_its_metadata():
    picture = nv.show(zarr.create_array({}, shape=(10**9, 10**9), chunks=(10, 10), dtype="u1"))
    assert "10,000,000,000,000,000 chunks of 100 B" in text_of(picture)
    assert any("there is a line after every" in note for note in picture.notes)


def test_a_slice_of_an_unloaded_variable_claims_no_chunks_and_stays_unloaded():
    x = noise(4, 600, 700)
    part = counted_xarray(x, Counter())[:, 7:]
    assert "chunks" not in repr(nv.show(part))
    assert_same_figures(nv.summarize(part), x[:, 7:])
    assert not part.variable._in_memory
    assert nv.show(part.load()).summary


def test_lists_of_lazy_arrays_are_not_computed():
    reads = Counter()
    array = counted_dask(noise(4, 600, 700), reads)
    assert list(nv.show([[array], [array]]).summaries) == ["[0][0]", "[1][0]"]
    assert "(2,)" in repr(nv.show([array.min(), array.max()]))
    assert not reads


def test_an_unknown_handle_is_sliced_and_never_loaded_whole():
    x, sizes = spoilt(1500, 1000), []

    class Scaled:
        shape, dtype = x.shape, np.dtype("i2")  # As the file has it.

        def __getitem__(self, window):
            sizes.append(x[window].size)
            return x[window]

        def __array__(self, dtype=None, copy=None):
            pytest.fail("loaded whole")

    assert "float32  (1500, 1000)" in repr(nv.show(Scaled())) and not sum(sizes)
    assert_same_figures(nv.summarize(Scaled()), x)
    assert sum(sizes) == x.size > 2 * max(sizes)


@pytest.mark.parametrize(
    "look", [nv.summarize, partial(nv.show, exact=True), partial(nv.cast_report, dtype="f2")]
)
def test_chunks_that_the_declared_type_cannot_hold_are_an_error(look):
    with pytest.raises(ValueError, match="declares int64, but computes float64"):
        look(da.arange(6, chunks=3).map_blocks(lambda block: block + 0.25, dtype="i8"))


def test_chunks_of_another_type_that_fit_the_declared_one_are_read():
    x = spoilt(6, 8)
    assert_same_figures(nv.summarize(da.from_array(x, 3).map_blocks(np.float64, dtype="f4")), x)
    assert nv.summarize(da.ma.masked_equal(da.ones(4, dtype="f4"), 1).sum()).masked == 1


def test_stores_with_different_chunks_are_each_read_once():
    x, reads = np.ones((4, 600, 700), "f4"), Counter()
    assert nv.compare(zarr.create_array({}, data=x, chunks=(1, 600, 700)), counted_zarr(x, reads))
    assert list(reads.values()) == [1] * 12


def test_a_cell_is_read_once_however_many_hints_it_refutes():
    x, windows = noise(40, 50), Counter()

    def take(window):
        windows[str(window)] += 1
        return x[window]

    y = x.copy()
    y[3, 4] += 1
    assert nv.compare(y, SlicedSource(take, x.shape, x.dtype, (10, 10))).worst == (3, 4)
    assert windows[str(np.s_[3:4, 4:5])] == 1  # To test the hints: the scan quotes it.


def test_the_explorer_reads_only_the_chunks_under_its_view(lazy):
    array, x, reads = lazy
    explorer = nv.explore(array, index=(3, 20, 260), viewport={1: (10, 290), 2: (250, 300)})
    page = Page(explorer)
    page.settled()
    assert str(x[3, 20, 260]) in page.hover([3, 20, 260])
    explorer.close()
    assert reads == {(1, 0, 0): 1, (1, 0, 1): 1}
