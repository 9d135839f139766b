"""compare and cast_report on 16 million float32 values: `python -m benchmarks.dtypes`."""

import numpy as np

from benchmarks.timing import median_ms, peak_mb, print_table
from ndviz.api.cast_report import cast_report
from ndviz.api.compare import compare


def main() -> None:
    x = np.random.default_rng(0).standard_normal((4000, 4000), np.float32)
    close, turned = x * np.float32(1 + 2e-7), x.T.copy()

    def check() -> None:
        np.testing.assert_allclose(close, x, rtol=5e-7)

    def there_and_back() -> object:
        return x.astype(np.float16).astype(np.float32)

    cases = {
        "compare, close": (lambda: compare(close, x), check),
        "compare, close, and its picture": (lambda: compare(close, x)._repr_html_(), check),
        "compare, transposed, with its hint": (lambda: compare(turned, x), check),
        "cast_report to float16, with its picture": (lambda: cast_report(x, "f2"), there_and_back),
    }
    peers = {check: "assert_allclose, passing", there_and_back: "astype and back"}
    rows = []
    for name, (job, peer) in cases.items():
        ours, theirs = median_ms(job, peer, repeat=5)
        rows.append((name, ours, peak_mb(job), peers[peer], theirs, f"{ours / theirs:.2f}"))
    print_table(("call", "ms", "extra MB", "against", "its ms", "time ratio"), rows)


if __name__ == "__main__":
    main()
