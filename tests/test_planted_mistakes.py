"""The single layers of `python -m benchmarks.ports`, which need no download."""

import pytest
import torch

import ndviz as nv
from benchmarks.assert_close import passes
from benchmarks.ports import fresh, layers

LAYERS = layers.LAYERS | fresh.LAYERS


@pytest.mark.parametrize("name", LAYERS)
def test_the_port_passes_and_every_mistake_that_pytorch_can_tell_fails(name):
    for case in layers.cases(name, LAYERS[name]):
        nv.assert_close(case.correct, case.expected)
        pytorch_passes_the_port = passes(torch.testing.assert_close, case.correct, case.expected)
        for mistake, actual in case.mistakes.items():
            pytorch_fails_it = not passes(torch.testing.assert_close, actual, case.expected)
            if case.dtype == "float32" or (pytorch_passes_the_port and pytorch_fails_it):
                assert not passes(nv.assert_close, actual, case.expected), (mistake, case.dtype)
