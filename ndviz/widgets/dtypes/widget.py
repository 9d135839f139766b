"""The dtype explorer: a thin shell around three panes that need no browser."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from traitlets import Dict, List, Unicode, observe, validate

from ndviz.analysis.dtypes.formats import as_dtype, as_number_type, number_types
from ndviz.analysis.dtypes.promotion import PYTHON_TYPES
from ndviz.core.formatting import printable
from ndviz.display.dtypes.bits import BitField
from ndviz.display.dtypes.card import card_of
from ndviz.display.dtypes.cast import cast_view
from ndviz.display.markup import render
from ndviz.scene.defaults import open_view
from ndviz.widgets.base import LiveView, script, stylesheet
from ndviz.widgets.dtypes.array_pane import ArrayPane
from ndviz.widgets.dtypes.number_pane import NumberPane
from ndviz.widgets.dtypes.promotion_pane import PromotionPane


class DtypeExplorer(LiveView[ArrayPane]):
    """The widget that `explore_dtype` returns.

    Attributes
    ----------
    dtype : str
        The type that the number is stored in or, for an array, the target of the cast. You can
        set it, and observe it.
    bits : str
        The bits of the number that is shown.
    stored : str
        Every digit of the value that those bits hold.

    Examples
    --------
    >>> import ndviz as nv
    >>> explorer = nv.explore_dtype(0.1, "float16")
    >>> explorer.dtype = "bfloat16"
    >>> explorer.stored
    '0.10009765625'
    >>> explorer.close()
    """

    _esm = script("dtypes/controls.js", "dtypes/number.js", "dtypes/array.js", "dtypes/explorer.js")
    _css = stylesheet("dtypes/explorer.css")

    dtype = Unicode()
    _types = List(Unicode(), [dtype.name for dtype in number_types()]).tag(sync=True)
    _python_types = List(Unicode(), list(PYTHON_TYPES)).tag(sync=True)
    _overview: Any = Dict().tag(sync=True)
    _frame: Any = Dict().tag(sync=True)

    def __init__(self, number: NumberPane, array: ArrayPane | None = None) -> None:
        self._number = number
        self._promotion = PromotionPane()
        super().__init__(array, dtype=(array.target if array else number.dtype).name)

    @property
    def bits(self) -> str:
        """The bits on view, highest first. There are none if no standard says what is stored."""
        return "".join(field["bits"] for field in self._frame["number"]["fields"])

    @property
    def stored(self) -> str:
        """Every digit of the value that those bits hold."""
        return str(self._frame["number"]["stored"])

    @validate("dtype")
    def _checked_dtype(self, proposal: Any) -> str:
        return as_number_type(proposal.value).name

    @observe("dtype")
    def _on_dtype(self, _: object) -> None:
        with self._lock, self.hold_sync():
            dtype = np.dtype(self.dtype)
            if self._model:
                if self._model.target != dtype:
                    self._model.set_target(dtype)
                self._overview = self._model.overview()
                self._inspect(after=True)
            self._number = self._number.retyped(dtype)
            self._error = ""
            self._publish()

    def _perform(self, request: dict[str, Any]) -> None:
        with self._lock:
            self._apply(**request)

    def _answer(self, request: dict[str, Any], error: str) -> None:
        with self._lock, self.hold_sync():
            self._publish()
            self._error = error

    def _apply(self, action: str, value: Any) -> None:
        number = self._number
        array = self._model
        if action == "promote":
            self._promotion = replace(self._promotion, **value)
        elif action == "target" or (action == "dtype" and not array):
            self.dtype = value
        elif action == "dtype":
            self._number = number.retyped(as_dtype(value))
        elif array and action == "point":
            array.point(*value["at"])
            self._inspect(after=value["after"])
        elif array and action == "cell":
            if not re.fullmatch(r"[\s\[(]*(-?\d{1,20}\b[\s,]*)*[\])]?", value["index"]):
                raise ValueError(
                    "An index is whole numbers with commas between them, such as 2, 0."
                )
            array.move(tuple(map(int, re.findall(r"-?\d+", value["index"]))))
            self._inspect(after=value["after"])
        else:
            moves: dict[str, Any] = {
                "type": number.typed,
                "flip": number.flipped,
                "step": number.stepped,
                "part": number.with_part,
            }
            self._number = moves[action](value)

    def _inspect(self, *, after: bool) -> None:
        """Show the element under the cursor in the number pane. The array is never written."""
        assert self._model
        value = self._model.source.value_at(self._model.index)
        if value is not np.ma.masked:
            self._number = self._number.holding(value)
            self._number = self._number.retyped(self._model.target if after else value.dtype)

    def _publish(self) -> None:
        self._frame = {
            "number": self._number.frame(),
            "promotion": self._promotion.frame(),
            "cells": self._model and self._model.page(),
        }

    def _static_html(self) -> str:
        if self._model:
            return cast_view(open_view(self._model.source), self._model.target).html
        number = self._frame["number"]
        fields = [BitField(**field) for field in number["fields"]]
        stored = printable(number["stored"], 1200)
        example = f"{printable(number['text'])} is stored as {stored} ({number['note']})."
        card = replace(card_of(self._number.dtype), fields=fields, example=example)
        return card.html() + str(render("dtype_number.html", rows=number["others"]))

    def __repr__(self) -> str:
        return f"<DtypeExplorer {self.dtype}: {self.bits} is {printable(self.stored, 60)}>"
