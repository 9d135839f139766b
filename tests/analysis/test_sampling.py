import sys
from mmap import mmap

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


@pytest.mark.parametrize("system_tells", [True, False])
def test_any_view_of_a_mapped_file_is_sampled(tmp_path, monkeypatch, system_tells):
    if not system_tells:
        monkeypatch.setattr("ndviz.sources.numpy_source._MAPS", tmp_path / "absent")
    np.save(tmp_path / "x.npy", X)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    views = x, np.asarray(x).T[1:], np.frombuffer(x.base, np.uint8)
    assert all(needs_sampling(as_source(view)) for view in views)
    assert not needs_sampling(as_source(x.copy()))


@pytest.mark.skipif(sys.platform != "linux", reason="no other system is asked what it has mapped")
def test_a_mapped_tensor_is_sampled_but_shared_memory_is_not(tmp_path):
    torch.save(torch.zeros(40, 50), tmp_path / "x.pt")
    assert needs_sampling(as_source(torch.load(tmp_path / "x.pt", mmap=True)))
    assert not needs_sampling(as_source(torch.zeros(40, 50).share_memory_()))
    assert not needs_sampling(as_source(np.frombuffer(mmap(-1, 4096))))
