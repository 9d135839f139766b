"""What IPython is given to display for a box that holds explorers."""

import ipywidgets
import numpy as np
import pytest
from IPython.display import display

import ndviz as nv
from tests.pages import cells_of

VIEW = "application/vnd.jupyter.widget-view+json"


@pytest.fixture
def outputs(shell, monkeypatch):
    """The cell's outputs, as a notebook would keep them."""
    kept = {}

    def publish(data, transient=None, **_):
        kept[(transient or {}).get("display_id", len(kept))] = data

    monkeypatch.setattr(shell.display_pub, "publish", publish)
    shell.display_formatter.active_types = shell.display_formatter.format_types
    return kept.values()


def pictured(outputs):
    return [list(cells_of(html).values()) for data in outputs if (html := data.get("text/html"))]


def test_each_explorer_in_a_box_leaves_its_picture_before_the_box(outputs):
    inner = ipywidgets.VBox([ipywidgets.Label("a"), nv.explore([[3, 4]])])
    box = ipywidgets.HBox([nv.explore([[1, 2]]), inner])
    display(box)
    assert pictured(outputs) == [["1", "2"], ["3", "4"]]
    assert [data.get(VIEW, {}).get("model_id") for data in outputs] == [None, None, box.model_id]


def test_a_box_without_explorers_is_displayed_as_before(outputs):
    display(box := ipywidgets.HBox([ipywidgets.Label("a")]))
    nv.explore([[1]])
    display(box)
    before, after = outputs
    assert before == after


def test_the_picture_follows_the_children_of_a_box(outputs):
    inner = ipywidgets.VBox([nv.explore([[1, 2]])])
    display(ipywidgets.HBox([inner]))
    inner.children = [nv.explore([[3, 4]])]
    assert pictured(outputs) == [["3", "4"]]
    inner.children = []
    assert pictured(outputs) == []


def test_a_comparison_leaves_one_picture(outputs):
    display(nv.compare(np.ones(3), np.zeros(3)).explore())
    still, _ = outputs
    assert "3 of 3 values differ" in still["text/html"]
