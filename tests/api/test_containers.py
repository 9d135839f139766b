"""Every public function accepts the same containers, and spells their paths alike."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pytest

import ndviz as nv

W = np.arange(6.0).reshape(2, 3)
B = np.arange(3.0)


class Pair(NamedTuple):
    w: object
    b: object


@dataclass
class Layer:
    w: object
    b: object
    unused: object = None


def linear():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(3, 2))


CONTAINERS = {
    "dict": (lambda: {"w": W, "b": B}, ["w", "b"]),
    "other mapping": (lambda: MappingProxyType({"w": W, "b": B}), ["w", "b"]),
    "list": (lambda: [W, B], ["[0]", "[1]"]),
    "named tuple": (lambda: Pair(W, B), ["w", "b"]),
    "named tuple of one shape": (lambda: Pair(B, B + 1), ["w", "b"]),
    "dataclass": (lambda: Layer(W, B), ["w", "b"]),
    "list of pairs": (lambda: [("w", W), ("b", B)], ["w", "b"]),
    "nested": (
        lambda: {"layers": [Layer(W, B), {"inner": Pair(B, (W, B))}]},
        [
            "layers[0].w",
            "layers[0].b",
            "layers[1].inner.w",
            "layers[1].inner.b[0]",
            "layers[1].inner.b[1]",
        ],
    ),
    "module": (linear, ["0.weight", "0.bias"]),
    "named_parameters": (lambda: linear().named_parameters(), ["0.weight", "0.bias"]),
}
PATHS = {
    "show": lambda make: nv.show(make()).summaries,
    "summarize": lambda make: nv.summarize(make()),
    "compare": lambda make: nv.compare(make(), make()).members,
    "cast_report": lambda make: nv.cast_report(make(), "float16").members,
}


@pytest.mark.parametrize("function", PATHS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_each_function_lists_the_same_paths(container, function):
    make, paths = CONTAINERS[container]
    assert sorted(PATHS[function](make)) == sorted(paths)


@pytest.mark.parametrize("container", CONTAINERS)
def test_assert_close_looks_inside_each_container(container):
    make, paths = CONTAINERS[container]
    nv.assert_close(make(), make())
    with pytest.raises(AssertionError) as raised:
        nv.assert_close(make(), {"other": B})
    assert paths[-1] in str(raised.value)


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda bad: {"layers": [B, bad]}, "tree.layers[1]"),
        (lambda bad: [B, Layer(W, bad)], "tree[1].b"),
        (lambda bad: Pair(W, bad), "tree.b"),
        (lambda bad: MappingProxyType({"b": bad}), "tree.b"),
    ],
)
def test_watch_spells_a_path_as_show_does(wrap, path):
    tree = wrap(np.array([1.0, np.nan]))
    assert path in nv.show({"tree": tree}).summaries
    assert path in repr(nv.watch(lambda tree: tree, tree))


def test_a_named_tuple_is_compared_with_a_plain_one_by_position():
    result = np.linalg.svd(W)
    assert list(nv.compare(result, result).members) == ["U", "S", "Vh"]
    assert nv.compare({"svd": result}, {"svd": tuple(result)}).close
    assert nv.compare(Pair(W, B), {"b": B, "w": W}).close
    assert not nv.compare(Pair(B, B + 1), (B + 1, B)).close


def test_a_list_of_arrays_of_one_shape_is_summarized_as_one():
    assert nv.summarize([B, B + 1]).shape == (2, 3)
    assert nv.summarize([[B], [[1, 2, 3]]]).shape == (2, 1, 3)
