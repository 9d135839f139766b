"""Printing where standard output is not UTF-8, as to a pipe on Windows."""

import io
import sys

import numpy as np
import pytest

import ndviz as nv
from ndviz.cli import main

X = np.random.default_rng(0).normal(size=(40, 50)) * 1e5
X[3, 4] = np.nan
RESULTS = {
    "show": lambda: nv.show(X),
    "table": lambda: nv.show({"a": X, "b" * 300: X.T}),
    "summarize": lambda: nv.summarize(X),
    "compare": lambda: nv.compare(X * 2, X),
    "cast_report": lambda: nv.cast_report(X, "float16"),
    "dtype_info": lambda: nv.dtype_info("float16"),
    "explain": lambda: nv.explain(lambda x: x @ x.T, X),
    "watch": lambda: nv.watch(np.log, X),
}


def printed(encoding, monkeypatch, action):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    action()
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_prints_with_no_sign_lost(name, encoding, monkeypatch):
    result = RESULTS[name]()
    text = printed(encoding, monkeypatch, lambda: print(result))
    whole = printed("utf-8", monkeypatch, lambda: print(result))
    assert "\\" not in text and text.count("?") == whole.count("?")
    assert whole.strip() == repr(result).strip()


def test_the_command_keeps_its_histogram_and_spells_out_a_name(tmp_path, monkeypatch):
    np.save(path := tmp_path / "é温.npy", X)
    text = printed("cp1252", monkeypatch, lambda: main([str(path)]))
    assert "é\\u6e29.npy" in text and "*#" in text and "?" not in text
