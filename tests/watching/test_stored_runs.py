"""Runs that version 0.1.0 pickled still open and draw. The file is never rewritten."""

import pickle
from pathlib import Path

import pytest

from tests.pages import text_of

STORED = pickle.loads(Path(__file__).with_name("runs.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("healthy", "✓ No NaN or infinity"),
        ("module", "✓ No NaN or infinity"),
        ("culprit", "✗ A NaN was made by log"),
        ("overflow", "overflows float16"),
        ("input", "✗ A NaN was already in x"),
        ("error", "✗ ValueError was raised by add"),
    ],
)
def test_a_stored_run_keeps_its_verdict(name, verdict):
    run = pickle.loads(STORED[name])
    assert verdict in text_of(run)
    assert bool(run) == verdict.startswith("✓")


def test_a_stored_run_keeps_its_arrays():
    assert pickle.loads(STORED["culprit"]).culprit.inputs[0].tolist() == [1, -1]
    assert list(pickle.loads(STORED["module"]).outputs) == ["0", "1", "output"]
