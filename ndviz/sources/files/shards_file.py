"""A model's weights in several files, with an index that says which file has each tensor."""

import json
import re
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.files.formats import import_reader
from ndviz.sources.files.limits import READ_AT_ONCE, check_whole, is_small
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.source import Source


def read(path: Path, decode: bool) -> Archive:
    check_whole(path.stat().st_size, READ_AT_ONCE)
    try:
        places: dict[str, str] = dict(json.loads(path.read_bytes())["weight_map"])
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"it is not an index with a weight_map: {error}") from error
    for name in set(places.values()):
        if Path(name).name != name:
            raise ValueError(f"it names a shard outside its own folder: {name!r}")
    files = {name: path.with_name(name) for name in places.values()}
    at_once = is_small(sum(file.stat().st_size for file in files.values() if file.is_file()))
    shards = {name: _shard(file, at_once) for name, file in files.items()}

    def member(tensor: str, file: str) -> Member:
        shard = shards[file]
        if isinstance(shard, str):
            return Member.failed(f"{file}: {shard}")
        return shard.get(tensor) or Member.failed(f"{file} does not hold it")

    return Archive(path, in_natural_order({name: member(name, places[name]) for name in places}))


def _shard(path: Path, at_once: bool) -> Mapping[str, Member] | str:
    """Return a shard's tensors, or a text that says why there are none."""
    name = "safetensors" if path.suffix.lower() == ".safetensors" else "torch"
    reader = import_reader(name, extra=name)
    if not path.is_file():
        return "the file is missing"
    try:
        return dict(reader.members_of(path, at_once))
    except Exception as error:
        return cause_of(error)


def weight_member(source: Source, library: str | None = None) -> Member:
    """A tensor is read when it is asked for, unless it is itself too large for that."""

    def array() -> Any:
        lazy = LazyArray(source)
        return lazy[...] if source.in_memory or is_small(source.nbytes) else lazy

    source.library = library
    return Member(array, lambda: copy(source), source.size / source.quick_size)


def in_natural_order(members: Mapping[str, Member]) -> dict[str, Member]:
    """These files keep no order of their own, and layer 2 belongs before layer 10."""

    def key(name: str) -> list[Any]:
        parts = re.split(r"([0-9]+)", name)
        return [(len(part), part) if number % 2 else part for number, part in enumerate(parts)]

    return {name: members[name] for name in sorted(members, key=key)}
