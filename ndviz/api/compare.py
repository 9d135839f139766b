"""Why two arrays differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.keys import NOT_COMPARED, Keys, Outcomes, differs, first_difference
from ndviz.analysis.comparison.limits import default_rtol
from ndviz.analysis.comparison.metadata import metadata_conflicts
from ndviz.analysis.comparison.renaming import Renaming, renamings
from ndviz.analysis.comparison.texts import objects_as_text
from ndviz.analysis.comparison.tolerance import Tolerance, checked_bound
from ndviz.analysis.comparison.verdict import Verdict, check_comparable, verdict_on
from ndviz.analysis.norms import Norms
from ndviz.api.options import current_style
from ndviz.api.result import Result
from ndviz.display.comparison.collection import collection_html, collection_text
from ndviz.display.comparison.view import verdict_html
from ndviz.display.comparison.wording import advice_text, verdict_text
from ndviz.display.progress import progress_bar
from ndviz.scene.checks import Style
from ndviz.sources.adapters import as_source
from ndviz.sources.derived import fields
from ndviz.sources.members import distinct_paths, is_collection, member_source, members
from ndviz.sources.source import Progress, Source

if TYPE_CHECKING:
    from ipywidgets import DOMWidget


class Comparison(Result):
    """What `compare` found. It is true if the arrays are `close`.

    `mismatches` counts the values beyond the tolerance. `max_abs` and `max_ulp` are the largest
    difference, absolute and in steps of the coarser type, and `worst` is the index of the first.
    A NaN, an infinity or a mask that has no match is infinitely far off. All four are `None` if
    the shapes differ. `hints` are the reasons that hold on every value, the simplest first.
    `rel_error` is the L2 norm of the difference over that of expected, and `cosine` that of the
    angle between the two. Both are over the cells that are finite in both, and `None` if undefined.

    For collections, `members` holds the comparison of each key that both have, and
    `first_difference` is the first key that differs, in actual's order. `worst` and `hints` are
    that key's; the other figures cover all keys, and are `None` if some key cannot be compared.
    `skipped` says why, for each such key. `diverges` is the first key, in expected's order, whose
    error is more than rounding explains, or `None`. Its hints stand in if the first key has none
    but rounding.

    It keeps the arrays, and draws them when it is first shown.
    """

    _renamed: tuple[Hint, ...] = ()
    _pairs: tuple[Renaming, ...] = ()
    _reference_order: tuple[str, ...] = ()
    _plain = False

    def __init__(self, outcome: Verdict | Outcomes, style: Style, plain: bool = False) -> None:
        self._outcome, self._style, self._plain = outcome, style, plain
        outcomes = {"": outcome} if isinstance(outcome, Verdict) else outcome
        verdicts = {key: one for key, one in outcomes.items() if isinstance(one, Verdict)}
        first = first_difference(outcomes)
        self._lead = None if first is None else verdicts.get(first)
        if isinstance(outcome, Verdict):
            self._lead, first = outcome, None
        self.first_difference = first
        self.skipped = {key: one for key, one in outcomes.items() if isinstance(one, str)}
        self.close = not any(map(differs, outcomes.values()))
        self.worst = self._lead.worst if self._lead else None
        self.mismatches: int | None = None
        self.max_abs: Any = None
        self.max_ulp: int | float | None = None
        counts = [one.found.mismatches for one in verdicts.values() if one.found]
        if len(counts) == len(outcomes):
            measured = [one for one in verdicts.values() if one.max_abs is not None]
            self.mismatches = sum(counts)
            self.max_abs = max((one.max_abs for one in measured), default=None)
            self.max_ulp = max((one.max_ulp or 0 for one in measured), default=None)

    @cached_property
    def _keys(self) -> Keys:
        outcomes = {} if isinstance(self._outcome, Verdict) else self._outcome
        order = [key for key in self._reference_order or outcomes if key in outcomes]
        ordered = {key: outcomes[key] for key in order}
        return Keys(ordered, self._renamed, tuple(outcomes), self._pairs)

    @property
    def hints(self) -> tuple[Hint, ...]:
        return (self._outcome if isinstance(self._outcome, Verdict) else self._keys).hints

    @property
    def diverges(self) -> str | None:
        return self._keys.diverges

    @property
    def rel_error(self) -> float | None:
        return None if self._norms is None else self._norms.rel_error

    @property
    def cosine(self) -> float | None:
        return None if self._norms is None else self._norms.cosine

    @cached_property
    def _norms(self) -> Norms | None:
        outcomes = [self._outcome] if isinstance(self._outcome, Verdict) else self._outcome.values()
        found = [one.measured for one in outcomes if isinstance(one, Verdict)]
        norms = [one.norms for one in found if one and one.gap]
        return sum(norms, Norms()) if norms and self.mismatches is not None else None

    @cached_property
    def members(self) -> Mapping[str, Comparison]:
        outcomes = {} if isinstance(self._outcome, Verdict) else self._outcome
        verdicts = ((key, one) for key, one in outcomes.items() if isinstance(one, Verdict))
        own = {key: Comparison(one, self._style, self._plain) for key, one in verdicts}
        return MappingProxyType(own)

    def explore(self) -> DOMWidget:
        """Explorers of both arrays and their difference, with one cursor and one viewport.

        For collections, those of the key that is drawn.

        >>> import ndviz as nv
        >>> views = nv.compare([[1, 2], [3, 4]], [[1, 2], [3, 5]]).explore()
        >>> [view.index for view in views.children]
        [(1, 1), (1, 1), (1, 1)]
        >>> views.close()
        """
        from ndviz.api.explore import explore
        from ndviz.widgets.comparison import linked_explorers

        lead = self._outcome if isinstance(self._outcome, Verdict) else self._keys.lead_verdict
        if lead is None:
            raise ValueError("there is no first pair of arrays that differ: use .members[key]")
        return linked_explorers(lead, explore, self._style, self._repr_html_)

    @cached_property
    def _html(self) -> str:
        if isinstance(self._outcome, Verdict):
            return str(verdict_html(self._outcome, self._style, self._plain))
        return str(collection_html(self._keys, self._style, self._plain))

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        if isinstance(self._outcome, Verdict):
            return verdict_text(self._outcome, self._plain)
        return collection_text(self._keys, self._plain)

    def _advice(self) -> str:
        """The tolerance that would pass, for a test that fails."""
        if isinstance(self._outcome, Verdict):
            return advice_text({"": self._outcome})
        return advice_text(self._outcome)

    @property
    def _page_width(self) -> int:
        return self._style.width

    def __bool__(self) -> bool:
        return self.close


def compare(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float = 0,
    equal_nan: bool = True,
    check_metadata: bool = True,
    width: int | None = None,
    plain: bool = False,
) -> Comparison:
    """Find whether, where and why two arrays differ. Mappings and records go key by key.

    Values match if `abs(actual - expected) <= atol + rtol * abs(expected)`. The default `rtol` is
    0 for integers, and else a few roundings of the coarser float type: 1.1e-13 for float64, and
    4.8e-7 for float32. Shapes are never broadcast. With `check_metadata`, units, column labels,
    coordinates or axis names that both arrays have must agree too.

    `width` is the room for the picture, in pixels. A `plain` report, for an exercise, leaves out
    what needs a knowledge of floats: tolerances, relative errors and ULP.

    >>> import numpy as np, ndviz as nv
    >>> x = np.array([[1, 5], [2, 9]])
    >>> c = nv.compare(x.T, x)
    >>> bool(c), c.mismatches, c.max_abs, c.worst
    (False, 2, 3, (0, 1))
    >>> c.hints[0].text
    'the axes are permuted: actual is expected.transpose(1, 0)'
    """
    style = current_style(None, None, width)
    relative = None if rtol is None else checked_bound("rtol", rtol)
    absolute = checked_bound("atol", atol)

    def rule(a: Source, b: Source, progress: Progress | None) -> Verdict:
        usual = default_rtol(a.dtype, b.dtype)
        tolerance = Tolerance(usual if relative is None else relative, absolute, bool(equal_nan))
        return verdict_on(a, b, tolerance, progress)

    return comparison_by(rule, actual, expected, style, bool(check_metadata), bool(plain))


def comparison_by(
    rule: Callable[[Source, Source, Progress | None], Verdict],
    actual: Any,
    expected: Any,
    style: Style,
    check_metadata: bool,
    plain: bool = False,
) -> Comparison:
    def judge(a: Any, b: Any) -> Verdict:
        a, b = objects_as_text(as_source(a), as_source(b))
        check_comparable(a, b)
        with progress_bar(a) as progress:
            verdict = rule(a, b, progress)
        conflicts = metadata_conflicts(a, b) if check_metadata else ()
        return replace(verdict, conflicts=conflicts) if conflicts else verdict

    sides = [x if is_collection(x) else as_source(x) for x in (actual, expected)]
    keyed = [not isinstance(side, Source) or bool(side.dtype.names) for side in sides]
    if all(keyed):
        ours, theirs = map(_leaves, sides)
        result = Comparison(_by_key(ours, theirs, judge), style, plain)
        result._reference_order = tuple(theirs | ours)
        result._pairs = tuple(renamings(_only(ours, theirs), _only(theirs, ours), judge))
        result._renamed = tuple(pair.hint for pair in result._pairs)
    elif any(isinstance(side, Mapping) for side in sides):
        raise TypeError("cannot compare a mapping with one array: pick one of its values")
    else:
        result = Comparison(judge(*sides), style, plain)
    _ = result.hints  # Diagnose the values as they are now.
    return result


def _leaves(collection: Any) -> dict[str, Any]:
    def named() -> Iterator[tuple[str, Any]]:
        for key, item in (
            [("", collection)] if isinstance(collection, Source) else members(collection)
        ):
            if getattr(getattr(item, "dtype", None), "names", None):
                yield from fields(as_source(item), f"{key}." if key else "")
            else:
                yield key, item

    return dict(distinct_paths(named()))


def _only(leaves: dict[str, Any], others: dict[str, Any]) -> dict[str, Source]:
    return {key: member_source(leaf) for key, leaf in leaves.items() if key not in others}


def _by_key(
    actual: dict[str, Any], expected: dict[str, Any], judge: Callable[[Any, Any], Verdict]
) -> Outcomes:
    outcomes: dict[str, Verdict | str] = {}
    for key in actual | expected:
        if key not in actual or key not in expected:
            outcomes[key] = f"only in {'actual' if key in actual else 'expected'}"
        elif actual[key] is not None or expected[key] is not None:
            try:
                outcomes[key] = judge(actual[key], expected[key])
            except (TypeError, ValueError) as error:
                outcomes[key] = f"{NOT_COMPARED}: {error}"
    return outcomes
