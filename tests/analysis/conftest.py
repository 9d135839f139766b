import pytest

from ndviz.sources import source


@pytest.fixture(scope="module")
def tiny_blocks():
    """Small arrays then span many blocks, so that merging is tested."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_VALUES", 7)
        yield
