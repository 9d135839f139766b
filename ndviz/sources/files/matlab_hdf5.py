"""MATLAB 7.3's variables, which are HDF5 datasets with their axes reversed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Member
from ndviz.sources.conventions import text_attribute
from ndviz.sources.files.limits import check_whole
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.meaning import Meaning, described
from ndviz.sources.source import Block, HostArray, Source, host_block
from ndviz.sources.windows import Index, Window


def matlab_members(file: Any) -> dict[str, Member]:
    """Cells point into groups such as "#refs#", which are not variables."""
    names = [name for name in file if not name.startswith("#")]
    return {key: member for name in names for key, member in _leaves(name, file[name], ())}


def _leaves(key: str, node: Any, parents: tuple[Any, ...]) -> Iterator[tuple[str, Member]]:
    if node.id in parents:
        yield key, Member.failed("it contains itself")
    elif "MATLAB_object_decode" in node.attrs:
        yield key, Member.failed("it is an object of a class that only MATLAB can read")
    elif "MATLAB_sparse" in node.attrs:
        yield key, Member(partial(_sparse, node))
    elif isinstance(node, h5py.Group):
        for field, inner in node.items():
            yield from _leaves(f"{key}/{field}", inner, (*parents, node.id))
    elif h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(node[()].flat):
            yield from _leaves(f"{key}[{number}]", node.file[reference], (*parents, node.id))
    else:
        yield key, Member(partial(_array, key, node))


def _array(name: str, dataset: Any) -> Any:
    if dataset.attrs.get("MATLAB_empty"):  # It holds its shape in place of values.
        return np.zeros(dataset[()]) if 0 in dataset[()] else np.zeros((0, 0))
    if text_attribute(dataset.attrs, "MATLAB_class") == "char":
        check_whole(dataset.nbytes)
        codes = np.ascontiguousarray(dataset[()].T, np.uint32)
        return codes.view(f"U{codes.shape[-1]}")[..., 0]
    meaning = Meaning(name=name, remarks=["axes in MATLAB's order"])
    return described(LazyArray(_Reversed(as_source(dataset)), dataset), meaning)


def _numbers(stored: HostArray) -> HostArray:
    return stored["real"] + 1j * stored["imag"] if stored.dtype.names else stored


def _sparse(group: Any) -> Any:
    from scipy.sparse import csc_array

    check_whole(sum(part.nbytes for part in group.values()))
    shape = (int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1)
    if "data" not in group:
        return csc_array(shape)
    matrix = csc_array((_numbers(group["data"][()]), group["ir"][()], group["jc"][()]), shape)
    matrix.check_format()
    return matrix


class _Reversed(Source):
    def __init__(self, stored: Source) -> None:
        self._stored, self.shape = stored, stored.shape[::-1]
        self.dtype = _numbers(np.zeros(0, stored.dtype)).dtype
        self.chunks = stored.chunks and stored.chunks[::-1]
        self.device, self.lazy, self.absent = stored.device, stored.lazy, stored.absent

    def block(self, window: Window) -> Block:
        return host_block(_numbers(self._stored.read(window[::-1])).T, window)

    def axis_order(self) -> Index:
        return super().axis_order()[::-1]
