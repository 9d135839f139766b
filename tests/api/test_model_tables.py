"""Tables of real models: what they take, what they fold, and what they keep in sight."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from flax import nnx
from torch import nn

import ndviz as nv
from tests.pages import parsed, text_of


@pytest.mark.parametrize(
    ("factor", "note"), [(1e4, "times as large as similar arrays"), (0, "all zero")]
)
@pytest.mark.parametrize("pattern", ["layers.{}.weight", "w{}"])
def test_repeated_layers_fold_and_the_one_that_stands_out_stays(factor, note, pattern):
    rng = np.random.default_rng(0)
    weights = {pattern.format(n): rng.standard_normal((8, 8)) for n in range(288)}
    weights[pattern.format(279)] *= factor
    picture = nv.show(weights)
    like, odd = (row.get_text(" ") for row in parsed(picture).select("tbody tr"))
    rest = np.delete(list(weights.values()), 279, 0)
    assert f"{pattern.format('*')} ×287" in like and f"{rest.max():.3g}" in like
    assert pattern.format(279) in odd and note in odd and note in repr(picture)
    assert len(picture.summaries) == len(str(picture).splitlines()) - 2 == 288


def test_a_module_has_its_buffers_and_gradients_and_tied_weights_count_once():
    model = nn.Sequential(nn.Linear(4, 4, False), nn.BatchNorm1d(4), nn.Linear(4, 4, False))
    model[2].weight = model[0].weight
    assert all("6 arrays  33 values" in str(nv.show(x)) for x in (model, model.state_dict()))
    model(torch.randn(3, 4)).sum().backward()
    model[1].bias.grad[2] = torch.nan
    picture = nv.show(model)
    assert {"1.running_mean", "0.weight.grad"} <= picture.summaries.keys()
    assert "tied to 0.weight" in text_of(picture)
    for table in (picture, nv.show(model.named_parameters())):
        assert "1.bias.grad ■ 1 NaN at [2]" in text_of(table)
    assert "Its .grad has 1 NaN at [2]" in text_of(nv.show(model[1].bias))


@dataclass
class State:
    step: int
    keys: list


@pytest.mark.parametrize(
    ("x", "names"),
    [
        (State(3, [np.ones(2)]), ["step", "keys[0]"]),
        (torch.ones(5).topk(2), ["values", "indices"]),
        (nnx.Linear(2, 3, rngs=nnx.Rngs(0)), ["bias", "kernel"]),
        ({"head": nn.Linear(2, 2)}, ["head.weight", "head.bias"]),
    ],
)
def test_members_have_their_own_names(x, names):
    assert list(nv.show(x).summaries) == names


def test_layers_are_stacked_if_their_axes_are_named_and_a_softmax_is_pointed_out():
    attentions = tuple(torch.randn(2, 9, 9).softmax(-1) for _ in range(3))
    picture = nv.show(attentions, names=["layer", "head", "query", "key"])
    assert picture.summary.shape == (3, 2, 9, 9)
    assert [note for note in picture.notes if "sum to" in note] == [
        "The values sum to 1 along the key axis."
    ]


def test_a_labelled_vector_names_its_peaks():
    x = np.zeros(5000)
    x[[4321, 7]] = 0.75, 0.25
    picture = nv.show(x, labels={0: [f"word {n}" for n in range(5000)]})
    assert "The highest are “word 4321” (0.75) and “word 7” (0.25)." in picture.notes


@pytest.mark.filterwarnings("ignore:.*(deprecated|quantiz)")
def test_a_dynamically_quantised_model_shows_its_weights():
    model = torch.nn.ModuleDict({"head": torch.nn.Linear(4, 2), "rnn": torch.nn.LSTM(3, 4)})
    summaries = nv.show(torch.ao.quantization.quantize_dynamic(model)).summaries
    assert {"head.weight", "head.bias", "rnn.weight_ih_l0", "rnn.bias_hh_l0"} <= summaries.keys()
    assert summaries["head.weight"].max == pytest.approx(
        model["head"].weight.max().item(), abs=0.01
    )


def test_similar_arrays_of_huge_values_fold_into_their_true_std():
    noise = np.random.default_rng(0).standard_normal((45, 100))
    picture = nv.show({f"layer{n}": row * 1e200 for n, row in enumerate(noise)})
    *_, folded_row = repr(picture).splitlines()
    assert "×45" in folded_row
    assert float(folded_row.split()[-1]) == pytest.approx(noise.std() * 1e200, rel=0.01)


def test_a_folded_row_of_complex_arrays_says_that_it_measures_magnitudes():
    picture = nv.show({f"layer{n}": np.full(4, 3 + 4j) for n in range(45)})
    *_, folded_row = repr(picture).splitlines()
    assert "×45" in folded_row
    assert folded_row.endswith("The statistics are those of the magnitude.")
