"""ml_dtypes is slow to import, so it is loaded only for code that needs one of its types."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def run(code):
    start = "import sys, numpy as np, ndviz as nv\n"
    subprocess.run([sys.executable, "-W", "error", "-c", start + code], check=True)


def test_a_picture_of_floats_does_not_load_it():
    run("nv.show(np.eye(3))._repr_html_()\nassert 'ml_dtypes' not in sys.modules")


@pytest.mark.parametrize(
    "code",
    [
        "nv.zeros(2, dtype='bfloat16')",
        "nv.nd.ones(2).astype('bfloat16')",
        "np.zeros(2, nv.TypeFlag.bfloat16)",
        "repr(nv.dtype_info('float8_e4m3fn'))",
        "repr(nv.cast_report(np.arange(9.0), 'bfloat16'))",
        "repr(nv.compare(np.arange(9.0), np.arange(9.0) + 0.01))",
        "nv.explore_dtype('float16')",
    ],
)
def test_its_types_can_be_named_in_a_new_process(code):
    run(code)
