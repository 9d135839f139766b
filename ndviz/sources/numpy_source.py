"""NumPy arrays and their subclasses."""

from collections.abc import Callable
from functools import cached_property
from mmap import mmap
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ndviz.sources.reading_speeds import UNCOMPRESSED
from ndviz.sources.source import (
    EXACT_LIMIT,
    Block,
    HostArray,
    Partial,
    Source,
    host_block,
    moved_kernel,
)
from ndviz.sources.windows import Index, Window

_MAPS = Path("/proc/self/maps")
_SHARED_MEMORY = (b"/dev/shm/", b"/dev/zero", b"/memfd:", b"/SYSV", b"/anon_hugepage")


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
        self.gives_views = self._mask is np.ma.nomask

    @cached_property
    def is_broadcast(self) -> bool:  # type: ignore[override]
        return bool(self._repeated_axes())

    @cached_property
    def in_memory(self) -> bool:  # type: ignore[override]
        first, end = byte_bounds(self._values)
        overlaps = end - first < self.nbytes  # As in a broadcast, or in sliding windows.
        return not (overlaps or self.is_broadcast or _is_mapped(self._values))

    @cached_property
    def quick_size(self) -> int:  # type: ignore[override]
        """This matters for a map of a file. One with gaps or repeats is slower to scan."""
        is_contiguous = self._values.flags.c_contiguous or self._values.flags.f_contiguous
        return UNCOMPRESSED.size_for(self.dtype) if is_contiguous else EXACT_LIMIT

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
            return [*self.remarks, "broadcast"] if self.is_broadcast else list(self.remarks)
        tags = ["owner" if array.flags.owndata else "view"]
        if type(array) is not np.ndarray:
            tags.insert(0, type(array).__name__)
        if self.is_broadcast:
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
        if 0 not in self._values.strides:
            return []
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


def _is_mapped(values: HostArray) -> bool:
    """Whether they lie in a file. Only the system knows of those that PyTorch or Arrow map."""
    owner = values if values.base is None else values.base
    if isinstance(owner, np.ndarray) and owner.flags.owndata:  # Asking takes milliseconds.
        return False
    try:
        regions = _MAPS.read_bytes().splitlines()
    except OSError:
        return _is_held_by_mmap(values)
    for region in regions:
        span, *_, path = region.split(maxsplit=5)
        if path.startswith(b"/") and not path.startswith(_SHARED_MEMORY):
            start, end = (int(address, 16) for address in span.split(b"-"))
            if start <= values.ctypes.data < end:
                return True
    return False


def _is_held_by_mmap(values: HostArray) -> bool:
    owner: object = values
    while owner is not None and not isinstance(owner, mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner is not None


def in_small_blocks(kernel: Callable[..., Partial], *blocks: Block) -> Partial:
    """The kernel's result on blocks that may have been cut for a `Streaming` one."""
    if any(block.xp is not np for block in blocks):
        return kernel(*blocks)
    first, *others = (NumpySource(block.values) for block in blocks)
    return first.reduce(moved_kernel(kernel, blocks[0].origin), *others)
