import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from ndviz.analysis.scan import needs_sampling
from ndviz.sources.adapters import as_source

X = np.zeros((40, 50))


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr("ndviz.analysis.scan.EXACT_LIMIT", 100)


@pytest.mark.parametrize("x", [X, X.T[::-2], np.ma.array(X, mask=True), torch.zeros(40, 50)])
def test_an_array_in_memory_is_never_sampled(x):
    assert not needs_sampling(as_source(x))


def test_a_view_that_repeats_its_memory_is_sampled():
    views = np.broadcast_to(X[:, :1], X.shape), sliding_window_view(X, (9, 9))
    assert all(needs_sampling(as_source(x)) for x in (*views, torch.zeros(1).expand(999)))


def test_any_view_of_a_mapped_file_is_sampled(tmp_path):
    np.save(tmp_path / "x.npy", X)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    views = x, np.asarray(x).T[1:], np.frombuffer(x.base, np.uint8)
    assert all(needs_sampling(as_source(view)) for view in views)
    assert not needs_sampling(as_source(x.copy()))
