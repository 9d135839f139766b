"""A position that a mask removed is no source. The oracle is to change it, and see no change."""

import numpy as np
import pytest

import ndviz as nv
from tests.api.test_explain import Page
from tests.diagnosis.planted import function_of
from tests.tracing.test_maps import table_sources

TOKENS = 4
X = np.random.default_rng(0).uniform(-1, 1, (TOKENS, 3)).astype(np.float32)
FUTURE = np.triu(np.ones((TOKENS, TOKENS), bool), 1)
CAUSAL = [list(range(token + 1)) for token in range(TOKENS)]
EVERY = [list(range(TOKENS))] * TOKENS
FILLS = [-np.inf, float(np.finfo(np.float32).min), -1e9, -1e4]


def tokens_behind(explanation):
    """For each token of the result, the tokens of the first input that it is computed from."""
    assert (explanation.error, explanation.complete) == (None, True)
    sources = [sorted({*explanation.sources(t)[0][:, 0].tolist()}) for t in range(TOKENS)]
    targets = [{*explanation.targets(t)[:, 0].tolist()} for t in range(TOKENS)]
    assert sources == [[s for s in range(TOKENS) if t in targets[s]] for t in range(TOKENS)]
    return sources


def tokens_that_matter(function, convert):
    plain = np.asarray(function(convert(X)))
    changed = []
    for token in range(TOKENS):
        other = X.copy()
        other[token] += 0.5
        changed.append((np.abs(np.asarray(function(convert(other))) - plain) > 1e-6).any(1))
    return [np.flatnonzero(row).tolist() for row in np.transpose(changed)]


