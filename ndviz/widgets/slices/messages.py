"""The form in which frames travel."""

from typing import Any

from ndviz.widgets.slices.controls import paging_of
from ndviz.widgets.slices.state import ViewState


def frame_key(state: ViewState) -> str:
    """Names a frame among those that differ only in the index. `keyOf` in link.js agrees."""
    pairs = zip(state.index, paging_of(state), strict=True)
    return ",".join(str(at // page if page else 0) for at, page in pairs)


def with_buffers(content: Any) -> tuple[Any, list[bytes]]:
    """Content in which each `bytes` has become `{"buffer": n}`, and those bytes."""
    buffers: list[bytes] = []

    def stripped(value: Any) -> Any:
        if isinstance(value, bytes):
            buffers.append(value)
            return {"buffer": len(buffers) - 1}
        if isinstance(value, dict):
            return {str(key): stripped(item) for key, item in value.items()}
        return value

    return stripped(content), buffers
