"""PyTorch's own table of operators, against its derivatives and against planted values."""

import warnings
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils import _pytree

from ndviz.tracing.torch.run import trace

SAMPLES, CELLS, LARGEST = 4, 4, 1500
# A cell enters these though some values make it count for nothing, as a factor of 0 does.
SOMETIMES_IDLE = {
    "bernoulli",
    "nn.functional.cosine_embedding_loss",
    "nn.functional.hinge_embedding_loss",
    "nn.functional.prelu",
    "stft",
}
PLANTS = (np.nan, 1e3, -1e3, 0.0, 0.37, np.inf)


def tensors_in(tree):
    return [x for x in _pytree.tree_leaves(tree) if isinstance(x, torch.Tensor)]


def case_of(info, sample):
    """The operator as a function of the sample's tensors of floats, and those."""
    flat, spec = _pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [
        i for i, x in enumerate(flat) if isinstance(x, torch.Tensor) and x.is_floating_point()
    ]

    def function(*given):
        own = [dict(zip(places, given, strict=True)).get(i, x) for i, x in enumerate(flat)]
        first, args, kwargs = _pytree.tree_unflatten(own, spec)
        return tensors_in(info(first, *args, **kwargs))

    return function, [flat[i].detach() for i in places]


def differs(a, b):
    if a.shape != b.shape:
        return np.ones(a.shape, bool)
    return ~torch.isclose(a, b, 1e-13, 1e-13, equal_nan=True).numpy(force=True)


def derivatives(function, inputs, output, cell):
    """For each input, where one result cell has a slope."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    for tracked in (leaves, [leaves[0], *(x.clone() for x in inputs[1:])]):
        try:
            value = function(*tracked)[output].reshape(-1)[cell]
            wanted = [x for x in tracked if x.requires_grad]
            slopes = torch.autograd.grad(
                value.real, wanted, allow_unused=True, materialize_grads=True
            )
        except (RuntimeError, ValueError):  # Some arguments, and some results, have none.
            continue
        return [(slope.to_dense().nan_to_num().abs() > 1e-9).numpy() for slope in slopes]
    return []


def reach(function, inputs, expected, which, cell):
    """For each result, the cells that some other value in one input cell changes."""
    changed = [x.isnan().numpy(force=True) for x in expected]  # Nothing shows in those.
    for plant in PLANTS:
        planted = [x.clone() for x in inputs]
        planted[which][cell] = plant
        try:
            results = function(*planted)
        except (RuntimeError, ValueError):  # such as a probability above 1
            continue
        for mask, a, b in zip(changed, expected, results, strict=False):
            mask |= differs(a, b)
    return changed


def mask_of(positions, shape):
    mask = np.zeros(shape, bool)
    mask[tuple(positions.T)] = len(positions) > 0
    return mask


def spaced(size):
    return sorted({*np.linspace(0, size - 1, CELLS).astype(int).tolist()}) if size else []


def faults_of(function, inputs):
    """None if there is no map."""
    record = trace(function, inputs, [None] * len(inputs))
    expected = function(*(x.clone() for x in inputs))
    if record.unknown:
        return None
    assert record.error is None
    faults = set()
    for output, (result, wanted) in enumerate(zip(record.result, expected, strict=True)):
        faults |= {"result"} if not torch.allclose(result, wanted, equal_nan=True) else set()
        for cell in spaced(result.numel()):
            index = np.unravel_index(cell, result.shape)
            found = record.sources(index, output)
            for slope, positions in zip(
                derivatives(function, inputs, output, cell), found, strict=False
            ):
                faults |= {"narrow"} if (slope & ~mask_of(positions, slope.shape)).any() else set()
            for which, positions in enumerate(found):
                for source in positions[:1]:
                    fed = mask_of(record.targets(tuple(source), which, output), result.shape)
                    faults |= set() if fed[index] else {"one way"}
    for which, x in enumerate(inputs):
        for cell in (np.unravel_index(flat, x.shape) for flat in spaced(x.numel())):
            for output, changed in enumerate(reach(function, inputs, expected, which, cell)):
                fed = mask_of(record.targets(cell, which, output), changed.shape)
                is_wide = expected[output].is_floating_point() and (fed & ~changed).any()
                faults |= {"wide"} if is_wide else set()
    return faults


def survey(infos, samples=SAMPLES):
    """The faults of each operator, or None for one that has a sample without a map."""
    found = {}
    for info in infos:
        torch.manual_seed(0)
        cases = [case_of(info, s) for s in islice(info.sample_inputs("cpu", torch.float64), 60)]
        cases = [c for c in cases if c[1] and sum(x.numel() for x in c[1]) <= LARGEST] or cases[:1]
        cases = [c for c in cases if all(x.layout == torch.strided for x in c[1])]
        chosen = sorted({*np.linspace(0, len(cases) - 1, samples).astype(int)}) if cases else []
        faults = [faults_of(*cases[i]) for i in chosen]
        is_mapped = faults and None not in faults
        found[info.full_name] = set().union(*filter(None, faults)) or (set() if is_mapped else None)
    return found


def differentiable():
    with warnings.catch_warnings(action="ignore"):
        from torch.testing._internal.common_methods_invocations import op_db
    # A clone of a partial view lacks the cells that it reads.
    usable = (info for info in op_db if info.variant_test_name != "partial_views")
    return [i for i in usable if i.supports_autograd and i.supports_dtype(torch.float64, "cpu")]


@pytest.fixture
def one_thread():
    """On such small tensors, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.filterwarnings("ignore")
def test_most_operators_have_a_map_and_none_a_wrong_one(one_thread):
    found = survey(differentiable())
    for name in SOMETIMES_IDLE:
        found[name] -= {"wide"}
    assert {name: faults for name, faults in found.items() if faults} == {}
    assert sum(faults is not None for faults in found.values()) >= 0.75 * len(found)
