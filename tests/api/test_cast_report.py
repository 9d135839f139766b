import numpy as np
import pytest

from ndviz.analysis.dtypes.formats import number_types
from ndviz.api.cast_report import cast_report
from tests.api.pictures import colours_in


def test_a_cast_maps_its_fates_only_if_they_differ():
    assert not colours_in(cast_report(np.full((30, 30), 0.1), "float16")._repr_html_())
    assert colours_in(cast_report(np.eye(30) * 0.1, "float16")._repr_html_())


@pytest.mark.parametrize("target", number_types(), ids=str)
def test_every_number_type_can_be_a_target(target):
    assert "magnitudes" in cast_report([-1.0, 1.0, 300.5], target)._repr_html_()


def test_ranges_end_where_the_type_does():
    assert "1 to 127" in cast_report(np.uint8([128]), "int8")._repr_html_()


def test_a_lone_overflow_is_drawn():
    x = np.zeros((1500, 1500), "f4")
    x[700, 900] = 1e9
    assert "#d55e00" in colours_in(cast_report(x, "float16")._repr_html_())[0]
