"""What two collections show as a whole: where they diverge, and which key to look at."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ndviz.analysis.comparison.divergence import diverging_key
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.renaming import Renaming, odd_ones_out
from ndviz.analysis.comparison.verdict import Verdict, noise_hint

Outcomes = Mapping[str, Verdict | str]
"""The verdict on each key, or the reason why it has none. A key with no verdict differs."""
NOT_COMPARED = "not compared"


class NotCompared(str):
    """The reason why a key that both collections have could not be compared."""


def differs(outcome: Verdict | str) -> bool:
    return isinstance(outcome, str) or not outcome.close


@dataclass(frozen=True)
class Keys:
    outcomes: Outcomes
    """These are in expected's order, which decides where two runs diverge."""
    actual_order: tuple[str, ...] = ()
    """The same keys in actual's order, which decides the `first` difference."""
    renamings: tuple[Renaming, ...] = ()

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {key: one for key, one in self.outcomes.items() if isinstance(one, Verdict)}

    @cached_property
    def first(self) -> str | None:
        return self._first_difference(self.actual_order)

    def _first_difference(self, keys: Iterable[str]) -> str | None:
        return next((key for key in keys if differs(self.outcomes[key])), None)

    @cached_property
    def diverges(self) -> str | None:
        return diverging_key(self.verdicts)

    @cached_property
    def renaming_of(self) -> dict[str, Renaming]:
        """Each renaming, under both of its keys."""
        return {key: one for one in self.renamings for key in (one.actual_key, one.expected_key)}

    @cached_property
    def odd_ones_out(self) -> dict[str, str]:
        return odd_ones_out(self.renamings)

    @cached_property
    def highlighted(self) -> str | None:
        """The key to look at. A key that differs only in its name is never chosen."""
        if self.diverges is not None and not self.verdicts[self.diverges].close:
            return self.diverges
        if self.odd_ones_out:
            return next(iter(self.odd_ones_out))
        not_renamed = [key for key in self.actual_order if key not in self.renaming_of]
        return self._first_difference(not_renamed)

    @property
    def highlighted_verdict(self) -> Verdict | None:
        if self.highlighted is None:
            return None
        return self.verdicts.get(self.highlighted)

    @cached_property
    def noise_hint(self) -> Hint | None:
        """The hint for all the keys together, if they differ only by rounding."""
        verdicts = self.verdicts.values()
        if self.first is None or len(verdicts) < len(self.outcomes):
            return None
        if not all(verdict.is_only_rounding for verdict in verdicts):
            return None
        return noise_hint([verdict for verdict in verdicts if verdict.max_abs])

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        return (*self._hints_on_values(), *(renaming.hint for renaming in self.renamings))

    def _hints_on_values(self) -> list[Hint]:
        for key in (self.first, self.highlighted):
            if key in self.verdicts:
                # One key may differ only by rounding, but that must not be said of all of them.
                hints = [hint for hint in self.verdicts[key].hints if hint.kind != "noise"]
                if hints:
                    return hints
        if self.noise_hint:
            return [self.noise_hint]
        return []
