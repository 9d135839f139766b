"""The modules of a widget's script share one scope, so their top-level names must differ."""

import re
from collections import Counter
from pathlib import Path

import pytest

import ndviz.widgets
from ndviz.widgets.base import script
from ndviz.widgets.slices.widget import OFFLINE_SCRIPTS

WIDGETS = Path(ndviz.widgets.__file__).parent
DECLARATION = re.compile(
    r"^(?:export )?(?:async )?(?:function|class|const|let) (\w+)", re.MULTILINE
)


def repeated_names(paths):
    texts = [(WIDGETS / path).read_text("utf-8") for path in ("dom.js", *paths)]
    names = Counter(name for text in texts for name in DECLARATION.findall(text))
    assert names["mount"] >= 1
    return [name for name, count in names.items() if count > 1]


@pytest.mark.parametrize("folder", sorted({path.parent.name for path in WIDGETS.glob("*/*.js")}))
def test_the_modules_of_a_widget_declare_different_names(folder):
    paths = [path.relative_to(WIDGETS) for path in (WIDGETS / folder).glob("*.js")]
    assert repeated_names(paths) == []


def test_a_name_that_is_declared_twice_is_noticed():
    assert "clamp" in repeated_names(["slices/elements.js", "slices/elements.js"])


def test_every_module_of_the_slice_explorer_is_bundled():
    modules = {f"slices/{path.name}" for path in (WIDGETS / "slices").glob("*.js")}
    assert modules - set(OFFLINE_SCRIPTS) == {"slices/types.js"}


def test_compacting_a_script_leaves_its_strings_alone():
    sources = [(WIDGETS / path).read_text("utf-8") for path in OFFLINE_SCRIPTS]
    code_lines = re.findall(r"^ *(?![ /*]|import ).*", "\n".join(sources), re.MULTILINE)
    without_types = re.sub(r"/\*\*.*?\*/", "", "\n".join(code_lines))
    strings = set(re.findall(r'"[^"\n]*"', without_types))
    compacted = script(*OFFLINE_SCRIPTS)
    assert '"go to 3, 40, 96:112"' in strings
    assert [text for text in strings if text not in compacted] == []
