"""NumPy arrays and their subclasses."""

import numpy as np

from ndviz.sources.source import Block, HostArray, Source, host_block
from ndviz.sources.windows import Index, Window


def memory_order(values: HostArray) -> Index:
    """The axes from slowest to fastest in memory. A broadcast axis counts as slowest."""
    if values.flags.c_contiguous:
        return tuple(range(values.ndim))
    return tuple(sorted(range(values.ndim), key=lambda a: -(abs(values.strides[a]) or np.inf)))


class NumpySource(Source):
    def __init__(self, array: HostArray, names: tuple[str | None, ...] | None = None) -> None:
        self._original = array
        # A subclass may index in its own way: every slice of np.matrix has two axes.
        self._values = np.asarray(array)
        self._mask = np.ma.getmask(array)
        self.shape, self.dtype, self.names = array.shape, self._values.dtype, names

    def block(self, window: Window) -> Block:
        # The ellipsis keeps an array of no axes an array.
        values = self._values[window or ...]
        if self._mask is not np.ma.nomask:
            values = np.ma.MaskedArray(values, np.asarray(self._mask)[window or ...])
        return host_block(values, window)

    def axis_order(self) -> Index:
        return memory_order(self._values)

    def tags(self) -> list[str]:
        array = self._original
        if self.library:  # NumPy's flags would describe our view of its array.
            return [*self.remarks, *["broadcast"] * bool(self._repeated_axes())]
        tags = ["owner" if array.flags.owndata else "view"]
        if type(array) is not np.ndarray:
            tags.insert(0, type(array).__name__)
        if self._repeated_axes():
            tags.append("broadcast")
        return tags if array.flags.writeable else [*tags, "read-only"]

    def layout(self) -> dict[str, str]:
        array, flags = self._original, self._original.flags
        orders = {"row-major (C)": flags.c_contiguous, "column-major (F)": flags.f_contiguous}
        facts = {
            "strides": f"{array.strides} bytes, at {array.itemsize} per value",
            "order": " and ".join(name for name in orders if orders[name]) or "not contiguous",
            "buffer": self._owner(),
        }
        if self.library:
            del facts["buffer"]
        if repeated := self._repeated_axes():
            facts["broadcast"] = f"axes {repeated} repeat the same memory"
        if not self.dtype.isnative:
            facts["byte order"] = "swapped: not this machine's own"
        if not flags.aligned:
            facts["alignment"] = "values are not aligned"
        return facts

    def _repeated_axes(self) -> list[int]:
        steps = enumerate(self._values.strides)
        return [axis for axis, step in steps if not step and self.shape[axis] > 1 and self.size]

    def _owner(self) -> str:
        owner = self._original
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        if owner.base is not None:
            return f"held by another object ({type(owner.base).__name__})"
        if owner is self._original:
            return "its own"
        return f"shared with an array of {owner.dtype}, shape {owner.shape}"
