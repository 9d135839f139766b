import numpy as np
import pytest


def array_of(library, values):
    from tests.sources.foreign import LIBRARIES  # The other tests also run without PyTorch.

    return LIBRARIES[library](values)


def bundle(shell, value):
    return shell.display_formatter.format(value)[0]


def test_the_extension_adds_html_and_changes_nothing_else(shell):
    x = np.eye(2)
    before = bundle(shell, x)
    shell.run_line_magic("load_ext", "ndviz")
    after = bundle(shell, x)
    assert 'class="ndviz' in after.pop("text/html")
    assert after == before
    shell.run_line_magic("unload_ext", "ndviz")
    assert bundle(shell, x) == before


def test_unloading_restores_another_printer(shell):
    shell.display_formatter.formatters["text/html"].for_type(np.ndarray, lambda _: "theirs")
    for magic in ("load_ext", "reload_ext", "unload_ext"):
        shell.run_line_magic(magic, "ndviz")
    assert bundle(shell, np.eye(2))["text/html"] == "theirs"


@pytest.mark.parametrize(
    ("method", "value"),
    [
        ("_repr_html_", "<i>own</i>"),
        ("_repr_latex_", "$x$"),
        ("_repr_mimebundle_", {"text/html": "<i>own</i>"}),
    ],
)
def test_a_subclass_keeps_its_own_display(shell, method, value):
    x = np.eye(2).view(type("Own", (np.ndarray,), {method: lambda self, **_: value}))
    before = bundle(shell, x)
    shell.run_line_magic("load_ext", "ndviz")
    assert bundle(shell, x) == before


def test_the_explain_magic_takes_its_inputs_from_the_notebook(shell):
    shell.user_ns |= {"x": np.ones((2, 3)), "k": 1}
    shell.run_line_magic("load_ext", "ndviz")
    found = shell.run_line_magic("explain", "x.sum(axis=len({k}))")
    assert found.sources((1,))[0].tolist() == [[1, 0], [1, 1], [1, 2]]
    shell.run_line_magic("unload_ext", "ndviz")
    assert shell.find_line_magic("explain") is None


@pytest.mark.parametrize("name", ["torch", "jax", "zarr", "h5py", "scipy", "strict"])
def test_other_libraries_arrays_are_pictured_until_it_is_unloaded(shell, name):
    x = array_of(name, np.eye(2, dtype="f4"))
    before = bundle(shell, x)
    shell.run_line_magic("load_ext", "ndviz")
    assert 'class="ndviz' in bundle(shell, x)["text/html"]
    shell.run_line_magic("unload_ext", "ndviz")
    assert bundle(shell, x) == before


@pytest.mark.parametrize("name", ["dask", "xarray", "pandas"])
def test_a_library_keeps_its_own_display(shell, name):
    shell.run_line_magic("load_ext", "ndviz")
    assert "ndviz" not in bundle(shell, array_of(name, np.eye(2)))["text/html"]


def test_a_dict_of_arrays_is_a_table_and_any_other_dict_is_left_alone(shell):
    shell.run_line_magic("load_ext", "ndviz")
    assert "2 arrays" in bundle(shell, {"w": np.eye(2), "head": {"b": np.ones(2)}})["text/html"]
    for other in ({}, {"loss": np.float32(1)}, {"w": np.eye(2), "name": "a"}, {"t": np.ndarray}):
        assert "text/html" not in bundle(shell, other)


@pytest.mark.parametrize("name", ["numpy", "torch", "jax"])
def test_the_watch_magic_runs_a_cell_and_judges_what_it_assigns(shell, name):
    x = np.array([4.0, -1.0], "f4")
    shell.user_ns["x"] = x = x if name == "numpy" else array_of(name, x)
    shell.run_line_magic("load_ext", "ndviz")
    run = shell.run_cell_magic("watch", "run", "root = (x + 0) ** 0.5\nlen(root)")
    assert shell.user_ns["run"] is run and run.result == 2 and run.culprit.line == "(x + 0) ** 0.5"
    assert shell.user_ns["x"] is x and type(shell.user_ns["root"]) is type(x)
    shell.run_line_magic("unload_ext", "ndviz")
    assert shell.find_cell_magic("watch") is None
