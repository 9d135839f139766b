import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy
import zarr
from huggingface_hub import hf_hub_download

import ndviz as nv
from ndviz.analysis import compiled
from ndviz.cli import main
from tests.pages import parsed
from tests.widgets.slices.page import Page


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.array([[1.0, 2, 3], [4, np.nan, 6]])
    np.save("a.npy", x)
    np.save("twice.npy", 2 * x)
    members = {"enc.w": x, "enc.b": np.zeros(0), "id": [2**63 - 1], "<b>\x1b[2J": [1j]}
    np.savez("m.npz", **members)


@pytest.fixture
def ndviz(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_a_file_or_a_key_prints_its_summary(ndviz):
    for arguments in (["a.npy"], ["m.npz", "enc.w"]):
        status, out, err = ndviz(*arguments)
        assert (status, err) == (0, "")
        assert "min 1  max 6  mean 3.2" in out and "1 NaN at [1, 1]" in out
    assert "2 arrays" in ndviz("m.npz", "enc")[1]


def test_names_stay_text_in_the_terminal_and_on_the_page(ndviz):
    status, out, _ = ndviz("m.npz", "-o", "page.html")
    assert status == 0 and "<b>\\x1b[2J" in out and "\x1b" not in out
    assert "<b>\\x1b[2J" in parsed(Path("page.html").read_text(encoding="utf-8")).stripped_strings


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_picture_is_saved_as_its_name_says(ndviz, name, start):
    assert ndviz("a.npy", "-o", name)[0] == 0
    assert Path(name).read_bytes().startswith(start)


def test_a_tilde_does_not_hide_that_the_output_is_the_input(ndviz, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    ndviz("a.npy", "-o", "a.png")
    status, _, error = ndviz("a.png", "-o", "~/a.png")
    assert status == 2 and "would overwrite" in error


def test_json_is_strict_and_loses_no_digits(ndviz):
    def record(*arguments):
        return json.loads(ndviz(*arguments, "--json")[1], parse_constant=pytest.fail)

    one, members = record("a.npy"), record("m.npz")
    assert (one["shape"], one["mean"], one["first_nan"]) == ([2, 3], 3.2, [1, 1])
    assert members["enc.w"] == one
    assert int(members["id"]["max"]) == 2**63 - 1
    assert members["enc.b"].keys() == one.keys() and members["enc.b"]["nan"] == 0
    np.save("zeros.npy", np.zeros((2, 3)))
    assert record("a.npy", "--against", "zeros.npy")["max_abs"] == "inf"


def test_a_difference_exits_with_1(ndviz):
    assert ndviz("a.npy", "--against", "a.npy")[0] == 0
    assert ndviz("m.npz", "--against", "a.npy", "enc.w")[0] == 0
    assert ndviz("twice.npy", "--against", "a.npy", "--rtol", "1")[0] == 0
    status, out, _ = ndviz("twice.npy", "--against", "a.npy", "-o", "page.html")
    assert status == 1 and "actual is expected * 2" in out
    assert "expected * 2" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("gone.npy", "gone.npy"),
        ("m.npz enc.x", "It has 'enc.w'"),
        ("a.npy key", "holds one array"),
        ("array.html -o array.html", "would overwrite"),
        ("a.npy -o no/page.html", "no/page.html"),
        ("a.npy --against m.npz", "cannot compare 'a.npy' and 'm.npz'"),
        ("a.npy --against a.npy --atol -1", "atol"),
        ("bad.zarr", "cannot read 'bad.zarr'"),
    ],
)
def test_an_error_is_one_line_and_exits_with_2(arguments, words, ndviz):
    zarr.create_array("bad.zarr", data=np.ones(9))
    Path("array.html").write_bytes(Path("a.npy").read_bytes())
    Path("bad.zarr/c/0").write_bytes(b"damaged")
    status, out, err = ndviz(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err


def test_the_command_and_the_module_are_the_same_program():
    for command in (
        [Path(sysconfig.get_path("scripts"), "ndviz")],
        [sys.executable, "-m", "ndviz"],
    ):
        done = subprocess.run([*command, "twice.npy", "--against", "a.npy"], capture_output=True)
        assert (done.returncode, done.stderr) == (1, b"")


def test_real_weights_are_one_table(ndviz):
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    tensors = safetensors.numpy.load_file(path)
    with nv.load(path) as weights:
        table = nv.show(weights)
    folds = [re.search(r" ×(\d+)", row.td.text) for row in parsed(table).select("tbody tr")]
    assert sum(int(fold[1]) if fold else 1 for fold in folds) == len(tensors) == 122
    records = json.loads(ndviz(path, "--json")[1])
    for name, tensor in tensors.items():
        assert table.summaries[name].max == records[name]["max"] == tensor.max()
        assert records[name]["std"] == pytest.approx(tensor.std(dtype="f8"))
    assert ndviz(path)[1].split("\n", 1)[1] == f"{table!r}\n"


def test_real_filters_explore_in_colour():
    with nv.load(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")) as weights:
        filters = weights["conv1.weight"]
    explorer = nv.explore(filters, channel_axis=1, facets=0)
    frame = Page(explorer).frame
    explorer.close()
    codes = np.frombuffer(frame["rgb"], np.uint8).reshape(64, 7, 7, 3).transpose(3, 0, 1, 2)
    for channel in range(3):  # In each colour, a larger weight is never darker.
        by_weight = codes[channel].ravel()[np.argsort(filters[:, channel], None)].astype(int)
        assert (np.diff(by_weight) >= 0).all() and by_weight[-1] - by_weight[0] > 200


@pytest.mark.parametrize(
    "arguments", [["a.npy", "-o", "twice.npy"], ["a.npy", "key", "\x1b[2J.npy"]]
)
def test_a_slip_in_the_arguments_harms_neither_a_file_nor_the_terminal(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "\x1b" not in capsys.readouterr().err and np.load("twice.npy")[0, 0] == 2


def test_files_with_text_in_them_compare(ndviz):
    for name, label in (("a.h5", "é"), ("b.h5", "e")):
        with h5py.File(name, "w") as file:
            file["title"], file["labels"] = "run", ["cat", label]
    assert ndviz("a.h5", "--against", "a.h5")[0] == 0
    status, out, _ = ndviz("a.h5", "--against", "b.h5")
    assert status == 1 and "actual is 'é' and expected is 'e'" in out


def test_an_array_that_cannot_be_read_is_an_error_and_not_a_difference(ndviz):
    np.savez("p.npz", x=[1], settings=np.array([None]))
    np.savez("q.npz", x=[2], y=[1], settings=np.array([None]))
    status, _, err = ndviz("p.npz", "--against", "p.npz")
    assert status == 2 and "'settings' was not compared" in err
    status, out, _ = ndviz("p.npz", "--against", "q.npz", "--json")
    assert (status, json.loads(out)["skipped"]["y"]) == (1, "only in expected")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error_and_not_a_difference():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "ndviz", "a.npy"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


@pytest.mark.parametrize("loops", ["numpy", "baseline"])
def test_the_version_says_which_scan_runs(loops):
    root = Path(nv.__file__).parent.parent
    environment = os.environ | {"NDVIZ_KERNEL": loops, "PYTHONPATH": str(root)}
    command = [sys.executable, "-m", "ndviz", "--version"]
    line = subprocess.check_output(command, env=environment, text=True)
    is_compiled = compiled.IS_BUILT and loops == "baseline"
    assert ("(compiled scan, baseline)" if is_compiled else "(NumPy scan: ") in line
