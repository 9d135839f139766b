"""From a key press to new pixels in real JupyterLab: `python -m benchmarks.explore`."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.timing import print_table
from tests.browser.lab import chromium, jupyterlab

STEPS = 30
SETUP = """import anywidget, numpy as np, stackview, traitlets, ndviz as nv
x = np.random.default_rng(0).integers(0, 200, {shape}).astype("f4")"""
ROUND_TRIP = '''class Bare(anywidget.AnyWidget):
    _esm = """export default {render({model, el}) {
        el.innerHTML = `<input type="range" max="63" value="0" data-lm-suppress-shortcuts="true">
            <canvas width="512" height="512"></canvas>`;
        const [slider, canvas] = el.children;
        slider.oninput = () => model.send({at: slider.valueAsNumber});
        model.on("msg:custom", (_, [bytes]) => {
            const grey = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
            const image = new ImageData(512, 512), words = new Uint32Array(image.data.buffer);
            for (let n = 0; n < grey.length; n++) words[n] = 0xff000000 | grey[n] * 0x10101;
            canvas.getContext("2d").putImageData(image, 0, 0);
        });
    }}"""
ready = [np.random.default_rng(n).bytes(512 * 512) for n in range(64)]
w = Bare()
w.on_msg(lambda _, asked, buffers: w.send({}, [ready[asked["at"]]]))
w'''
VIEWERS = {
    "bare round trip": (ROUND_TRIP, "input[type=range]"),
    "ndviz": ("nv.explore(x)", "input[type=range]"),
    "stackview": ("stackview.slice(x, slice_number=0)", ".noUi-handle"),
}
# Resolves at the first animation frame at which the canvas differs from what it was at the key.
WATCH = """output => {
    const look = () => {
        const picture = output.querySelector("canvas, .widget-image");
        return picture.src ?? picture.getContext("2d").getImageData(60, 60, 16, 1).data.join();
    };
    const before = look();
    window.latency = new Promise((done, fail) => addEventListener("keydown", ({timeStamp}) => {
        setTimeout(() => fail(new Error("the picture did not change")), 10000);
        const check = () => look() === before
            ? requestAnimationFrame(check) : done(performance.now() - timeStamp);
        requestAnimationFrame(check);
    }, {once: true, capture: true}));
}"""
LARGE_FILE = """import time, tracemalloc, numpy as np, ndviz as nv
one = np.random.default_rng(0).standard_normal((64, 512, 512), "f4")
for name, copies in (("small", 1), ("large", 300)):
    file = np.lib.format.open_memmap(f"{name}.npy", "w+", "f4", (64 * copies, 512, 512))
    for start in range(0, len(file), 64):
        file[start : start + 64] = one
    file.flush()
nv.explore(one[:2]).close()"""
FIRST_PICTURE = """async cell => {
    const notebook = jupyterapp.shell.currentWidget.content;
    const find = () => notebook.widgets[cell].node.querySelector(".ndviz-explorer canvas[style]");
    const [old, start] = [find(), performance.now()];
    notebook.activeCellIndex = cell;
    jupyterapp.commands.execute("notebook:run-cell");
    while (!find() || find() === old) await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def latency(notebook, slider, keys):
    """The median over these key presses, a fifth of a second apart."""
    output, taken = notebook.output(1), []
    control = output.locator(slider).first
    control.focus()
    notebook.page.wait_for_timeout(3000)
    for key in keys:
        output.evaluate(WATCH)
        notebook.page.keyboard.press(key)
        taken.append(notebook.page.evaluate("window.latency"))
        notebook.page.wait_for_timeout(200)
    return statistics.median(taken)


def steps(lab):
    rows = []
    for shape in ((64, 512, 512), (8, 2048, 2048)):
        there_and_back = ["ArrowRight"] * (shape[0] - 1) + ["ArrowLeft"] * (shape[0] - 1)
        row, jumps = [f"a step on {shape}"], [f"a jump on {shape}"]
        for code, slider in VIEWERS.values():
            notebook = lab.run(SETUP.format(shape=shape), code)
            row.append(latency(notebook, slider, (there_and_back * STEPS)[:STEPS]))
            lab.close_notebooks()
            if shape[0] == 64 and "stackview" not in code:
                # Page Up moves a tenth of the way: to slices neither fetched ahead nor seen before.
                notebook = lab.run(SETUP.format(shape=shape), code)
                jumps.append(latency(notebook, slider, ["PageUp"] * 10))
                lab.close_notebooks()
        rows += [row, [*jumps, ""]] if len(jumps) > 1 else [row]
    print_table(["key press to pixels, ms", *VIEWERS], rows)


def large_file(lab):
    opened = "w = nv.explore(np.load('{}.npy', mmap_mode='r'))\nw"
    notebook = lab.run(LARGE_FILE, opened.format("small"), "w.close()", height=2400)
    notebook.page.evaluate(
        "code => jupyterapp.shell.currentWidget.content.model.cells.get(2).sharedModel"
        ".setSource(code)",
        opened.format("large"),
    )
    taken = {1: [], 2: []}
    for _ in range(7):
        for cell, times in taken.items():
            notebook.python("w.close()")
            notebook.page.wait_for_timeout(500)
            times.append(notebook.page.evaluate(FIRST_PICTURE, cell))
    scan = notebook.python(
        "w.close(); tracemalloc.start(); start = time.perf_counter()\n"
        "w = nv.explore(np.load('large.npy', mmap_mode='r')); w.goto('max')\n"
        "print('\\n', time.perf_counter() - start, tracemalloc.get_traced_memory()[1] / 1e6)"
    )
    seconds, megabytes = map(float, scan.split()[-2:])
    small, large = (statistics.median(times) for times in taken.values())
    headings = ["first picture of 64 MiB, ms", "of 20 GB, ms", "its scan, s", "peak memory, MB"]
    print_table(headings, [[small, large, seconds, megabytes]])


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        jupyterlab(browser, Path(folder)) as running,
    ):
        steps(running)
        large_file(running)
