"""Items' titles, tags and attributes."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamrec.model.items.attributes import Attributes
from streamrec.model.items.terms import Terms, codes_of
from streamrec.model.state import State

_Entries = list[tuple[int, str | None, tuple[str, ...]]]
_decode = msgspec.msgpack.Decoder(_Entries).decode


def _folded(tags: Iterable[str]) -> set[str]:
    return set(map(str.casefold, tags))


class Catalogue:
    def __init__(self) -> None:
        self.titles: dict[int, str] = {}
        self.tags: dict[int, tuple[str, ...]] = {}
        self.attributes = Attributes()
        self.terms = Terms()
        self._tagged: dict[str, set[int]] = {}
        self._tagged_arrays: dict[str, NDArray[np.int32]] = {}
        self._changed: set[int] = set()

    def items(self) -> list[int]:
        return sorted(self.titles.keys() | self.tags.keys())

    def set(self, item: int, title: str | None, tags: tuple[str, ...]) -> None:
        self._set(item, title, tags)
        self._index_terms([item])

    def _index_terms(self, items: list[int]) -> None:
        if self.terms.is_wasteful:
            self.terms.clear()
            items = self.items()
        self.terms.set({i: codes_of(self.titles.get(i), self.tags.get(i, ())) for i in items})

    def _set(self, item: int, title: str | None, tags: tuple[str, ...]) -> None:
        for tag in _folded(self.tags.pop(item, ())):
            self._tagged[tag].discard(item)
            self._tagged_arrays.pop(tag, None)
            if not self._tagged[tag]:
                del self._tagged[tag]
        for tag in _folded(tags):
            self._tagged.setdefault(tag, set()).add(item)
            self._tagged_arrays.pop(tag, None)
        self.titles.pop(item, None)
        if title:
            self.titles[item] = title
        if tags:
            self.tags[item] = tags
        self._changed.add(item)

    def with_any_of(self, tags: Iterable[str]) -> NDArray[np.int32]:
        """The items that have one of these tags, in any case; an item may come more than once."""
        found = [np.empty(0, np.int32)]
        for tag in self._tagged.keys() & _folded(tags):
            if tag not in self._tagged_arrays:
                self._tagged_arrays[tag] = np.fromiter(self._tagged[tag], np.int32)
            found.append(self._tagged_arrays[tag])
        return np.concatenate(found)

    def titled(self, text: str) -> Iterator[int]:
        """The items whose title has every word of `text`, in any case."""
        first, *others = text.casefold().split() or [""]
        for item, title in self.titles.items():
            if first in (folded := title.casefold()) and all(word in folded for word in others):
                yield item

    def snapshot(self) -> State:
        return self._state(self.items()) | self.attributes.snapshot()

    def take_changes(self) -> State:
        state = self._state(sorted(self._changed))
        self._changed.clear()
        return state | self.attributes.take_changes()

    def _state(self, items: list[int]) -> State:
        entries = [(item, self.titles.get(item), self.tags.get(item, ())) for item in items]
        return (
            {"catalogue": np.frombuffer(msgspec.msgpack.encode(entries), np.uint8)} if items else {}
        )

    def apply(self, state: State) -> None:
        self.attributes.apply(state)
        if "catalogue" in state:
            entries = _decode(state["catalogue"].data)
            for entry in entries:
                self._set(*entry)
            self._index_terms([item for item, _, _ in entries])
            self._changed.clear()
