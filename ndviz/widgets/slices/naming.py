"""What the explorer calls its array and its overlays, and how copied code refers to them."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ndviz.scene.expressions import Spelling
from ndviz.scene.variables import name_among
from ndviz.scene.view import View
from ndviz.sources.members import is_collection
from ndviz.tracing.code import bracketed
from ndviz.widgets.arguments import Argument

# These are not valid Python, so copied code that has one fails, and never draws another array.
_ARRAY = "<array>"
_OVERLAY = "<overlay>"
_LABELS = "<labels>"
_LONGEST_NAME = 80


class Overlays:
    """What was given as `overlay`: one array, a list of them, or a mapping by name."""

    def __init__(self, given: Argument) -> None:
        value = given.value
        is_empty_list = isinstance(value, list | tuple) and not value
        self._is_many = is_collection(value) or is_empty_list
        self._keys = [str(key) for key in value] if isinstance(value, Mapping) else None
        self._arrays = given.items() if self._is_many else [given]

    def names(self) -> list[str] | None:
        """None for a mapping: its layers already have its keys as their names, and keep those."""
        if self._is_many and self._keys is not None:
            return None
        pairs = zip(self._arrays, self._placeholders(), strict=True)
        return [_name(array.code(), placeholder) for array, placeholder in pairs]

    def code(self) -> str:
        pairs = zip(self._arrays, self._placeholders(), strict=True)
        codes = [array.code() or placeholder for array, placeholder in pairs]
        if not self._is_many:
            return codes[0]
        if self._keys is None:
            return f"[{', '.join(codes)}]"
        entries = (f"{key!r}: {code}" for key, code in zip(self._keys, codes, strict=True))
        return f"{{{', '.join(entries)}}}"

    def forget_computations(self) -> None:
        for array in self._arrays:
            array.forget_computation()

    def _placeholders(self) -> list[str]:
        if not self._is_many:
            return [_OVERLAY]
        return [f"<overlay {number}>" for number in range(len(self._arrays))]


@dataclass(frozen=True, slots=True)
class Naming:
    """The arguments of `explore` that are too large for copied code to spell out."""

    array: Argument
    overlays: Overlays | None = None
    labels: Argument | None = None
    member: str | None = None
    """The key of the array that is shown, if `array` is a file of several."""

    def named(self, view: View) -> View:
        """The view, with its layers called by the code that gives them now."""
        names = [self._indexable(_name(self._array_code(), _ARRAY))]
        overlay_names = self.overlays.names() if self.overlays else None
        names += overlay_names or [layer.name for layer in view.layers[1:]]
        if names == [layer.name for layer in view.layers]:
            return view
        pairs = zip(view.layers, names, strict=True)
        return view.with_fields(layers=tuple(replace(layer, name=name) for layer, name in pairs))

    def spelling(self) -> Spelling:
        return Spelling(
            array=self._array_code() or _ARRAY,
            overlay=self.overlays.code() if self.overlays else _OVERLAY,
            labels=(self.labels and self.labels.code()) or _LABELS,
            module=self._module_name("ndviz"),
        )

    def _array_code(self) -> str | None:
        code = self.array.code()
        if code and self.member is not None:
            return f"{bracketed(code)}[{self.member!r}]"
        return code

    def _indexable(self, name: str) -> str:
        """The name in a form that takes NumPy's indices, which a list or a DataFrame does not."""
        value: Any = self.array.value
        if name == _ARRAY:
            return name
        if hasattr(type(value), "get_fdata"):  # This is an image of nibabel's.
            return f"{bracketed(name)}.get_fdata()"
        if isinstance(value, list | tuple | range) or not hasattr(type(value), "__getitem__"):
            return f"{self._module_name('numpy') or 'np'}.asarray({name})"
        return bracketed(name) + (".iloc" if hasattr(type(value), "iloc") else "")

    def _module_name(self, module: str) -> str | None:
        return name_among(self.array.scope.globals, sys.modules[module])


def overlays_of(given: Argument) -> Overlays | None:
    return None if given.value is None else Overlays(given)


def _name(code: str | None, placeholder: str) -> str:
    """A very long expression would push the value out of sight."""
    return code if code and len(code) <= _LONGEST_NAME else placeholder
