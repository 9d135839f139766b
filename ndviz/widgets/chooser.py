"""A list of arrays by name, over an explorer of the one that is chosen."""

from collections.abc import Callable, Iterable
from typing import Any

from ipywidgets import Dropdown, VBox


class Chooser(VBox):  # type: ignore[misc]
    """A drop-down list above `explorer`. Choosing another array closes that and opens a new one."""

    def __init__(
        self, names: Iterable[str], first: str | None, explore: Callable[[str], Any]
    ) -> None:
        self._explore = explore
        options = list(names)
        self.choice = Dropdown(
            options=options, value=first or options[-1], layout={"width": "auto"}
        )
        self.explorer = explore(self.choice.value)
        super().__init__([self.choice, self.explorer])
        self.choice.observe(self._show, "value")

    def _show(self, change: Any) -> None:
        old = self.explorer
        self.explorer = self._explore(change["new"])
        self.children = (self.choice, self.explorer)
        old.close()

    def close(self) -> None:
        if self.comm is not None:
            for widget in (*self.children, self.layout):
                widget.close()
        super().close()
