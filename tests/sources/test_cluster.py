"""Scans run on the workers of a cluster, and only their results come back."""

import os
import pickle

import dask.array as da
import distributed
import numpy as np
import pytest

import ndviz as nv
from ndviz.analysis.statistics import compute_statistics
from ndviz.sources import dask_scan
from ndviz.sources.adapters import as_source
from tests.pages import text_of
from tests.sources.foreign import assert_same_figures, assert_same_picture, in_hdf5, spoilt


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as running,
    ):
        yield running


@pytest.fixture(scope="module")
def x():
    return spoilt(4000, 3000)


@pytest.fixture(scope="module")
def remote(client, x):
    """The same values, in chunks that refuse to be computed in this process."""
    here = os.getpid()

    def elsewhere(block):
        assert os.getpid() != here
        return block

    rows = client.scatter(np.split(x, 8))
    array = da.concatenate([da.from_delayed(row, (500, 3000), x.dtype) for row in rows])
    return array.rechunk((500, 1500)).map_blocks(elsewhere, meta=x[:0, :0])


@pytest.fixture
def returned(monkeypatch):
    """The size of everything that the client fetches from the cluster."""
    sizes, gather = [], distributed.Client._gather

    async def counted(*arguments, **options):
        result = await gather(*arguments, **options)
        sizes.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(distributed.Client, "_gather", counted)
    return sizes


@pytest.mark.slow
def test_summaries_and_pictures_bring_back_only_their_results(remote, x, returned):
    assert_same_figures(nv.summarize(remote), x)
    assert 0 < sum(returned) < 5000
    assert_same_picture(nv.show(remote, exact=True), x)
    assert sum(returned) < x.nbytes / 7  # Each pixel's mean and both extremes, as doubles.


@pytest.mark.slow
def test_comparisons_and_casts_bring_back_only_their_results(remote, x, returned):
    found = nv.compare(remote[::-1].rechunk((1000, 1000)), remote)
    assert repr(found) == repr(nv.compare(x[::-1], x))
    assert "have changed" not in text_of(found)
    assert repr(nv.cast_report(remote, "float16")) == repr(nv.cast_report(x, "float16"))
    assert 0 < sum(returned) < x.nbytes / 10


def test_an_array_that_cannot_be_pickled_is_sent_in_parts(remote, x, monkeypatch):
    monkeypatch.setattr(dask_scan, "_BATCH_BYTES", x.nbytes // 3)
    assert nv.compare(in_hdf5(x), remote)


def test_both_workers_scan_and_progress_adds_up(remote, x):
    told = []
    workers = as_source(remote).reduce(lambda _: (os.getpid(),), progress=told.append)
    assert (len(set(workers)), len(told), sum(told)) == (2, 16, x.size)


def test_cancelling_and_failing_reach_the_caller(remote):
    def fail(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        compute_statistics(as_source(remote), progress=fail)
    with pytest.raises(InterruptedError):
        nv.summarize(remote.map_blocks(fail, meta=np.zeros((0, 0))))
