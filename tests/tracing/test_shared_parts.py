"""The recorders share their code for leaks, writes and module paths, so they must agree."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from ndviz.api.explain import explain
from ndviz.tracing.axes import name_of

torch = pytest.importorskip("torch")


def names_of_result(explanation):
    trace = explanation._trace
    return [name_of(axis) for axis in trace.arrays[trace.outputs[0]].effect.axes]


def test_an_array_whose_memory_was_handed_out_keeps_its_axis_names():
    def in_numpy(x):
        y = x + 1
        np.from_dlpack(y)
        return y

    def in_torch(x):
        y = x + 1
        y.numpy()
        return y

    for function, x in ((in_numpy, np.ones((2, 3))), (in_torch, torch.ones(2, 3))):
        explanation = explain(function, x, names=["row", "col"])
        assert not explanation.complete
        assert names_of_result(explanation) == ["row", "col"]


def test_a_write_to_overlapping_windows_has_no_map():
    def in_numpy(x):
        windows = sliding_window_view(x, 2, writeable=True)
        windows *= 2
        return x

    def in_torch(x):
        x.unfold(0, 2, 1).mul_(2)
        return x

    assert not explain(in_numpy, np.ones(4)).complete
    assert not explain(in_torch, torch.ones(4)).complete


@pytest.mark.slow
def test_the_wrapper_of_a_compiled_model_is_in_no_path():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
    compiled = torch.compile(model, backend="eager")
    explanation = explain(lambda x: compiled(x), torch.ones(1, 2))
    assert [step.scope for step in explanation.steps] == [
        "compiled.0 (Linear)",
        "compiled.1 (ReLU)",
    ]
