"""HDF5 files. The library refuses one that is shorter than its header says."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member

_EXTERNAL = "it is a link to another file, which is not followed"


def read(path: Path) -> Archive:
    with ExitStack() as stack:
        file = stack.enter_context(h5py.File(path, "r"))
        links: dict[bytes, int] = {}
        # `visititems_links` fails on a name that is not UTF-8.
        file.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
        members = {}
        for name, kind in links.items():
            key = name.decode(errors="backslashreplace")
            if kind == h5py.h5l.TYPE_EXTERNAL:
                members[key] = Member.unreadable(AbsentSource((None,), np.dtype(object), _EXTERNAL))
            elif isinstance(file.get(name), h5py.Dataset):
                members[key] = Member(partial(file.__getitem__, name))
        return Archive(path, members, stack.pop_all().close)
