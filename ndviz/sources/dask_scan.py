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
# The progress bar moves when a watched task ends. To watch more would slow the scheduler down.
_MAX_WATCHED_TASKS = 512
# An array that is not Dask's travels with the tasks, so it is sent in batches of this many bytes.
_BATCH_BYTES = 2**28
Task = tuple[Any, int]
"""A delayed result, and how many values it covers."""


def reduce_graphs(
    kernel: Callable[..., Partial],
    sources: Sequence[Source],
    graphs: Sequence[Array | None],
    window: Window,
    progress: Progress | None,
) -> Partial:
    """Add up the kernel's results over a window of several sources, with Dask.

    `graphs` holds each source's Dask array, or None. All are cut into the first one's chunks.
    """
    lead = next(graph for graph in graphs if graph is not None)[window]
    spans = (
        [slice(*ends) for ends in pairwise(accumulate(sizes, initial=part.start))]
        for sizes, part in zip(lead.chunks, window, strict=True)
    )
    # One task gives the chunks of all the arrays, so what they have in common is computed once,
    # and no chunk travels between workers to meet its partner.
    rechunked = [graph[window].rechunk(lead.chunks) for graph in graphs if graph is not None]
    meta = np.empty((0,) * len(window), object)
    chunks = da.map_blocks(_together, *rechunked, meta=meta).to_delayed().reshape(-1)
    types = [source.dtype for source in sources]
    sent_per_value = sum(
        s.dtype.itemsize for s, graph in zip(sources, graphs, strict=True) if graph is None
    )

    def totals() -> Iterator[Partial]:
        tasks: list[Task] = []
        sent = 0
        for number, part in enumerate(product(*spans)):
            size = prod(shape_of(part))
            if size == 0:
                continue
            read = [
                dask.delayed(source.read(part), traverse=False) if graph is None else None
                for source, graph in zip(sources, graphs, strict=True)
            ]
            scan = dask.delayed(partial(_scan, kernel, types, part), name=_name("scan"))
            tasks.append((scan(chunks[number], *read), size))
            sent += sent_per_value * size
            if sent >= _BATCH_BYTES:
                yield _compute(tasks, progress)
                tasks = []
                sent = 0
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
    """Run the kernel on one chunk of each source, on a worker.

    `read` has the values of each source that is not Dask's, and None in place of the others, whose
    chunks are in `computed`.
    """
    origin = origin_of(window)
    shape = shape_of(window)
    from_dask = iter(computed)
    chunks = (next(from_dask) if chunk is None else chunk for chunk in read)
    sources = list(map(chunk_source, chunks, types))
    for source in sources:
        if source.shape != shape:
            raise ValueError(
                f"the Dask array declares a chunk of shape {shape} at {origin}, "
                f"but computes one of shape {source.shape}"
            )
    with as_worker():
        return sources[0].reduce(moved_kernel(kernel, origin), *sources[1:])


def _add(*partials: Partial) -> Partial:
    with np.errstate(all="ignore"):
        return add_pairwise(partials)


def _name(step: str) -> str:
    return f"ndviz-{step}-{uuid4().hex}"


def _merged(tasks: list[Task]) -> list[Task]:
    """Return one level of the tree of sums: a task for each group of these tasks."""
    groups = (tasks[start : start + _FAN_IN] for start in range(0, len(tasks), _FAN_IN))
    add = dask.delayed(_add, name=_name("add"))
    return [(add(*(task for task, _ in group)), sum(n for _, n in group)) for group in groups]


def _compute(tasks: list[Task], progress: Progress | None) -> Any:
    while len(tasks) > _MAX_WATCHED_TASKS:
        tasks = _merged(tasks)
    top = tasks
    while len(top) > 1:
        top = _merged(top)
    total, _ = top[0]
    sizes = {task.key: size for task, size in tasks}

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

    # The user asked to compare an array in memory on the cluster, so a large graph is expected.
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
