"""What two collections show as a whole: where they part, and which key to look at."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ndviz.analysis.comparison.divergence import diverging_key
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.renaming import Renaming, odd_ones_out
from ndviz.analysis.comparison.verdict import Verdict, noise_hint

Outcomes = Mapping[str, Verdict | str]
"""For each key, its verdict, or why there is none. A key with no verdict differs."""
NOT_COMPARED = "not compared"


def differs(outcome: Verdict | str) -> bool:
    return isinstance(outcome, str) or not outcome.close


def first_difference(outcomes: Outcomes) -> str | None:
    return next((key for key, outcome in outcomes.items() if differs(outcome)), None)


@dataclass(frozen=True)
class Keys:
    outcomes: Outcomes
    renamed: tuple[Hint, ...] = ()
    order: tuple[str, ...] = ()
    """The keys in actual's order, which says what is `first`. `outcomes` has expected's."""
    pairs: tuple[Renaming, ...] = ()
    """What the `renamed` hints say, as fields."""

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {key: one for key, one in self.outcomes.items() if isinstance(one, Verdict)}

    @cached_property
    def first(self) -> str | None:
        return first_difference({key: self.outcomes[key] for key in self.order or self.outcomes})

    @cached_property
    def diverges(self) -> str | None:
        return diverging_key(self.verdicts)

    @cached_property
    def paired(self) -> dict[str, Renaming]:
        """By its key on either side, each pair that differs in name."""
        return {key: pair for pair in self.pairs for key in (pair.actual_key, pair.expected_key)}

    @cached_property
    def odd(self) -> dict[str, str]:
        return odd_ones_out(self.pairs)

    @cached_property
    def lead(self) -> str | None:
        """The key to look at. One that differs only in name is never that."""
        if self.diverges is not None and not self.verdicts[self.diverges].close:
            return self.diverges
        if self.odd:
            return next(iter(self.odd))
        unpaired = (key for key in self.order or self.outcomes if key not in self.paired)
        return first_difference({key: self.outcomes[key] for key in unpaired})

    @property
    def lead_verdict(self) -> Verdict | None:
        return None if self.lead is None else self.verdicts.get(self.lead)

    @cached_property
    def noise(self) -> Hint | None:
        """If rounding is all that makes them differ."""
        verdicts = self.verdicts.values()
        if self.first is None or len(verdicts) < len(self.outcomes):
            return None
        is_noise = all(one.is_only_rounding for one in verdicts)
        return noise_hint([one for one in verdicts if one.max_abs]) if is_noise else None

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        """That one key differs only by rounding must not be taken for all of them."""
        verdicts = (self.verdicts[key] for key in (self.first, self.lead) if key in self.verdicts)
        lists = [[hint for hint in one.hints if hint.kind != "noise"] for one in verdicts]
        own = next(filter(None, lists), [self.noise] if self.noise else [])
        return (*own, *self.renamed)
