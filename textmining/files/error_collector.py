"""Reading on past a faulty part of a well-formed file, so that its sender can mend all of them at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from typing import Any, Self, TypeVar

from msgspec import Struct

from textmining.files.syntax import shaped
from textmining.model import FormatError

T = TypeVar("T")
S = TypeVar("S", bound=Struct)
MAX_FAULTS = 100


class _Enough(Exception):
    pass


class Faults:
    """On leaving its block, raises the first fault that was noted, with the others as its `later`."""

    def __init__(self) -> None:
        self._found: list[FormatError] = []
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, FormatError):
            self._found.append(error)
        if self._found and isinstance(error, FormatError | _Enough | None):
            first, *later = self._found[:MAX_FAULTS]
            raise FormatError(first.fault, first.place, first.message, later, not (error or self._stopped)) from None

    def note(self, error: FormatError, *, stopped: bool = False) -> None:
        """With `stopped`, it left something unread."""
        self._found += [error, *error.later]
        self._stopped |= stopped
        if len(self._found) > MAX_FAULTS:
            raise _Enough

    def each(self, read: Callable[[Any, str], T], items: Iterable[Any], name: str) -> Iterator[T]:
        """Those that can be read. An item's place is `name` and its number."""
        for number, item in enumerate(items, 1):
            try:
                yield read(item, f"{name} {number}")
            except FormatError as error:
                self.note(error)

    def shaped(self, value: Any, blank: S, parts: Mapping[str, Struct], place: str) -> S:
        """JSON in the shape of `blank`. `parts` has a blank for each kind of list in it.

        A blank stands in for whatever is faulty, so that the parts within and after it are read, under their numbers.
        """
        try:
            return shaped(value, type(blank), place)
        except FormatError:
            fields = value if isinstance(value, dict) else {}
        names = [name for name in blank.__struct_fields__ if name in parts and isinstance(fields.get(name), list)]
        try:
            own = shaped(fields | {name: [] for name in names} if names else value, type(blank), place)
        except FormatError as error:
            self.note(error)
            own = copy(blank)
        for name in names:
            stem, items = f"{place}, {name.removesuffix('s')}", enumerate(fields[name], 1)
            setattr(own, name, [self.shaped(item, parts[name], parts, f"{stem} {number}") for number, item in items])
        return own


class _FirstOnly(Faults):
    def note(self, error: FormatError, *, stopped: bool = False) -> None:
        raise error from None


# For a server's response, which is refused for its first fault.
FIRST_ONLY = _FirstOnly()
