"""PyTorch's checkpoints, through its own unpickler that builds only tensors and containers."""

import pickle
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import check_whole, is_small
from ndviz.sources.mapped import Mapped, Stamp
from ndviz.sources.members import is_collection, members
from ndviz.sources.numpy_source import NumpySource

_FIRST_SAFE = "2.10"  # Before it, a file could run code even so: CVE-2026-24747.


def read(path: Path, decode: bool) -> Any:
    leaves = members_of(path, is_small(path))
    return leaves[""].array() if list(leaves) == [""] else Archive(path, leaves)


def members_of(path: Path, at_once: bool) -> dict[str, Member]:
    stamp = None if at_once or not zipfile.is_zipfile(path) else Stamp(path)
    if stamp is None:
        check_whole(path.stat().st_size)
    saved = _unpickled(path, mmap=stamp is not None)
    leaves: dict[str, Member] = {}
    for name, leaf in members(saved) if is_collection(saved) else [("", saved)]:
        if name in leaves:
            raise ValueError(f"two of its entries have the path {name!r}")
        is_dense = isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided
        size = leaf.nbytes if is_dense else 0
        leaves[name] = Member(partial(_array, leaf, stamp), mapped_bytes=size)
    return leaves


def _unpickled(path: Path, mmap: bool) -> Any:
    if torch.__version__ < _FIRST_SAFE:  # It compares as a version, not as text.
        raise ModuleNotFoundError(
            f"PyTorch {torch.__version__} cannot open a checkpoint safely. "
            f"Install {_FIRST_SAFE} or later, or ndviz's extra [torch]",
            name="torch",
        )
    try:
        # PyTorch would otherwise trust a sparse tensor's indices.
        with torch.sparse.check_sparse_tensor_invariants():
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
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


def _array(leaf: Any, stamp: Stamp | None) -> Any:
    """A dense tensor as a NumPy array. Anything else is as PyTorch gave it."""
    if stamp:
        stamp.check()
    if not isinstance(leaf, torch.Tensor):
        return leaf
    if not isinstance(source := as_source(leaf), NumpySource):
        return leaf.clone() if stamp else leaf
    return Mapped.guarding(source.read(), stamp) if stamp else source.read()
