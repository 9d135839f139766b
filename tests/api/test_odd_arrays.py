"""Every array of the zoo, through `compare`, `cast_report` and `dtype_info`."""

import numpy as np
import pytest

from ndviz.analysis.dtypes.formats import number_types
from ndviz.api.cast_report import cast_report
from ndviz.api.compare import compare
from ndviz.api.dtype_info import dtype_info
from tests.zoo import CASES


@pytest.mark.parametrize("name", CASES)
def test_every_odd_array_works_or_is_clearly_refused(name):
    x = CASES[name]()
    x = x[:40] if name == "sliding_window" else x[: 10**6] if name == "long_1d" else x
    results = [dtype_info(x.dtype)]
    if name == "broadcast_1e12" or x.dtype == object:
        with pytest.raises((TypeError, ValueError), match=r"broadcast|Python objects"):
            compare(x, x)
    else:
        assert compare(x, x)
        results.append(compare(np.flip(x), x))
    if name != "broadcast_1e12" and np.dtype(x.dtype.type) in number_types():
        r = cast_report(x, "float8_e4m3fn")
        assert r.exact + r.rounded + r.overflowed + r.underflowed + r.invalid == np.ma.count(x)
        results.append(r)
    else:
        with pytest.raises((TypeError, ValueError), match=r"broadcast|number types"):
            cast_report(x, "float16")
    for result in results:
        html = result._repr_html_()
        assert repr(result) and len(html.encode()) <= 400_000 and "<b>zoo" not in html
        assert "have changed" not in html
