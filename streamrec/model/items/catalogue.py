"""Items' titles, tags and attributes."""

import msgspec
import numpy as np

from streamrec.model.items.attributes import Attributes
from streamrec.model.items.terms import Terms, codes_of
from streamrec.model.items.titles import TitleSearch
from streamrec.model.state import State

_Entries = list[tuple[int, str | None, tuple[str, ...]]]
_decode = msgspec.msgpack.Decoder(_Entries).decode


def _folded(tags: tuple[str, ...]) -> dict[str, list[str]]:
    return {"tags": [*dict.fromkeys(map(str.casefold, tags))]} if tags else {}


class Catalogue:
    def __init__(self) -> None:
        self.titles: dict[int, str] = {}
        self.tags: dict[int, tuple[str, ...]] = {}
        self.attributes = Attributes()
        self.terms = Terms()
        self.folded_tags = Attributes()  # for rules, under the name "tags"; it is not stored
        self.title_search = TitleSearch(self.titles)
        self._changed: set[int] = set()

    def items(self) -> list[int]:
        return sorted(self.titles.keys() | self.tags.keys())

    def set(self, item: int, title: str | None, tags: tuple[str, ...]) -> None:
        self._set(item, title, tags)
        self._index([item])

    def _index(self, items: list[int]) -> None:
        self.folded_tags.replace({item: _folded(self.tags.get(item, ())) for item in items})
        if self.terms.is_wasteful:
            self.terms.clear()
            items = self.items()
        self.terms.set({i: codes_of(self.titles.get(i), self.tags.get(i, ())) for i in items})

    def _set(self, item: int, title: str | None, tags: tuple[str, ...]) -> None:
        self.titles.pop(item, None)
        self.tags.pop(item, None)
        if title:
            self.titles[item] = title
        if tags:
            self.tags[item] = tags
        self.title_search.note(item)
        self._changed.add(item)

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
            self._index([item for item, _, _ in entries])
            self._changed.clear()
