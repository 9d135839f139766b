"""Results pickle only public data, and those of earlier formats still open."""

import gzip
import io
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest

import ndviz as nv

X = np.arange(12.0).reshape(3, 4)
IMAGE = np.random.default_rng(0).normal(size=(40, 50))


def entropy(p):
    return (p * np.log(p)).sum()


RESULTS = {
    "picture": lambda: nv.show(IMAGE, overlay=IMAGE > 1),
    "table": lambda: nv.show({"a": X, "b": IMAGE}),
    "summary": lambda: nv.summarize(X),
    "dtype": lambda: nv.dtype_info("float32"),
    "cast": lambda: nv.cast_report({"a": X * 1e5, "b": IMAGE}, "float16"),
    "comparison": lambda: nv.compare(X[::-1], X),
    "keys": lambda: nv.compare({"a": X, "b": X + 1, "c": X}, {"a": X, "b": X, "d": X.T}),
    "explanation": lambda: nv.explain(lambda a, b: (a.T[1:] @ b).sum(0), X, X),
    "remark": lambda: nv.explain(lambda a, b: a - b, np.uint8([3]), np.uint8([5])),
    "failure": lambda: nv.explain(lambda a: a + a.T, X),
    "run": lambda: nv.watch(entropy, np.array([0.5, 0, 0.5])),
    "healthy run": lambda: nv.watch(np.exp, X),
}


def reloaded(result):
    return pickle.loads(pickle.dumps(result))


def our_modules_in(stored):
    modules = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Noting(io.BytesIO(stored)).load()
    return {module for module in modules if module.startswith("ndviz")}


def public_names(result):
    return {name for name in dir(result) if not name.startswith("_")}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_comes_back_whole_and_names_no_private_module(name):
    result = RESULTS[name]()
    assert our_modules_in(pickle.dumps(result)) == {"ndviz.api.pickling"}
    back = reloaded(reloaded(result))
    assert isinstance(back, type(result))
    assert back._repr_html_() == result._repr_html_()
    assert str(back) == str(result)
    assert bool(back) == bool(result)
    assert public_names(result) <= public_names(back)
    for attribute in public_names(result) - {"outputs", "gradients"}:
        if not callable(getattr(result, attribute)):
            assert repr(getattr(back, attribute)) == repr(getattr(result, attribute))


def test_an_unpickled_picture_gives_its_image():
    picture = RESULTS["picture"]()
    assert np.array_equal(reloaded(picture).to_image(), picture.to_image())
    with pytest.raises(ValueError, match="table of arrays"):
        reloaded(RESULTS["table"]()).to_image()


@pytest.mark.parametrize("index", [0, -1, slice(1, 3), ...])
def test_an_unpickled_explanation_knows_its_sources_and_targets(index):
    live = RESULTS["explanation"]()
    back = reloaded(live)
    for ours, theirs in zip(back.sources(index), live.sources(index), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    for which in (0, "b"):
        assert back.targets((index, 2), which).tolist() == live.targets((index, 2), which).tolist()


@pytest.mark.parametrize(
    ("function", "x", "words"),
    [
        (np.linalg.inv, np.eye(2), "np.linalg.inv"),
        (np.exp, np.zeros((500, 500)), "too large"),
        (lambda a: a + a.T, X, "raised"),
    ],
)
def test_an_unpickled_explanation_does_not_guess(function, x, words):
    back = reloaded(nv.explain(function, x))
    for ask in (back.sources, back.targets):
        with pytest.raises(nv.UntracedError, match=words):
            ask((0, 0))


@pytest.mark.parametrize("name", ["comparison", "keys", "run"])
def test_an_unpickled_result_can_be_explored(name):
    live = RESULTS[name]().explore()
    back = reloaded(RESULTS[name]()).explore()
    assert type(back) is type(live)
    assert len(back.children) == len(live.children)
    live.close()
    back.close()


def test_the_culprit_of_an_unpickled_run_is_one_of_its_steps():
    run = reloaded(RESULTS["run"]())
    assert run.culprit is run.steps[0]
    assert run.culprit.inputs[0].tolist() == [0.5, 0, 0.5]


def test_a_pickle_of_a_later_format_is_refused():
    restore, (version, *rest) = nv.summarize(X).__reduce__()
    with pytest.raises(ValueError, match="later version"):
        restore(version + 1, *rest)


# Each entry is a pickle of format 2, with the facts that its own release read from it.
FORMAT_2 = pickle.loads(
    gzip.decompress(Path(__file__).with_name("all_kinds.pickle.gz").read_bytes())
)
FACTS = {
    "image": lambda picture: zlib.crc32(picture.to_image().tobytes()),
    "hints": lambda comparison: [hint.kind for hint in comparison.hints],
    "sources": lambda explanation: [found.tolist() for found in explanation.sources(0)],
    "steps": lambda result: [(step.name, step.shape) for step in result.steps],
}


@pytest.mark.parametrize("name", FORMAT_2)
def test_a_result_of_format_2_opens_whole(name):
    stored, facts = FORMAT_2[name]
    old = pickle.loads(stored)
    for result in (old, reloaded(old)):
        assert repr(result)
        if hasattr(result, "_repr_html_"):
            assert 'class="ndviz' in result._repr_html_()
        for fact, expected in facts.items():
            actual = FACTS[fact](result) if fact in FACTS else getattr(result, fact)
            assert actual == expected or actual == pytest.approx(expected), fact
