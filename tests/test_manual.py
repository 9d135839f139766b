"""The Python examples of each page run, top to bottom, and print what their comments show."""

import re
from pathlib import Path

import pytest

from tests.pages import text_of

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if EXAMPLE.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(compile(example, page.name, "exec"), namespace)
        printed = capsys.readouterr().out.splitlines()
        if shown := re.findall(r"^# (.*)", example, re.MULTILINE):
            assert printed == shown


def test_each_of_the_readmes_jobs_is_done_by_its_example_alone():
    def result_of(example):
        setup, last = example.rstrip().rsplit("\n", 1)
        exec(setup, namespace := {})
        return eval(last, namespace)

    examples = EXAMPLE.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    error, explorer, run = map(result_of, examples)
    assert "Try x + y[:, None]" in repr(error)
    assert {"L", "R", "True"} <= set(text_of(explorer.show()).split())
    explorer.close()
    assert run.culprit.name == "softmax" and "3 rows of its input are fully masked" in repr(run)
