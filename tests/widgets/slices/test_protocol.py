"""Whatever the gestures and the timing, a reply never leaves the page with a stale picture."""

import time

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import ndviz as nv
from tests.widgets.slices.page import Page
from tests.widgets.slices.test_widget import Watched
from tests.zoo import noise

X = noise(12, 3, 20, 30)
GESTURES = st.one_of(
    st.tuples(st.just("role"), st.integers(0, 1), st.sampled_from(["slider", "max", "facets"])),
    st.builds(lambda z, t: ("set", {"index": [z, t, 0, 0]}), st.integers(0, 11), st.integers(0, 2)),
    st.builds(lambda cmap: ("set", {"cmap": cmap}), st.sampled_from(["gray", None])),
    st.sampled_from([("swap",), ("zoom", 2, [0, 0, 9, 9]), ("zoom", 0.5, [0, 0, 9, 9])]),
)


def slow(x, pause=0.0002):
    """A chunk for each slice, so that a projection is read behind."""
    source = Watched(x, lambda _: time.sleep(pause), lazy=True)
    source.chunks = (1, 1, *x.shape[2:])
    return source


@settings(max_examples=40)
@given(st.lists(st.tuples(GESTURES, st.sampled_from([0, 0.002])), min_size=1, max_size=6))
def test_a_reply_has_the_current_frame_or_says_that_one_is_coming(steps):
    w, oracle = nv.explore(slow(X), per_slice=True), nv.explore(X, per_slice=True)
    page, expected = Page(w), Page(oracle)
    for gesture, pause in steps:
        reply, right = page.act(gesture), expected.act(gesture)["frame"]
        time.sleep(pause)
        if reply["frame"] is None:
            assert {"name": "picture", "status": "running"}.items() <= reply["jobs"][-1].items()
        else:
            assert reply["frame"]["indices"] == right["indices"]
    assert page.settled()["frame"]["indices"] == right["indices"]
    w.close()
    oracle.close()


def test_a_read_that_ends_while_a_reply_is_made_is_still_asked_for(explore, monkeypatch):
    w = explore(slow(X, 0.002))
    page, viewer = Page(w), w._model
    monkeypatch.setattr(viewer, "readout", lambda *_: viewer.jobs.by_name["picture"].wait() or "")
    reply = page.act(["role", 0, "max"])
    assert reply["frame"] is None and reply["jobs"][-1]["status"] == "running"
    monkeypatch.undo()
    np.testing.assert_array_equal(page.indices, Page(explore(X, collapse={0: "max"})).indices)
