import pytest

from ndviz.sources.files import limits


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(limits, "READ_AT_ONCE", 10)


@pytest.fixture(params=["small", "large"])
def any_size(request):
    """Runs a test on a file that is read at once, and again on one that is mapped or lazy."""
    if request.param == "large":
        request.getfixturevalue("all_large")
