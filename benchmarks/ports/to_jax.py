"""Eight calculations with random weights, in PyTorch and in JAX."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.ports.case import DTYPES, Case

SEEDS = (0, 1, 2)


def jax_norm(x):
    """As Flax does, it takes the statistics in float32 at least."""
    wide = x.astype(jnp.promote_types(x.dtype, "float32"))
    return jax.nn.standardize(wide, epsilon=1e-5).astype(x.dtype)


TORCH = SimpleNamespace(
    gelu=F.gelu,
    relu=F.relu,
    softmax=partial(F.softmax, dim=-1),
    norm=lambda x: F.layer_norm(x, x.shape[-1:]),
    conv=partial(F.conv2d, padding=1),
    gradient=torch.func.grad,
)
JAX = SimpleNamespace(
    gelu=partial(jax.nn.gelu, approximate=False),
    relu=jax.nn.relu,
    softmax=jax.nn.softmax,
    norm=jax_norm,
    conv=partial(jax.lax.conv, window_strides=(1, 1), padding="SAME"),
    gradient=jax.grad,
)


def transformer(lib, x, weights):
    for q, k, v, out, up, down in weights:
        heads = [(lib.norm(x) @ w).reshape(len(x), 4, -1).swapaxes(0, 1) for w in (q, k, v)]
        mixed = lib.softmax(heads[0] @ heads[1].mT / 8) @ heads[2]
        x = x + mixed.swapaxes(0, 1).reshape(x.shape) @ out
        x = x + lib.gelu(lib.norm(x) @ up) @ down
    return x


def convolutions(lib, x, kernels):
    for kernel in kernels:
        x = lib.relu(lib.conv(x, kernel / 2))
    return x


def gradient(lib, x, weights):
    return lib.gradient(lambda x: (transformer(lib, x, weights) ** 2).sum())(x)


# Each has the shapes of its input and its weights.
PORTS = {
    "GELU": (lambda lib, x, w: lib.gelu(3 * x), (64, 256), (1, 1)),
    "Softmax": (lambda lib, x, w: lib.softmax(3 * x), (64, 4096), (1, 1)),
    "Layer norm": (lambda lib, x, w: lib.norm(x + 1), (64, 1024), (1, 1)),
    "A product over 4,096": (lambda lib, x, w: x @ w, (64, 4096), (4096, 256)),
    "4 convolutions": (convolutions, (2, 16, 32, 32), (4, 16, 16, 3, 3)),
    "Transformer, 2 layers": (transformer, (64, 256), (2, 6, 256, 256)),
    "Its gradient": (gradient, (64, 256), (2, 6, 256, 256)),
    "Transformer, 12 layers": (transformer, (64, 256), (12, 6, 256, 256)),
}


def case(name, dtype, seed):
    function, *shapes = PORTS[name]
    x, w = map(np.random.default_rng(seed).standard_normal, shapes)
    narrow = getattr(torch, dtype)
    tensors = [torch.tensor(one).to(narrow) for one in (x, w / w.shape[-2] ** 0.5)]
    with jax.enable_x64(dtype == "float64"):
        ported = function(JAX, *(jnp.asarray(one.double().numpy(), dtype) for one in tensors))
        correct = torch.tensor(np.asarray(ported, float)).to(narrow)
    return Case(name, dtype, function(TORCH, *tensors), correct)


def cases(name):
    for dtype in ("float64", *DTYPES):
        for seed in SEEDS:
            yield case(name, dtype, seed)
