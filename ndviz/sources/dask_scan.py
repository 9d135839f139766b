"""`Source.reduce` as one Dask graph: the kernel runs on each chunk, and a tree adds the results."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np

from ndviz.sources.dask_chunks import chunk_source
from ndviz.sources.source import Array, Partial, Progress, Source, add_pairwise, moved_kernel
from ndviz.sources.threads import as_worker
from ndviz.sources.windows import Window, origin_of, shape_of

_FAN_IN = 8
_MAX_WATCHED = 512  # Tasks whose ends move the progress bar.
_SENT_AT_ONCE = 2**28  # Bytes of an array that is not Dask's, which travel with the tasks.
Task = tuple[Any, int]
"""A delayed result, and how many values it covers."""


def reduce_graphs(
    kernel: Callable[..., Partial],
    sources: Sequence[Source],
    graphs: Sequence[Array | None],
    window: Window,
    progress: Progress | None,
) -> Partial:
    """`graphs` holds each source's Dask array, or None. The first one's chunks cut them all."""
    lead = next(graph for graph in graphs if graph is not None)[window]
    spans = (
        [slice(*ends) for ends in pairwise(accumulate(sizes, initial=part.start))]
        for sizes, part in zip(lead.chunks, window, strict=True)
    )
    # One task gives the chunks of all the arrays, so what they have in common is computed once,
    # and no chunk travels between workers to meet its partner.
    cut = [graph[window].rechunk(lead.chunks) for graph in graphs if graph is not None]
    meta = np.empty((0,) * len(window), object)
    chunks = da.map_blocks(_together, *cut, meta=meta).to_delayed().reshape(-1)
    types = [source.dtype for source in sources]
    local = sum(s.dtype.itemsize for s, graph in zip(sources, graphs, strict=True) if graph is None)

    def totals() -> Iterator[Partial]:
        tasks: list[Task] = []
        sent = 0
        for number, part in enumerate(product(*spans)):
            if not (size := prod(shape_of(part))):
                continue
            read = [
                dask.delayed(source.read(part), traverse=False) if graph is None else None
                for source, graph in zip(sources, graphs, strict=True)
            ]
            scan = dask.delayed(partial(_scan, kernel, types, part), name=_name("scan"))
            tasks.append((scan(chunks[number], *read), size))
            if (sent := sent + local * size) >= _SENT_AT_ONCE:
                yield _compute(tasks, progress)
                tasks, sent = [], 0
        if tasks:
            yield _compute(tasks, progress)

    return add_pairwise(totals())


def _together(*chunks: Array) -> tuple[Array, ...]:
    return chunks


def _scan(
    kernel: Callable[..., Partial],
    types: Sequence[np.dtype[Any]],
    window: Window,
    computed: Sequence[Array],
    *read: Array | None,
) -> Partial:
    """Runs on a worker. The `computed` chunks fill the gaps among those that were `read`."""
    origin, shape, fillers = origin_of(window), shape_of(window), iter(computed)
    chunks = (next(fillers) if chunk is None else chunk for chunk in read)
    first, *rest = sources = list(map(chunk_source, chunks, types))
    for source in sources:
        if source.shape != shape:
            raise ValueError(
                f"the Dask array declares a chunk of shape {shape} at {origin}, "
                f"but computes one of shape {source.shape}"
            )
    with as_worker():
        return first.reduce(moved_kernel(kernel, origin), *rest)


def _add(*partials: Partial) -> Partial:
    with np.errstate(all="ignore"):
        return add_pairwise(partials)


def _name(step: str) -> str:
    return f"ndviz-{step}-{uuid4().hex}"


def _merged(tasks: list[Task]) -> list[Task]:
    groups = (tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN))
    add = dask.delayed(_add, name=_name("add"))
    return [(add(*(task for task, _ in group)), sum(n for _, n in group)) for group in groups]


def _compute(tasks: list[Task], progress: Progress | None) -> Any:
    while len(tasks) > _MAX_WATCHED:
        tasks = _merged(tasks)
    top = tasks
    while len(top) > 1:
        top = _merged(top)
    total, sizes = top[0][0], {task.key: size for task, size in tasks}

    def finished(key: Any, *_: Any) -> None:
        if progress and key in sizes:
            progress(sizes.pop(key))

    client = getattr(dask.base.get_scheduler(collections=[total]), "__self__", None)
    if not hasattr(client, "scheduler_info"):
        # Callbacks given to one call see no other thread's tasks, as registered ones would.
        return total.compute(callbacks=[(None, None, None, finished, None)])
    return _compute_on(client, total, [task for task, _ in tasks], finished)


def _compute_on(client: Any, total: Any, watched: list[Any], finished: Callable[..., None]) -> Any:
    from distributed import as_completed

    # The caller asked for the other array to be compared there, so its size is no news.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        answer, *parts = client.compute([total, *watched])
    try:
        for future in as_completed(parts, loop=client.loop):
            if future.status != "finished":
                break
            finished(future.key)
        return answer.result()
    finally:
        for future in (answer, *parts):  # The scheduler drops the tasks that nobody wants.
            future.release()
