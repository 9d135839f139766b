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
