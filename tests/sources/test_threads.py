import os
import signal
import subprocess
import sys
import threading
import time

import dask
import numpy as np
import pytest

import ndviz as nv
from ndviz.analysis import compiled
from ndviz.analysis.collapse import Collapsed
from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.scan import scan_array
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Streaming
from ndviz.sources.windows import whole
from tests.memory import memory_below

X = np.random.default_rng(0).standard_normal((20, 50, 60))
X[3, 4, 5] = np.nan


@pytest.fixture(autouse=True)
def many_blocks_on_threads(monkeypatch):
    monkeypatch.setattr("ndviz.sources.source.BLOCK_VALUES", 200)
    with nv.options(threads=3):
        yield


def threads_used(source):
    return set(source.reduce(lambda _: [threading.get_ident()]))


@pytest.mark.parametrize("x", [X, X.T, np.ma.array(X, mask=X > 2)])
def test_a_scan_is_the_same_to_the_bit_on_any_number_of_threads(x):
    def scanned(threads):
        with nv.options(threads=threads):
            pooling = Downsampling(whole(x.shape), (7, 3, 4))
            scan = scan_array(as_source(x), overall_quantity(x.dtype), pooling)
        return scan.statistics, scan.sample.tobytes(), scan.pooled.mean.tobytes()

    assert scanned(1) == scanned(2) == scanned(7)


def test_as_many_threads_work_at_once_as_were_asked_for():
    together = threading.Barrier(3, timeout=30)

    def kernel(_):
        together.wait()
        return [threading.get_ident()]

    assert len(set(as_source(np.zeros(1200)).reduce(kernel))) == 3
    with nv.options(threads=1):
        assert threads_used(as_source(X)) == {threading.get_ident()}


@pytest.mark.parametrize(
    ("wrap", "expected"),
    [(Streaming, 9), (lambda kernel: Streaming(kernel, needs_memory=True), 4), (lambda k: k, 4)],
)
def test_only_a_kernel_that_needs_no_memory_gets_every_thread(wrap, expected):
    together = threading.Barrier(expected, timeout=30)

    def kernel(_):
        together.wait()
        return [threading.get_ident()]

    with nv.options(threads=9):
        assert len(set(as_source(np.zeros((36, 1600))).reduce(wrap(kernel)))) == expected


@pytest.mark.skipif(compiled.in_use() == "numpy", reason="the bound is that of the compiled scan")
@pytest.mark.parametrize("shape", [(2**26,), (256, 512, 512)])
def test_comparing_on_a_large_machine_takes_little_memory(monkeypatch, shape):
    monkeypatch.undo()  # Blocks of the usual size.
    actual, expected = (np.broadcast_to(np.float32(value), shape) for value in (1, 2))
    with nv.options(threads=64), memory_below(32 * 2**20):
        assert nv.compare(actual, expected).mismatches == 2**26


@pytest.mark.parametrize(
    ("threads", "error"), [(0, ValueError), (1.5, TypeError), ("2", TypeError), (True, TypeError)]
)
def test_a_bad_number_of_threads_is_refused_and_changes_nothing(threads, error):
    with pytest.raises(error, match="threads must be"):
        nv.options(threads=threads, precision=9)
    assert "precision=None" in repr(nv.options()) and "threads=3" in repr(nv.options())


def test_a_scan_can_read_from_a_scan():
    highest = nv.summarize(Collapsed(as_source(X), 0, "max"))
    assert (highest.min, highest.nan) == (np.nanmin(X.max(0)), 1)


def test_a_cancelled_scan_reads_no_further_and_leaves_no_job_running():
    seen, done = [], []

    def kernel(block):
        seen.append(block)
        time.sleep(0.01 * len(seen))
        return [done.append(block)]

    def cancel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        as_source(X).reduce(kernel, progress=cancel)
    assert 0 < len(seen) == len(done) <= 6


def test_a_scans_threads_end_with_it():
    workers = as_source(X).reduce(lambda _: [threading.current_thread()])
    assert not any(worker.is_alive() for worker in workers)


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_scan_works_where_threads_cannot_be_started(monkeypatch, allowed):
    expected = nv.summarize(X)
    start = threading.Thread.start
    started = []

    def refuse(thread):
        if len(started) >= allowed:
            raise RuntimeError("can't start new thread")
        started.append(start(thread))

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert nv.summarize(X) == expected
    assert len(started) == allowed


def test_a_scan_works_inside_a_dask_task():
    assert dask.delayed(nv.summarize)(X).compute(scheduler="threads") == nv.summarize(X)


PRELUDE = """
import os, numpy as np, ndviz as nv
nv.options(threads=3)
ones = lambda size: np.broadcast_to(np.ones(2**10), (size // 2**10, 2**10))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.slow
def test_a_scan_works_after_a_fork():
    code = """
nv.summarize(ones(2**23))
if not os.fork():
    print(nv.summarize(ones(2**23)).mean, flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", PRELUDE + code], timeout=60) == b"1.0\n"


@pytest.mark.skipif(os.name == "nt", reason="it has no SIGINT to send")
@pytest.mark.slow
def test_ctrl_c_stops_a_scan_that_would_take_hours():
    code = f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, (os.getpid(), {signal.SIGINT:d})).start()
try:
    nv.summarize(ones(2**46))
except KeyboardInterrupt:
    print("stopped")
"""
    output = subprocess.check_output([sys.executable, "-c", PRELUDE + code], timeout=60)
    assert output == b"stopped\n"
