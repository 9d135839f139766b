import pytest

import ndviz as nv


@pytest.fixture
def explore():
    """`nv.explore`, whose explorers are closed after the test."""
    made = []

    def tracked(*args, **keywords):
        made.append(nv.explore(*args, **keywords))
        return made[-1]

    yield tracked
    for explorer in made:
        explorer.close()
