"""A list of arrays by name, over an explorer of the one that is chosen."""

from collections.abc import Callable, Iterable
from typing import Any

from ipywidgets import Dropdown, VBox


class Chooser(VBox):  # type: ignore[misc]
    """`explorer` is the one in sight. Choosing another array closes it."""

    def __init__(
        self, names: Iterable[str], first: str | None, explore: Callable[[str], Any]
    ) -> None:
        self._explore, options = explore, list(names)
        self.choice = Dropdown(
            options=options, value=first or options[-1], layout={"width": "auto"}
        )
        self.explorer = explore(self.choice.value)
        super().__init__([self.choice, self.explorer])
        self.choice.observe(self._show, "value")

    def _show(self, change: Any) -> None:
        old, self.explorer = self.explorer, self._explore(change["new"])
        self.children = (self.choice, self.explorer)
        old.close()

    def close(self) -> None:
        if self.comm is not None:
            for widget in (*self.children, self.layout):
                widget.close()
        super().close()
