import os

import ml_dtypes  # noqa: F401  Tests make arrays from names such as "bfloat16".
import pytest
from hypothesis import HealthCheck, settings
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


# The tests run in several processes, so a pool of threads in each would only slow them down.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARE_THE_LESSONS = ("test_course.py", "test_site.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of a file in one process, so that their fixtures are made only once."""
    for item in items:
        group = "lessons" if item.path.name in SHARE_THE_LESSONS else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def shell(tmp_path):
    config = Config({"HistoryManager": {"enabled": False}})
    yield InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    InteractiveShell.clear_instance()


@pytest.fixture
def nnx():
    """Flax NNX uses private names of JAX, so after a new JAX it may not import for a while."""
    return pytest.importorskip("flax.nnx", exc_type=ImportError)


@pytest.fixture(params=["cpu", "device"])
def anywhere(request, monkeypatch):
    """For `watch`, the CPU also stands in for a device, whose figures are read only at the end."""
    if request.param == "device":
        for module in ("torch_statistics", "torch_lineage", "torch_watcher"):
            monkeypatch.setattr(f"ndviz.watching.{module}.is_on_host", lambda _: False)
