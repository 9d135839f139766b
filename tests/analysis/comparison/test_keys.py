import jax
import ml_dtypes
import numpy as np
import pytest

import ndviz as nv
from ndviz.analysis.comparison import renaming
from tests.pages import decoded, parsed, text_of

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.standard_normal((16, 64)), RANDOM.standard_normal((100, 64, 64)) / 8


def run(dtype, depth=6, change=lambda layer, x: x):
    x, outputs = X.astype(dtype), {}
    with np.errstate(all="ignore"):
        for layer, weight in enumerate(WEIGHTS[:depth].astype(dtype)):
            product = x.astype("f4") @ weight.astype("f4")
            x = outputs[f"layer{layer}"] = change(layer, product).astype(dtype)
    return outputs


def test_runs_part_at_the_first_infinity_and_not_at_the_first_rounding():
    def grown(layer, x):
        return x * 1e5 if layer == 3 else x

    c = nv.compare(run("f2", change=grown), run("f4", change=grown))
    assert (c.first_difference, c.diverges) == ("layer0", "layer3")
    assert "by more than rounding is 'layer3'" in repr(
        c
    ) and "layer3 ← first large error" in text_of(c)
    assert "noise" not in [hint.kind for hint in c.hints]


def test_rounding_that_adds_up_is_no_jump():
    reference = run("f4", 100)
    drifting = nv.compare(run(ml_dtypes.bfloat16, 100), reference)
    assert drifting.members["layer99"].rel_error > 1 / 64 and drifting.diverges is None
    wrong = run(ml_dtypes.bfloat16, 100, lambda layer, x: x * 1.5 if layer == 90 else x)
    assert nv.compare(wrong, reference).diverges == "layer90"


def test_an_error_that_an_activation_gathers_in_a_few_values_is_inherited():
    def stages(dtype):
        scores = (X.astype(dtype).astype("f4") @ WEIGHTS[0].astype(dtype).astype("f4")).astype(
            dtype
        )
        return {"scores": scores, "weights": np.exp(3 * scores.astype("f4") - 9).astype(dtype)}

    found = nv.compare(stages("f2"), stages("f4"))
    assert found.diverges is None
    wrong = stages("f2") | {"weights": stages("f2")["weights"] * 1.05}
    assert nv.compare(wrong, stages("f4")).diverges == "weights"


def test_drift_beyond_what_one_layer_explains_is_said_to_be_that():
    x = X.astype("f4")
    steps = {f"layer{n}": x + x[::-1] * np.float32(1e-6 * 2**n) for n in range(6)}
    found = nv.compare(steps, dict.fromkeys(steps, x))
    assert found.diverges is None and "No key has a sudden error" in repr(found)


def test_a_wide_output_inherits_the_rounding_of_narrow_layers():
    narrow, wide = run("f2"), run("f4")
    logits = {"logits": narrow["layer5"].astype("f4")}, {"logits": wide["layer5"]}
    assert nv.compare(narrow | logits[0], wide | logits[1]).diverges is None
    assert nv.compare(*logits).diverges == "logits"


def test_the_advice_for_rounding_passes_every_key():
    actual, expected = run("f2"), run("f4")
    (hint,) = nv.compare(actual, expected).hints
    bounds = eval(f"dict({hint.text.partition(': ')[2].removesuffix(' would pass')})")
    assert hint.kind == "noise" and nv.compare(actual, expected, **bounds)


def test_keys_go_in_the_order_of_the_reference():
    expected = {name: X.astype("f4") for name in ("embed", "mlp", "attention")}
    actual = jax.jit(lambda tree: tree)(expected | {"mlp": X + 1, "attention": X + 2})
    c = nv.compare(actual, expected)
    assert c.diverges == "mlp" and "by more than rounding is 'mlp'" in repr(c)
    assert [*c.members] == [*actual] and c.first_difference == "attention"
    assert c.hints == c.members["attention"].hints


def test_keys_that_differ_only_in_name_are_paired():
    ours = {"a": {"kernel": WEIGHTS[0].T}, "b": {"kernel": WEIGHTS[1].T}, "table": X, "new": X + 1}
    theirs = {"1.weight": WEIGHTS[1], "0.weight": WEIGHTS[0], "embedding": X, "old": X[::-1] * 3}
    c = nv.compare(ours | {"scale": np.ones(9)}, theirs | {"gain": np.ones(9)})
    claims = [hint.text.partition(": ")[2] for hint in c.hints]
    assert claims == ["a.kernel is 0.weight.T", "b.kernel is 1.weight.T", "table is embedding"]
    assert not c and claims[0] in repr(c) and claims[0] in text_of(c)


@pytest.mark.parametrize("forgotten", ["q", "out", None])
def test_the_one_square_weight_that_was_not_transposed_is_marked(forgotten):
    weights = dict(zip(["q", "k", "v", "out"], WEIGHTS, strict=False))
    ours = {name: {"kernel": w if name == forgotten else w.T} for name, w in weights.items()}
    theirs = {f"{name}.weight": w for name, w in weights.items()}
    found = nv.compare(ours | {"embedding": X}, theirs | {"table.weight": X})
    marked = [line.split()[1] for line in repr(found).splitlines() if line[0] in ">!"]
    assert marked == ([f"{forgotten}.kernel"] if forgotten else [])
    assert (f"{forgotten}.kernel ← not like the others" in text_of(found)) == bool(forgotten)


def test_each_unrelated_key_is_held_against_a_bounded_number_of_others(monkeypatch):
    calls, are_alike = [], renaming._are_alike
    monkeypatch.setattr(renaming, "_are_alike", lambda *pair: calls.append(1) or are_alike(*pair))
    arrays = np.random.default_rng(1).standard_normal((2, 1000, 6))
    ours = {f"a{n}": x for n, x in enumerate(arrays[0])}
    theirs = {f"b{n}": x for n, x in enumerate(arrays[1])}
    (hint,) = nv.compare(ours, theirs | {"needle": arrays[0, 700]}).hints
    assert hint.text.endswith("a700 is needle") and len(calls) <= 128 * len(ours)


@pytest.mark.parametrize("count", [4, 900])
def test_the_plot_marks_the_key_where_they_part(count):
    x = np.linspace(1, 2, 8, dtype="f4")
    expected = {f"<u>{n}</u>": x for n in range(count)}
    actual = {key: x * (1.000001 if n < count // 2 else 1.5) for n, key in enumerate(expected)}
    html = nv.compare(actual, expected)._repr_html_()
    plot = np.asarray(decoded(parsed(html).select_one("img[alt^=relative]")["src"]))
    marked = np.flatnonzero((plot[-1, :, :3] == (0xC2, 0x25, 0x25)).all(-1))
    assert marked[0] / plot.shape[1] == pytest.approx(0.5, abs=0.03)
    assert "<u>" not in html and len(html.encode()) <= 150_000
