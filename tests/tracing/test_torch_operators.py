"""PyTorch's own table of operators, against its derivatives and against planted values."""

import warnings
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils import _pytree

from ndviz.tracing.torch.run import trace

SAMPLES, CELLS, LARGEST = 4, 4, 1500
SHARDS = 12
# Every sample of every operator must have a map, unless the operator is listed here.
UNMAPPED = {
    "_batch_norm_with_update", "_native_batch_norm_legit", "_segment_reduce.lengths",
    "_segment_reduce.offsets", "as_strided_scatter", "cholesky", "cholesky_inverse",
    "cholesky_solve", "fft.hfft", "fft.hfft2", "fft.hfftn", "fft.irfft", "fft.irfft2", "fft.irfftn",
    "grid_sampler_2d", "grid_sampler_3d", "linalg.cholesky", "linalg.cholesky_ex", "linalg.cond",
    "linalg.det", "linalg.eig", "linalg.eigh", "linalg.eigvals", "linalg.eigvalsh",
    "linalg.householder_product", "linalg.inv", "linalg.inv_ex", "linalg.lstsq",
    "linalg.lstsq.grad_oriented", "linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex",
    "linalg.lu_solve", "linalg.pinv", "linalg.pinv.hermitian", "linalg.pinv.singular", "linalg.qr",
    "linalg.slogdet", "linalg.solve", "linalg.solve_ex", "linalg.solve_triangular", "linalg.svd",
    "linalg.svdvals", "linalg.tensorinv", "linalg.tensorsolve", "logdet", "lu", "lu_solve",
    "lu_unpack", "matrix_exp", "native_batch_norm", "native_group_norm", "native_layer_norm",
    "nn.functional.bilinear", "nn.functional.ctc_loss", "nn.functional.embedding_bag",
    "nn.functional.fractional_max_pool2d", "nn.functional.fractional_max_pool3d",
    "nn.functional.grid_sample", "nn.functional.multi_margin_loss",
    "nn.functional.multilabel_margin_loss", "nn.functional.pdist", "nn.functional.rrelu",
    "norm.nuc", "ormqr", "pca_lowrank", "pinverse", "qr", "sparse.mm.reduce",
    "sparse.sampled_addmm", "svd", "svd_lowrank", "to_sparse", "triangular_solve",
}  # fmt: skip
# At least so many samples of these operators must have a map.
PARTLY_MAPPED = {
    "cov": 2,
    "linalg.matrix_norm": 2,
    "linalg.matrix_power": 1,
    "nn.functional.embedding": 2,
    "nn.functional.linear_cross_entropy.chunked": 2,
    "nn.functional.linear_cross_entropy.chunked_none": 2,
    "nn.functional.max_unpool1d": 2,
    "nn.functional.max_unpool2d": 2,
    "nn.functional.max_unpool3d": 1,
}
# These use an element although some values make it count for nothing, as a factor of 0 does.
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
    """Return what is wrong with the map of one sample, or None if it has no map."""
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


def survey(info):
    """Return the faults of each of an operator's samples, or None for a sample without a map."""
    torch.manual_seed(0)
    cases = [case_of(info, s) for s in islice(info.sample_inputs("cpu", torch.float64), 60)]
    cases = [c for c in cases if c[1] and sum(x.numel() for x in c[1]) <= LARGEST] or cases[:1]
    cases = [c for c in cases if all(x.layout == torch.strided for x in c[1])]
    chosen = sorted({*np.linspace(0, len(cases) - 1, SAMPLES).astype(int)}) if cases else []
    return [faults_of(*cases[i]) for i in chosen]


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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_operator_has_lost_its_map_and_none_has_a_wrong_one(shard, one_thread):
    wrong = {}
    lost = {}
    for info in differentiable()[shard::SHARDS]:
        name = info.full_name
        samples = survey(info)
        mapped = [faults for faults in samples if faults is not None]
        faults = set().union(*mapped)
        if name in SOMETIMES_IDLE:
            faults.discard("wide")
        if faults:
            wrong[name] = faults
        needed = 0 if name in UNMAPPED else PARTLY_MAPPED.get(name, max(len(samples), 1))
        if len(mapped) < needed:
            lost[name] = f"{len(mapped)} samples have a map, and not {needed}"
    assert wrong == {}
    assert lost == {}
