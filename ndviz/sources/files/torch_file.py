"""PyTorch's checkpoints, through its own unpickler that builds only tensors and containers."""

import pickle
import re
import struct
import sys
import zipfile
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import check_whole, is_small
from ndviz.sources.files.shards_file import weight_member
from ndviz.sources.libraries.torch_source import numpy_dtype
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.raw import RawSource
from ndviz.sources.stamp import Stamp
from ndviz.sources.trees import members

_FIRST_SAFE = "2.10"  # Before it, a file could run code even so: CVE-2026-24747.


def read(path: Path, decode: bool) -> Any:
    leaves = members_of(path, is_small(path))
    if list(leaves) == [""]:  # The file holds one tensor.
        return leaves[""].array()
    return Archive(path, leaves)


def members_of(path: Path, at_once: bool) -> dict[str, Member]:
    records = None if at_once else _Records.of(path)
    if records is None:
        check_whole(path.stat().st_size)
    saved = _unpickled(path, records)
    leaves: dict[str, Member] = {}
    for name, leaf in members(saved):
        if name in leaves:
            raise ValueError(f"two of its entries have the path {name!r}")
        if records is None:
            leaves[name] = _held(leaf)
        elif source := records.source_of(leaf):
            leaves[name] = weight_member(source)
        else:
            leaves[name] = _held(deepcopy(leaf))  # Nothing may keep a part of PyTorch's map.
    return leaves


def _unpickled(path: Path, records: "_Records | None") -> Any:
    if torch.__version__ < _FIRST_SAFE:  # It compares as a version, not as text.
        raise ModuleNotFoundError(
            f"PyTorch {torch.__version__} cannot open a checkpoint safely. "
            f"Install {_FIRST_SAFE} or later, or ndviz's extra [torch]",
            name="torch",
        )
    try:
        # PyTorch would otherwise trust a sparse tensor's indices.
        with torch.sparse.check_sparse_tensor_invariants():
            if records is None:
                return torch.load(path, map_location="cpu", weights_only=True)
            return torch.load(path, map_location=records.note, weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        wanted = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"its pickle calls {wanted[1]}" if wanted else "it is not a pickle of tensors"
        raise ValueError(
            f"{cause}, so PyTorch's safe loader refuses it. If you trust it, load it yourself "
            "and pass the arrays"
        ) from error
    except (RuntimeError, EOFError, LookupError) as error:
        if "TorchScript" in str(error):
            raise ValueError("it is a TorchScript program, which ndviz never runs") from error
        raise ValueError(f"it is cut short, damaged or not PyTorch's: {error}") from error


def _held(leaf: Any) -> Member:
    return Member(partial(_array, leaf))


def _array(leaf: Any) -> Any:
    """Return a dense tensor as a NumPy array, and anything else as PyTorch gave it."""
    if isinstance(leaf, torch.Tensor):
        source = as_source(leaf)
        if isinstance(source, NumpySource):
            return source.read()
    return leaf


class _Records:
    """Finds where in a checkpoint each tensor lies.

    PyTorch maps the whole file and makes each storage a part of that map. The first storage in
    memory is therefore the first record in the file, and the rest are as far apart in both.
    """

    def __init__(self, stamp: Stamp, sizes: dict[int, int]) -> None:
        self._stamp = stamp
        self._sizes = sizes
        """The size of each record, by the offset at which it begins in the file."""
        self._addresses: set[int] = set()

    @classmethod
    def of(cls, path: Path) -> "_Records | None":
        """Find the records. Return None unless the file holds values as memory does."""
        if not zipfile.is_zipfile(path):
            return None
        stamp = Stamp(path)
        sizes = {}
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                name = entry.filename.partition("/")[2]
                if entry.compress_type != zipfile.ZIP_STORED:
                    return None
                if name == "byteorder" and archive.read(entry).decode() != sys.byteorder:
                    return None
                if name.startswith("data/") and entry.file_size:
                    # An entry's header is 30 bytes, and ends with the lengths of two more fields.
                    file.seek(entry.header_offset + 26)
                    start = entry.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                    sizes[start] = entry.file_size
        return cls(stamp, sizes)

    def note(self, storage: Any, location: str) -> Any:
        """Note a storage's address, and leave it on the CPU. This is PyTorch's `map_location`."""
        if storage.nbytes():
            self._addresses.add(storage.data_ptr())
        return storage

    @cached_property
    def _address_of_file(self) -> int:
        address = min(self._addresses) - min(self._sizes)
        if {one - address for one in self._addresses} != self._sizes.keys():
            raise ValueError("it is damaged: its records of values do not match its tensors")
        return address

    def source_of(self, leaf: Any) -> RawSource | None:
        """Return a source for a dense tensor whose bytes NumPy reads as PyTorch does, or None."""
        if not isinstance(leaf, torch.Tensor) or leaf.layout != torch.strided or leaf.is_nested:
            return None
        dtype = numpy_dtype(leaf.dtype)
        is_converted = leaf.is_quantized or leaf.is_conj() or leaf.is_neg()
        is_same_type = dtype.kind != "O" and dtype.itemsize == leaf.element_size()
        if is_converted or not is_same_type or leaf.is_meta or not leaf.numel():
            return None
        strides = tuple(step * dtype.itemsize for step in leaf.stride())
        offset = leaf.data_ptr() - self._address_of_file
        return RawSource(self._stamp, offset, tuple(leaf.shape), dtype, strides)