def check(function, convert, expected=CAUSAL):
    e = nv.explain(function, convert(X))
    assert tokens_behind(e) == tokens_that_matter(function, convert) == expected
    record = e._trace
    drawn = table_sources(record, record.arrays[record.outputs[0]], 0)
    assert sorted({flat // X.shape[1] for _, flat in drawn}) == expected[0]
    assert "out" in Page(e).text


def softmax(xp, scores):
    weights = xp.exp(scores - xp.amax(scores, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def library(name):
    xp = __import__(name, fromlist=["asarray"])
    variables = {"xp": xp, "softmax": softmax, "future": xp.asarray(FUTURE)}
    return variables, lambda values: xp.asarray(values.copy())


ANY_LIBRARY = [
    "softmax(xp, xp.where(future, fill, x @ x.T)) @ x",
    "softmax(xp, (x @ x.T + bias) / 2) @ x",
    "softmax(xp, x @ x.T - -bias) @ x",
    "(softmax(xp, x @ x.T + bias)[:, :, None] * x).sum(1)",
    "xp.einsum('ts,sd->td', softmax(xp, bias + xp.einsum('td,sd->ts', x, x)), x)",
]
IN_TORCH = [
    "(x @ x.T).masked_fill(future, fill).softmax(-1) @ x",
    "(x @ x.T).masked_fill_(future, fill).double().log_softmax(-1).exp().float() @ x",
    "xp.baddbmm(bias, x[None], x.T[None]).softmax(-1)[0] @ x",
    "F.scaled_dot_product_attention(x, x, x, attn_mask=bias)",
    "F.scaled_dot_product_attention(*[x[None, None]] * 3, attn_mask=bias)[0, 0]",
    "F.scaled_dot_product_attention(x, x, x, attn_mask=~future)",
    "F.scaled_dot_product_attention(x, x, x, is_causal=True)",
    "attention(x, x, x, attn_mask=bias)[0]",
    "attention(x, x, x, attn_mask=future)[0]",
]
IN_JAX = [
    "nn.softmax(xp.where(future, fill, x @ x.T)) @ x",
    "nn.softmax(x @ x.T + bias) @ x",
    "nn.softmax(x @ x.T, where=~future) @ x",
    "nn.dot_product_attention(*[x[:, None]] * 3, is_causal=True)[:, 0]",
]


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize(
    ("name", "code"),
    [(name, code) for name in ("numpy", "torch", "jax.numpy") for code in ANY_LIBRARY]
    + [("torch", code) for code in IN_TORCH]
    + [pytest.param("jax.numpy", code, marks=pytest.mark.slow) for code in IN_JAX],
)
def test_a_token_is_computed_from_those_that_its_mask_lets_it_see(name, code, fill):
    variables, convert = library(name)
    variables |= {"fill": fill, "bias": convert(np.where(FUTURE, fill, 0).astype(np.float32))}
    if name == "torch":
        nn = variables["xp"].nn
        attention = nn.MultiheadAttention(3, 1).requires_grad_(False)
        variables |= {"F": nn.functional, "attention": attention}
    elif name == "jax.numpy":
        variables["nn"] = __import__("jax").nn
    check(function_of(code, ["x"], variables), convert)


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("xp.tril(x @ x.T) @ x", CAUSAL),
        ("((x @ x.T) * ~future) @ x", CAUSAL),
        ("(xp.exp(x @ x.T) * (1.0 - 1.0 * future)) @ x", CAUSAL),
        ("(xp.tril(xp.ones((4, 4))) / 4) @ x", CAUSAL),
        # The mask comes too late, faces the wrong way, or is off by one.
        ("xp.where(future, 0, softmax(xp, x @ x.T)) @ x", EVERY),
        ("softmax(xp, xp.where(future, -xp.inf, x @ x.T).T).T @ x", EVERY),
        ("softmax(xp, xp.where(xp.triu(future, 2), -xp.inf, x @ x.T)) @ x", CAUSAL[1:] + EVERY[:1]),
        ("softmax(xp, xp.where(future, 0, x @ x.T)) @ x", EVERY),
    ],
)
def test_a_leak_is_told_from_none(name, code, expected):
    variables, convert = library(name)
    check(function_of(code, ["x"], variables), convert, expected)


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_a_mask_that_is_written_in_place_is_followed(name):
    variables, convert = library(name)
    xp, future = variables["xp"], variables["future"]

    def assigned(x):
        scores = x @ x.T
        scores[future] = -xp.inf
        return softmax(xp, scores) @ x

    def added(x):
        scores = x @ x.T
        scores += xp.where(future, -1e9, 0.0)
        weights = xp.exp(scores)
        weights /= weights.sum(1)[:, None]
        return weights @ x

    def by_rows(x):
        scores = x @ x.T
        for token in range(TOKENS):
            scores[token, token + 1 :] = -xp.inf
        return softmax(xp, scores) @ x

    for function in (assigned, added, by_rows):
        check(function, convert)


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
def test_a_mask_may_be_an_input(name):
    variables, convert = library(name)
    function = function_of("softmax(xp, x @ x.T + (1 - keep) * -1e9) @ x", ["x", "keep"], variables)
    e = nv.explain(function, convert(X), convert(np.float32([1, 1, 1, 0])))
    assert tokens_behind(e) == [[0, 1, 2]] * 3 + [[0, 1, 2, 3]]


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
def test_a_weight_that_the_data_made_0_hides_no_leak(name):
    variables, convert = library(name)
    x = convert(np.arange(12, dtype=np.float32).reshape(4, 3) * 100)
    for code in ("softmax(xp, x @ x.T) @ x", "softmax(xp, x @ x.T - 2 * x @ x.T) @ x"):
        assert tokens_behind(nv.explain(function_of(code, ["x"], variables), x)) == EVERY


def test_a_row_that_is_all_masked_by_a_finite_value_sees_every_value():
    mask = FUTURE.copy()
    mask[0] = True
    e = nv.explain(lambda x: softmax(np, np.where(mask, -1e9, x @ x.T)) @ x, X)
    assert tokens_behind(e) == EVERY[:1] + CAUSAL[1:]


def test_a_nan_gets_through_a_weight_of_0():
    values = X.copy()
    values[3, 0] = np.nan
    e = nv.explain(lambda v: softmax(np, np.where(FUTURE, -np.inf, X @ X.T)) @ v, values)
    assert np.isnan(e.result[0, 0])
    assert [3, 0] in e.sources((0, 0))[0].tolist()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_causal_layer_that_is_too_large_to_draw_is_causal(dtype):
    import torch

    dtype = getattr(torch, dtype)
    future = torch.ones(40, 40).triu(1).bool()

    def attention(x):
        heads = x.view(2, 40, 4, 8).transpose(1, 2)
        scores = heads @ heads.mT + future * torch.finfo(dtype).min
        weights = torch.nn.functional.dropout(scores.float().softmax(-1).to(dtype), 0.1)
        return (weights @ heads).transpose(1, 2).reshape(2, 40, 32)

    e = nv.explain(attention, torch.ones(2, 40, 32, dtype=dtype))
    assert {*e.sources((1, 9))[0][:, 1].tolist()} == set(range(10))


@pytest.mark.parametrize("name", ["numpy", "torch", "jax.numpy"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize(
    ("code", "mask", "rows"),
    [
        ("(x * m).sum(0)", [[1], [1], [1], [0]], {0, 1, 2}),
        ("(m[:, None] * x).sum(0) / m.sum()", [1, 1, 1, 0], {0, 1, 2}),
        ("(x * (1 - m[:, None])).sum(0)", [0, 0, 1, 1], {0, 1}),
        ("(x * m[:, None]).sum(0)", [1, 2, 1, 0], {0, 1, 2, 3}),
        ("(x * m[:4, None]).sum(0)", [1, 1, 1, 0, 7], {0, 1, 2, 3}),
    ],
)
def test_an_argument_of_only_zeros_and_ones_is_a_mask(name, dtype, code, mask, rows):
    variables, convert = library(name)
    function = function_of(code, ["x", "m"], variables)
    e = nv.explain(function, convert(X), convert(np.array(mask, dtype)))
    assert set(e.sources(0)[0][:, 0].tolist()) == rows


def test_an_equation_says_what_its_ellipsis_stands_for():
    page = nv.explain(lambda x, m: x * m, X[0], np.array([1, 1, 0]))._repr_html_()
    assert page.count("… stands for a value that has no effect") == 1
