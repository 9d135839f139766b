"""The arrays of a file that holds several, by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ndviz.core.formatting import counted, one_line
from ndviz.sources.absent import AbsentSource
from ndviz.sources.source import Source


@dataclass(frozen=True, slots=True)
class Member:
    """One array of a file that holds several."""

    array: Callable[[], Any]
    """A function that returns the array for the user."""
    source: Callable[[], Any] | None = None
    """A function that returns a Source for pictures, if that is cheaper than the array."""
    effort: float = 0
    """Its size, as a fraction of what is quick to read. It is 0 if sampling would save nothing."""

    @classmethod
    def unreadable(cls, absent: Source) -> Self:
        def refuse() -> None:
            raise ValueError(absent.absent)

        return cls(refuse, lambda: absent)

    @classmethod
    def failed(cls, reason: str) -> Self:
        """Make a member that cannot be read, and whose shape is not known either."""
        return cls.unreadable(AbsentSource((None,), np.dtype(object), reason))

    @classmethod
    def holding(cls, array: Any) -> Self:
        return cls(lambda: array)

    @classmethod
    def attempt(cls, read: Callable[[], Any]) -> Self:
        """Read a member now. If that fails, the other members of the file can still be read."""
        try:
            return cls.holding(read())
        except Exception as error:
            return cls.failed(cause_of(error))


class Archive(Mapping[str, Any]):
    """A read-only mapping of name to array, from `load`. Close it, or use it in a `with` block."""

    def __init__(
        self, path: Path, members: Mapping[str, Member], close: Callable[[], object] = lambda: None
    ) -> None:
        self._path = path
        self._members = members
        self._close = close
        self._is_open = True

    def __getitem__(self, name: str) -> Any:
        return self._read(name, self._members[name].array)

    def source(self, name: str) -> Any:
        """Return a member in the form that ndviz's own pictures read."""
        member = self._members[name]
        return self._read(name, member.source or member.array)

    def sources(self) -> Iterator[tuple[str, Any]]:
        """Yield each name with its `source`. If that cannot be opened, it says why."""
        for name in self:
            try:
                source = self.source(name)
            except (UnreadableError, ImportError) as error:
                if not self._is_open:
                    raise
                source = AbsentSource((None,), np.dtype(object), cause_of(error.__cause__ or error))
            yield name, source

    @property
    def is_large(self) -> bool:
        """Whether reading all of it would be slow, and a sample of each member quick."""
        return sum(member.effort for member in self._members.values()) > 1

    def part(self, names: Iterable[str]) -> "Archive":
        """Return an archive of some of the members. Closing it leaves this one open."""
        return Archive(self._path, {name: self._members[name] for name in names})

    def _read(self, name: str, reader: Callable[[], Any]) -> Any:
        with blaming(f"{name!r} in {str(self._path)!r}"):
            if not self._is_open:
                raise ValueError("the file has been closed")
            return reader()

    def __contains__(self, name: object) -> bool:
        return name in self._members

    # Mapping's __eq__ would read every array, and then fail to compare them.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def close(self) -> None:
        """Close the file. The arrays that were already taken from it keep working."""
        if self._is_open:
            self._is_open = False
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        names = [repr(name) for name in list(self)[:6]]
        if len(self) > len(names):
            names.append("...")
        return f"<{counted(len(self), 'array')} in {str(self._path)!r}: {', '.join(names)}>"


class UnreadableError(ValueError):
    """One line that names a file and says why it cannot be read."""


@contextmanager
def blaming(subject: str, verb: str = "read") -> Iterator[None]:
    """Turn any error inside the block into an UnreadableError that names the subject."""
    try:
        yield
    except UnreadableError:
        raise
    except ModuleNotFoundError as error:
        raise ImportError(f"cannot {verb} {subject}: {error}", name=error.name) from error
    except Exception as error:
        raise UnreadableError(f"cannot {verb} {subject}: {cause_of(error)}") from error


def cause_of(error: BaseException) -> str:
    """Return an error as one printable line, without the file that `blaming` named."""
    if isinstance(error, UnreadableError) and error.__cause__:
        return cause_of(error.__cause__)
    return one_line(error, 300) or type(error).__name__
