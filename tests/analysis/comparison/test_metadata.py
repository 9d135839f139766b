import numpy as np
import pytest

import ndviz as nv
from tests.pages import text_of

pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

VALUES = np.array([[1.0, 2], [3, 4]])


def grid(latitudes=(10, 20), names=("lat", "lon"), **attrs):
    return xr.DataArray(VALUES, {names[0]: list(latitudes)}, names, attrs=attrs)


CONFLICTS = {
    "units": (grid(units="m"), grid(units="km"), "m against km"),
    "prefixes": (grid(units="mm"), grid(units="Mm"), "mm against Mm"),
    "powers": (grid(units="m/s"), grid(units="m s-2"), "m/s against m s-2"),
    "milliseconds": (grid(units="ms"), grid(units="m s"), "ms against m s"),
    "coordinates": (grid([20, 10]), grid(), "lat run opposite ways"),
    "axis names": (grid(names=("lat", "time")), grid(), "(lat, time) against (lat, lon)"),
    "columns": (
        pd.DataFrame(VALUES, columns=["b", "a"]),
        pd.DataFrame(VALUES, columns=["a", "b"]),
        "the columns run opposite ways",
    ),
    "default index": (pd.DataFrame(VALUES, [1, 0]), pd.DataFrame(VALUES), "the rows run opposite"),
}


@pytest.mark.parametrize("name", CONFLICTS)
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"t": x}], ids=["one", "many"])
def test_equal_values_whose_metadata_disagree_are_a_mismatch(name, wrap):
    actual, expected, words = CONFLICTS[name]
    found = nv.compare(wrap(actual), wrap(expected))
    assert not found and found.mismatches == 0
    assert words in repr(found) and words in text_of(found) and "✓" not in text_of(found)
    with pytest.raises(AssertionError, match="check_metadata=False would pass"):
        nv.assert_close(wrap(actual), wrap(expected), atol=1)
    nv.assert_close(wrap(actual), wrap(expected), check_metadata=False)
    assert nv.compare(wrap(actual), wrap(expected), check_metadata=False)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (grid(units="m"), grid()),
        (grid(units="m"), VALUES),
        (grid(units="metres"), grid(units="m")),
        (grid(units="m s-1"), grid(units="m / s")),
        (grid(units="kg·m²"), grid(units="m**2 kg")),
        (grid(units="degC"), grid(units="°C")),
        (xr.DataArray(VALUES), grid()),
        (pd.DataFrame(VALUES, columns=["a", "b"]), pd.DataFrame(VALUES)),
    ],
)
def test_what_one_side_lacks_or_spells_otherwise_is_no_mismatch(actual, expected):
    assert repr(nv.compare(actual, expected)).splitlines()[0].endswith(" equal")


def test_a_quantity_without_a_dimension_is_not_one_in_metres():
    pint = pytest.importorskip("pint")
    assert not nv.compare(pint.Quantity(VALUES, ""), pint.Quantity(VALUES, "m"))
    assert nv.compare(pint.Quantity(VALUES, ""), grid(units="1"))


def test_other_units_are_not_called_rounding():
    nudged = grid(units="m") * (1 + np.array([[2, -3], [-2, 3]]) * 1e-13)
    found = nv.compare({"t": nudged.assign_attrs(units="m")}, {"t": grid(units="km")})
    assert found.mismatches and "only" not in repr(found).lower()
