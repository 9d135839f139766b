"""`load` of 64 MiB tables in text, against `np.loadtxt`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ndviz as nv
from benchmarks.timing import median_ms, print_table

SIZE = 2**26
# A new process, so that its peak of resident memory is the table's.
MEASURE = """
import pathlib, re, sys, ndviz as nv
nv.load(sys.argv[1])
print(re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
RANDOM = np.random.default_rng(0)


def floats(rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(RANDOM.normal(size=(rows, columns))).add_prefix("c")


# Each has a frame whose rows are repeated, and what `np.loadtxt` needs to read it, if it can.
TABLES = {
    "10 columns, every digit": (floats(999, 10), {}),
    "10 columns, 4 decimals": (floats(999, 10).round(4), {}),
    "1 column": (floats(999, 1).round(4), {}),
    "5,000 columns": (floats(9, 5000).round(4), {}),
    "Single digits": (floats(999, 10).abs().astype(int), {}),
    "Dates, then 10 columns": (
        floats(999, 10).round(4).set_index(pd.date_range("2020", periods=999)).reset_index(),
        {"usecols": range(1, 11)},
    ),
    "10 columns, 5% of them empty": (floats(999, 10).round(4).where(floats(999, 10) < 1.645), None),
}


def measure(path: Path, frame: pd.DataFrame, options: dict | None) -> list[object]:
    header, rows = frame.to_csv(index=False).split("\n", 1)
    path.write_text(f"{header}\n{rows * ((SIZE - len(header) - 1) // len(rows))}")
    megabytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, path])) * 1024 / 1e6
    if options is None:
        return [*median_ms(lambda: nv.load(path), repeat=3), "", "", megabytes]
    ours, theirs = median_ms(
        lambda: nv.load(path),
        lambda: np.loadtxt(path, delimiter=",", skiprows=1, **options),
        repeat=3,
    )
    return [ours, theirs, f"{ours / theirs:.2f}", megabytes]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [[name, *measure(Path(folder) / "a.csv", *TABLES[name])] for name in TABLES]
    print_table(["", "nv.load, ms", "np.loadtxt, ms", "Ratio", "Peak of the process, MB"], rows)
