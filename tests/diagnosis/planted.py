"""Correct code, the same with a mistake planted in it, and the check of a fix between them."""

import string
from itertools import count

import numpy as np

import ndviz as nv
from ndviz.tracing.sites import named_source

_FILES = count()

# Each is: the arrays with their axes, the correct code, and the mistake. A capital is a size.
ANY_LIBRARY = [
    ("q:BHTD k:BHTD", "q @ k.mT", "q @ k.T"),
    ("q:BTD k:BTD", "q @ k.mT", "q @ k.T"),
    ("q:BHTD k:BHTD", "q @ k.mT", "q @ k"),
    ("s:BTT", "s + s.mT", "s + s.T"),
    ("h:BHTD", "h.swapaxes(1, 2).reshape(B, T, H * D)", "h.swapaxes(1, 2).reshape(B, T, D)"),
    ("x:BTHD", "x.reshape(B, T, H * D)", "x.reshape(B, T, D)"),
    ("x:BTE", "x.reshape(B, T, H, D)", "x.reshape(B, T, H, E)"),
    ("x:BE", "x.reshape(B, H, D)", "x.reshape(H, D)"),
    ("x:BHD", "x.reshape(B, H * D)", "x.reshape(H * D)"),
    ("x:BHTD", "x.reshape(B, H * T * D)", "x.reshape(-1, H * T * D + 1)"),
    ("x:BHTD", "x.reshape(B, -1)", "x.reshape(7, -1)"),
    ("x:BHTD", "x.reshape(B, H * T * D)", "x.reshape(7, H * T * D)"),
    ("X:BD w:D1", "X @ w", "X * w"),
    ("X:BD W:DH", "X @ W", "X * W"),
    ("x:BTD W:DE", "x @ W", "x * W"),
    ("x:BD W:HD", "x @ W.T", "x @ W"),
    ("x:BTD W:HD", "x @ W.T", "x @ W"),
    ("x:BD W:DH", "x @ W", "x @ W.T"),
    ("x:BD W:DH", "x @ W", "x.T @ W"),
    ("X:BD y:B", "X.T @ y", "X @ y"),
    ("A:BTD v:BD", "(A @ v[:, :, None])[:, :, 0]", "A @ v"),
    ("x:BD", "x - x.mean(1)[:, None]", "x - x.mean(1)"),
    ("x:BTD", "x - x.mean(1)[:, None]", "x - x.mean(1)"),
    ("x:BTD", "x / x.sum(-1)[..., None]", "x / x.sum(-1)"),
    ("x:BHTD", "x - x.mean((0, 2, 3))[:, None, None]", "x - x.mean((0, 2, 3))"),
    ("x:BHTD", "x - x.mean((1, 2, 3))[:, None, None, None]", "x - x.mean((1, 2, 3))"),
    ("x:BHTD", "x / (x.var(2) + 1)[:, :, None] ** 0.5", "x / (x.var(2) + 1) ** 0.5"),
    ("x:BTD", "x - x[:, 0][:, None]", "x - x[:, 0]"),
    ("x:BTD", "x - x[:, :, 0][:, :, None]", "x - x[:, :, 0]"),
    ("x:BD s:B", "x * s[:, None]", "x * s"),
    ("x:BHTD bias:H", "x + bias[:, None, None]", "x + bias"),
    ("x:BTD m:BT", "x * m[:, :, None]", "x * m"),
    ("s:BHTT m:BT", "xp.where(m[:, None, None] > 1.5, s, 0)", "xp.where(m > 1.5, s, 0)"),
    ("x:BD y:DB", "x + y.T", "x + y"),
    ("x:BD y:BD", "x + y", "x.T + y"),
    ("x:BD", "x[:, x[0] > 1.5]", "x[x[0] > 1.5]"),
    ("x:BTD", "x[:, :, x[0, 0] > 1.5]", "x[x[0, 0] > 1.5]"),
    ("x:BD y:BH", "xp.concatenate([x, y], axis=1)", "xp.concatenate([x, y])"),
    ("x:BD y:D", "xp.concatenate([x, y[None]])", "xp.concatenate([x, y])"),
    ("x:BD y:B", "xp.concatenate([x, y[:, None]], 1)", "xp.concatenate([x, y], 1)"),
    ("x:BTD p:9D", "x + p[:T]", "x + p"),
    ("x:BTD p:19D", "x + p[:, :T]", "x + p"),
    ("x:584", "x[..., :3].reshape(-1, 3)", "x.reshape(-1, 3)"),
    ("x:584", "xp.moveaxis(x, 2, 0)[:3].reshape(3, -1)", "x.reshape(3, -1)"),
]

DIFFERENT = {"B": 2, "H": 3, "T": 5, "D": 4}
SIZES = [
    DIFFERENT,
    {"B": 2, "H": 2, "T": 3, "D": 4},
    {"B": 3, "H": 2, "T": 3, "D": 4},
    {"B": 4, "H": 2, "T": 3, "D": 4},
    {"B": 2, "H": 3, "T": 3, "D": 4},
    {"B": 2, "H": 4, "T": 3, "D": 4},
    {"B": 2, "H": 3, "T": 4, "D": 4},
    {"B": 3, "H": 3, "T": 3, "D": 4},
    {"B": 3, "H": 3, "T": 3, "D": 3},
]


def function_of(code, parameters, variables):
    """A function with a source, like one in a notebook."""
    source = f"def function({', '.join(parameters)}):\n    return {code}\n"
    namespace = dict(variables)
    exec(compile(source, named_source(f"<planted {next(_FILES)}>", source), "exec"), namespace)
    return namespace["function"]


def arrays_of(declared, sizes, convert):
    rng = np.random.default_rng(0)
    axes = dict(item.split(":") for item in declared.split())
    sizes = sizes | {digit: int(digit) for digit in string.digits}
    shapes = {name: [sizes[letter] for letter in letters] for name, letters in axes.items()}
    return {name: convert(rng.uniform(1, 2, shape)) for name, shape in shapes.items()}


def check_first_fix(declared, correct, mistake, xp, convert):
    """At each set of sizes where the mistake fails, its first fix gives the correct values."""
    failed = []
    for sizes in SIZES:
        sizes = sizes | {"E": sizes["H"] * sizes["D"]}
        arrays = arrays_of(declared, sizes, convert)
        variables = {"xp": xp, **sizes}
        e = nv.explain(function_of(mistake, arrays, variables), *arrays.values())
        if e.error is None:  # With equal sizes, many mistakes run.
            continue
        failed.append(sizes)
        fixes = e._trace.failure.fixes
        assert fixes, sizes
        fixed, wanted = (eval(code, variables | arrays) for code in (fixes[0].code, correct))
        assert fixed.shape == wanted.shape == fixes[0].shape, (sizes, fixes)
        np.testing.assert_allclose(fixed, wanted, rtol=1e-5, err_msg=f"{sizes} {fixes}")
    assert len(failed) > 1
