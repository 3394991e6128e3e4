"""The lists of a site's pages. docs/rules.md describes the filters that they share."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from streamrec.errors import InvalidInput
from streamrec.events.columns import id_column
from streamrec.events.fields import (
    check_id,
    check_timestamp,
    user_and_session,
)
from streamrec.model import clock, queries
from streamrec.model.filters import MAX_BASKET, MAX_RANKED, Filters, Id
from streamrec.model.holder import REASONS, Holder
from streamrec.model.lister import NO_ITEMS, Entry, Lister, Visitor
from streamrec.model.ranking import reasons
from streamrec.model.ranking.marks import ALL_SEEN
from streamrec.model.rating.profile import Subject
from streamrec.model.results import (
    Reason,
    Recommendation,
    Recommendations,
    SimilarItem,
)
from streamrec.model.rules.checking import Rules, rules_of, whole_number
from streamrec.model.rules.matching import Matcher
from streamrec.model.rules.ordering import arrange
from streamrec.model.rules.selection import Selection, select
from streamrec.model.settings import ModelSettings
from streamrec.model.sources import Again, Latest, Similar, Source, Together
from streamrec.model.storage.records import Item, Totals, User

_USERS_AT_ONCE = 1000  # in one piece of `all_lists`
_CERTAIN = 30.0  # as the logarithm of odds: a chance just below 1
_read_entries = Subject.packing(Subject.entries).unpack_from
_read_totals = Totals.packing(Totals.events, Totals.ratings).unpack_from


class Pages(Holder):
    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings)
        self._lister, self._matcher = Lister(self._queries), Matcher(self._catalogue, self._index)
        self._best = Source(self._lister)
        self._subject, self._totals = self._profile.subject.memory(), self._model.totals.memory()

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        items: Iterable[Id] | None = None,
        timestamp: Any = None,
        ratings: Mapping[Any, float] | None = None,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The best items. `ratings` and `items`, the latest last, count for this call alone."""
        time, rules = check_timestamp(timestamp), rules_of(filters)
        if items is not None:
            rules = rules.without(names := _item_ids(items, MAX_BASKET))
        with self._lock:
            rated = () if ratings is None else self._give(ratings)
            basket = NO_ITEMS if items is None else self._known(names)
            visitor = Visitor(self._visitor_row(user, session), time, rated, basket)
            listed = self._recommendations(self._list(self._best, visitor, rules, n))
            if explain and listed:
                self._explain_list(listed, rated)
            return listed

    def similar(
        self,
        item: Id,
        n: int = 10,
        *,
        user: Id | None = None,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> list[SimilarItem]:
        """The items most like this one in audience, taste and content; none for an unknown one."""
        n, rules = whole_number("n", n), rules_of(filters)
        with self._lock:
            row = self._item_row(check_id(item, "item"), 0)
            visitor = Visitor(self._visitor_row(user, session))
            n *= self._model.items[row].known
            best = self._list(Similar(self._lister, row), visitor, rules, n)
            return [self._listed(other, _chance(score)) for other, score in best]

    def together(
        self,
        items: Iterable[Id],
        n: int = 10,
        *,
        user: Id | None = None,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """What is bought with these items; nothing if none of them is known."""
        n, rules, names = whole_number("n", n), rules_of(filters), _item_ids(items, MAX_BASKET)
        with self._lock:
            visitor, basket = Visitor(self._visitor_row(user, session)), self._known(names)
            source, n = Together(self._lister, basket), n if len(basket) else 0
            return self._recommendations(self._list(source, visitor, rules.without(names), n))

    def again(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The user's own items that they are most likely to want again."""
        rules = rules_of(filters)
        rules = rules._replace(seen=rules.seen or ALL_SEEN)
        with self._lock:
            row = self._visitor_row(user, session)
            # As of their next visit: within this one, what they have just had would rank last.
            held = self._model.users[row]
            time = max(clock.present_for(self._model.clock, held), held.time + clock.DAY)
            source = Again(self._lister, row)
            return self._recommendations(self._list(source, Visitor(row, time), rules, n))

    def latest(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        session: Id | None = None,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """The newest items first. For someone with a history, the best of the newest tenth lead."""
        rules = rules_of(filters)
        with self._lock:
            held = self._model.users[row := self._visitor_row(user, session)]
            source = Latest(self._lister, held.ratings + held.interactions > 0)
            return self._recommendations(self._list(source, Visitor(row), rules, n))

    def rank(
        self, items: Iterable[Id], user: Id | None = None, *, session: Id | None = None
    ) -> Recommendations:
        """The same items, the best first. Unknown ones come last, in the order given."""
        names = _item_ids(items, MAX_RANKED)
        with self._lock:
            rows = self._items.look_up(names)
            is_known = self._model.items.column(Item.known)[rows]
            self._lister.begin(Visitor(self._visitor_row(user, session)), None, NO_ITEMS, ALL_SEEN)
            best = self._lister.scored(rows[is_known].tolist())
            unknown = [name for name, known in zip(names, is_known, strict=True) if not known]
            lowest = best[-1][1] - 1 if best else 0.0
            listed = self._recommendations(best + [(0, lowest)] * len(unknown))
        for entry, name in zip(listed[len(best) :], unknown, strict=True):
            entry.item = name
        return listed

    def all_lists(self, n: int = 10, **filters: Unpack[Filters]) -> Iterator[dict[str, list[Any]]]:
        """`recommend` for every user with a history, but not for sessions, in pieces of columns.

        The model may learn meanwhile. Each list is of the model as it is at that moment.
        """
        n, rules = whole_number("n", n), rules_of(filters)
        with self._lock:
            self._select(rules)  # so that a fault shows before anything is written
            column = self._model.users.column
            users = np.flatnonzero(column(User.ratings) + column(User.interactions))
        starts = range(0, len(users), _USERS_AT_ONCE)
        return (self._lists_of(users[at : at + _USERS_AT_ONCE].tolist(), rules, n) for at in starts)

    def _lists_of(self, users: list[int], rules: Rules, n: int) -> dict[str, list[Any]]:
        names, titles, selected_at = self._items.names, self._catalogue.titles, None
        columns: dict[str, list[Any]] = {
            name: [] for name in ("user", "position", "item", "score", "title")
        }
        for row in users:
            with self._lock:
                user, _ = user_and_session(self._users.names[row])
                if user is None:  # a session, or erased since
                    continue
                if selected_at != (_read_totals(self._totals), self._index.layout):
                    selection = self._select(rules)
                    selected_at = _read_totals(self._totals), self._index.layout
                best = self._arrange(self._best, Visitor(row), rules, selection, n)
                items, scores = zip(*best, strict=True) if best else ((), ())
                columns["item"] += map(names.__getitem__, items)
                columns["title"] += map(titles.get, items)
            columns["user"] += [user] * len(best)
            columns["position"] += range(rules.offset + 1, rules.offset + 1 + len(best))
            columns["score"] += scores
        return columns

    def _known(self, names: list[str]) -> NDArray[np.int32]:
        """The rows of the known items, each where it came last."""
        rows = self._items.look_up([*dict.fromkeys(names[::-1])][::-1])
        known: NDArray[np.int32] = rows[self._model.items.column(Item.known)[rows]]
        return known

    def _list(self, source: Source, visitor: Visitor, rules: Rules, n: int) -> list[Entry]:
        return self._arrange(source, visitor, rules, self._select(rules), whole_number("n", n))

    def _select(self, rules: Rules) -> Selection:
        self._lister.tighten_index()
        return select(rules, self._items, self._matcher)

    def _arrange(
        self, source: Source, visitor: Visitor, rules: Rules, selection: Selection, n: int
    ) -> list[Entry]:
        self._lister.begin(visitor, selection.allowed, selection.excluded, rules.seen)
        n = min(n, len(self._items.names))
        return arrange(source, rules, selection, self._matcher, n) if n else []

    def _recommendations(self, best: list[Entry]) -> Recommendations:
        names, title = self._items.names, self._catalogue.titles.get
        _, has_ratings = _read_totals(self._totals)
        ratings = self._lister.ratings([i for i, _ in best]) if has_ratings else [None] * len(best)
        listed = Recommendations(
            [
                Recommendation(names[item], score, rating, title(item))
                for (item, score), rating in zip(best, ratings, strict=True)
            ]
        )
        if _read_entries(self._subject)[0]:
            listed.source = "personal"
        return listed

    def _explain_list(self, listed: Recommendations, given: Sequence[str]) -> None:
        self._lister.put([self._items.rows[entry.item] for entry in listed])
        self._queries.parts.reserve(size := len(listed) * reasons.COLUMNS)
        queries.explain_list(self._queries, len(listed))
        table = self._queries.parts.array[:size].reshape(-1, reasons.COLUMNS)
        for entry, parts in zip(listed, table, strict=True):
            found: dict[str, Reason] = {}
            for place in np.argsort(-parts, kind="stable").tolist():
                if parts[place] < reasons.SMALLEST or len(found) == REASONS:
                    break
                if place == reasons.OWN_COLUMN:
                    reason = Reason(entry.item, None, float(parts[place]), entry.title)
                else:
                    reason = self._reason(self._profile.order[place], parts[place], given)
                found.setdefault(reason.item, reason)
            entry.because = list(found.values())


def _item_ids(items: Iterable[Id], most: int) -> list[str]:
    is_long = isinstance(items, Sized) and len(items) > most
    if is_long or len(names := id_column("items", items)) > most:
        raise InvalidInput(f"`items` may have at most {most:,} ids")
    return names


def _chance(log_odds: float) -> float:
    odds = math.exp(min(log_odds, _CERTAIN))
    return odds / (1 + odds)
