"""Arrays larger than memory: `python -m benchmarks.large [PART...]`.

The parts are `cluster`, `files`, `reads` and `first_picture`.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

import ndviz as nv
from benchmarks.timing import median_ms, peak_mb, print_table

WORKERS = 2
WORKER_LIMIT = 512 * 2**20
FILE_SHAPE = (256, 2048, 2048)  # 4 GiB of float32.


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


@contextmanager
def watching(pids: list[int]) -> Iterator[list[int]]:
    """The most memory that each process was seen to hold."""
    peaks, done = [0] * len(pids), threading.Event()
    processes = [psutil.Process(pid) for pid in pids]

    def watch() -> None:
        while not done.wait(0.02):
            peaks[:] = [
                max(old, p.memory_info().rss) for old, p in zip(peaks, processes, strict=True)
            ]

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def cluster() -> None:
    """An array of ten times the memory that all the workers together may use."""
    import dask.array as da
    from distributed import Client

    planes = 10 * WORKERS * WORKER_LIMIT // (4 * 2048 * 2048)
    x = da.random.default_rng(0).random((planes, 2048, 2048), np.float32, chunks=(1, 2048, 2048))
    jobs = {
        "Dask's own min, max, mean and std": lambda: da.compute(
            x.min(), x.max(), x.mean(), x.std()
        ),
        "show": lambda: nv.show(x),
        "summarize": lambda: nv.summarize(x),
        "show, exact": lambda: nv.show(x, exact=True),
        "compare with x.astype(float16)": lambda: nv.compare(x.astype("f2"), x),
    }
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    rows = []
    with Client(n_workers=WORKERS, memory_limit=WORKER_LIMIT, **options) as client:
        nv.summarize(x[:4])  # The workers import ndviz.
        pids = [os.getpid(), *client.run(os.getpid).values()]
        for name, job in jobs.items():
            with watching(pids) as peaks:
                taken = seconds(job)
                time.sleep(0.05)
            rows.append([name, f"{taken:.2f}", max(peaks[1:]) >> 20, peaks[0] >> 20])
    print(f"{x.nbytes / 2**30:g} GiB, {WORKERS} workers of {WORKER_LIMIT >> 20} MiB\n")
    print_table(["", "s", "largest worker, MiB", "client and scheduler, MiB"], rows)


def write_files(folder: Path) -> dict[str, str | None]:
    """Each file's name, and the key of its array."""
    import h5py
    import zarr
    from safetensors.numpy import save_file

    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, FILE_SHAPE)
    chunks, random = (1, 1024, 1024), np.random.default_rng(0)
    stored = zarr.create_array(folder / "x.zarr", shape=x.shape, dtype=x.dtype, chunks=chunks)
    with h5py.File(folder / "x.h5", "w") as file:
        dataset = file.create_dataset("x", x.shape, x.dtype, chunks=chunks)
        for plane in range(len(x)):
            x[plane] = stored[plane] = dataset[plane] = random.random(x.shape[1:], np.float32)
    save_file({"x": x}, folder / "x.safetensors")
    return {"x.npy": None, "x.safetensors": "x", "x.h5": "x", "x.zarr": None}


def measure_file(path: Path, key: str | None) -> list[object]:
    def opened() -> object:
        return nv.load(path).source(key) if key else nv.load(path)

    command = [sys.executable, "-m", "ndviz", path]
    nv.summarize(opened())  # Into the page cache.
    return [
        path.name,
        1000 * seconds(lambda: nv.show(opened())),
        seconds(lambda: nv.summarize(opened())),
        seconds(lambda: subprocess.run(command, check=True, capture_output=True)),
        peak_mb(lambda: nv.show(opened(), exact=True)),
    ]


def files() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [measure_file(folder / file, key) for file, key in write_files(folder).items()]
    print(f"float32 {FILE_SHAPE}\n")
    print_table(
        ["", "load and show, ms", "summarize, s", "ndviz FILE, s", "exact show, peak MB"], rows
    )


def write_npy(path: Path, planes: int) -> Path:
    """Planes of 2048 × 2048 float32, which are 16 MiB each."""
    plane = np.random.default_rng(0).random(FILE_SHAPE[1:], np.float32)
    header = {"shape": (planes, *plane.shape), "descr": "<f4", "fortran_order": False}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(planes):
            file.write(plane)
    return path


def reads() -> None:
    """`summarize` with ordinary reads, against NumPy's own map of the same cached file."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_npy(Path(folder) / "x.npy", FILE_SHAPE[0])
        nv.summarize(np.ones(9))
        before = psutil.Process().memory_info().rss
        with watching([os.getpid()]) as peaks:
            nv.summarize(nv.load(path))
        kept_map = np.load(path, mmap_mode="r")
        ours, new_map, old_map = median_ms(
            lambda: nv.summarize(nv.load(path)),
            lambda: nv.summarize(np.load(path, mmap_mode="r")),
            lambda: nv.summarize(kept_map),
            repeat=5,
        )
    print_table(
        ["summarize of 4 GiB", "ms", "nv.load's time as a multiple", "extra resident MB"],
        [
            ["nv.load", ours, "", (peaks[0] - before) / 1e6],
            ["a new map", new_map, f"{ours / new_map:.2f}", ""],
            ["a map whose pages were touched before", old_map, f"{ours / old_map:.2f}", ""],
        ],
    )


def first_picture() -> None:
    """The kernel's share, from `load` to the explorer's first picture. It needs 20 GB of disk."""

    def open_explorer(path: Path) -> float:
        start = time.perf_counter()
        explorer = nv.explore(nv.load(path))
        explorer._still()  # This is what a notebook is sent first.
        taken = time.perf_counter() - start
        explorer.close()
        return 1000 * taken

    with tempfile.TemporaryDirectory() as folder:
        paths = [write_npy(Path(folder) / f"{planes}.npy", planes) for planes in (4, 1193)]
        small, large = np.median([list(map(open_explorer, paths)) for _ in range(9)], axis=0)
    print_table(["64 MiB, ms", "20 GB, ms", "Ratio"], [[small, large, f"{large / small:.2f}"]])


if __name__ == "__main__":
    for part in (cluster, files, reads, first_picture):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
