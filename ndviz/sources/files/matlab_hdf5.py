"""MATLAB 7.3's variables, which are HDF5 datasets with their axes reversed."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import h5py
import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Member
from ndviz.sources.conventions import text_attribute
from ndviz.sources.elementwise import Elementwise
from ndviz.sources.files.hdf5_datasets import Datasets
from ndviz.sources.files.limits import check_whole
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Meaning
from ndviz.sources.source import HostArray, Source


def matlab_members(file: Any, datasets: Datasets) -> dict[str, Member]:
    """Cells point into groups such as "#refs#", which are not variables."""
    members: dict[str, Member] = {}
    for name in file:
        if not name.startswith("#"):
            members.update(_leaves(name, file[name], datasets, ()))
    return members


def _leaves(
    key: str, node: Any, datasets: Datasets, parents: tuple[Any, ...]
) -> Iterator[tuple[str, Member]]:
    if node.id in parents:
        yield key, Member.failed("it contains itself")
    elif "MATLAB_object_decode" in node.attrs:
        yield key, Member.failed("it is an object of a class that only MATLAB can read")
    elif "MATLAB_sparse" in node.attrs:
        kind = text_attribute(node.attrs, "MATLAB_class")
        parts = {name: datasets.stored(part) for name, part in node.items()}
        yield key, Member(partial(_sparse, int(node.attrs["MATLAB_sparse"]), parts, kind))
    elif isinstance(node, h5py.Group):
        for field, inner in node.items():
            yield from _leaves(f"{key}/{field}", inner, datasets, (*parents, node.id))
    elif h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(node[()].flat):
            cell = node.file[reference]
            yield from _leaves(f"{key}[{number}]", cell, datasets, (*parents, node.id))
    elif node.attrs.get("MATLAB_empty"):  # It holds its shape in place of values.
        yield key, Member.holding(np.zeros(node[()]) if 0 in node[()] else np.zeros((0, 0)))
    elif isinstance(stored := datasets.stored(node), Source):
        yield key, Member.unreadable(stored)
    else:
        kind = text_attribute(node.attrs, "MATLAB_class")
        yield key, Member(cache(partial(_array, key, stored, kind)))


def _array(name: str, stored: Any, kind: str | None) -> Any:
    if kind == "char":
        check_whole(stored.nbytes)
        codes = np.ascontiguousarray(stored[...].T, np.uint32)
        return codes.view(f"U{codes.shape[-1]}")[..., 0]
    if kind == "logical":
        stored = stored.astype(bool)
    if isinstance(stored, LazyArray):
        values: Any = LazyArray(Elementwise(_numbers, [as_source(stored)]))
    else:
        values = _numbers(stored)
    return described(values.T, Meaning(name=name, remarks=["axes in MATLAB's order"]))


def _numbers(stored: HostArray) -> HostArray:
    if stored.dtype.names:  # MATLAB stores a complex number as a record.
        return np.asarray(stored["real"] + 1j * stored["imag"])
    return stored


def _sparse(rows: int, parts: dict[str, Any], kind: str | None) -> Any:
    from scipy.sparse import csc_array

    check_whole(sum(part.nbytes for part in parts.values()))
    values = {name: as_source(part).read() for name, part in parts.items()}
    shape = (rows, len(values["jc"]) - 1)
    if "data" not in values:
        return csc_array(shape)
    matrix = csc_array((_numbers(values["data"]), values["ir"], values["jc"]), shape)
    matrix.check_format()
    return matrix.astype(bool) if kind == "logical" else matrix
