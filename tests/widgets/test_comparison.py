import numpy as np

from ndviz.api.compare import compare


def test_a_comparisons_explorers_share_a_cursor_and_a_scale():
    x = np.arange(30.0).reshape(5, 6)
    views = compare(2 * x, x).explore()
    actual, expected, difference = views.children
    assert actual.index == difference.index == (4, 5)
    difference.index, actual.vmax = (1, 2), 99.0
    assert (actual.index, expected.vmax, difference.vmax) == ((1, 2), 99, 29)
    views.close()


def test_the_box_of_explorers_is_displayed_with_the_metadata_that_colab_needs(monkeypatch):
    kind, shown = "application/vnd.jupyter.widget-view+json", []
    metadata = {kind: {"colab": {"custom_widget_manager": {"url": "manager.js"}}}}
    monkeypatch.setattr("anywidget._util.get_repr_metadata", lambda: metadata)
    monkeypatch.setattr("ndviz.widgets.base.display", lambda *a, **k: shown.append((*a, k)))
    views = compare(np.ones(3), np.zeros(3)).explore()
    views._ipython_display_()
    [(data, keywords)] = shown
    assert data[kind]["model_id"] == views.model_id and keywords["metadata"] == metadata
    views.close()
