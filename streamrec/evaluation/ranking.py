"""The ranking protocol: before something a user went on to like, ask for ten unseen items."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamrec.errors import InvalidInput
from streamrec.evaluation.progress import Progress, silent
from streamrec.evaluation.ratings import UNKNOWN, Ids, Rows
from streamrec.events.batch import EventBatch, Kind

LIST_LENGTH = 10


class Activity:
    """A stream's ratings and interactions, which a "step" counts, with users and items as rows."""

    def __init__(self, events: EventBatch) -> None:
        self.events = events
        self.positions = np.flatnonzero(np.isin(events.kinds, (Kind.RATE, Kind.INTERACT)))
        self.user_ids = Ids(filter(None, events.users))
        self.item_ids = Ids(filter(None, events.items))
        self.users = self.user_ids.rows(events.users)[self.positions]
        self.items = self.item_ids.rows(events.items)[self.positions]
        steps = np.arange(len(self.positions))
        shape = len(self.user_ids), len(steps)
        self._by_user = sparse.csr_array((np.ones(len(steps), bool), (self.users, steps)), shape)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def first_steps(self) -> Rows:
        """Each item's first step; past the end for an item that is only described."""
        first = np.full(len(self.item_ids), len(self))
        np.minimum.at(first, self.items, np.arange(len(self)))
        return first

    @cached_property
    def new_steps(self) -> Rows:
        """The steps whose item is new to their user, in order."""
        _, new = np.unique(self.users * len(self.item_ids) + self.items, return_index=True)
        return np.sort(new)

    def history(self, step: int) -> Rows:
        """The earlier steps of this step's user."""
        user, starts = self.users[step], self._by_user.indptr
        steps: Rows = self._by_user.indices[starts[user] : starts[user + 1]]
        return steps[: np.searchsorted(steps, step)]

    def queries(self, count: int, seed: int = 0) -> Rows:
        """A sample of the second half's steps where a user liked an item new to them.

        To like is to interact, or to rate at or above the median rating.
        """
        values = self.events.values[self.positions]
        rated = self.events.kinds[self.positions] == Kind.RATE
        liked = ~rated | (values >= np.median(values[rated])) if rated.any() else ~rated
        new = self.new_steps
        steps = new[liked[new] & (new >= len(self) // 2)]
        if not len(steps):
            raise InvalidInput(
                "there is nothing to rank: in the second half of the stream nobody interacts "
                "with an item new to them, or rates one at or above the median"
            )
        return sample(steps, count, seed)


def sample(steps: Rows, count: int, seed: int) -> Rows:
    """At most `count` of these steps, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(steps)[:count])


class Ranker(Protocol):
    def top(self, step: int, n: int, include_seen: bool = False) -> Rows:
        """Item rows for the user of `step`, best first, knowing only what came before it.

        Steps are asked in ascending order.
        """
        ...


class Lists(NamedTuple):
    """One ranker's answers."""

    steps: Rows
    items: Rows  # a row for each step, with UNKNOWN past the end of a short list
    seconds: float


class RankingScore(NamedTuple):
    ndcg: float
    ndcg_error: float  # the standard error from sampling the queries
    hit_rate: float
    coverage: float  # the share of all items that some list held
    seconds: float


def rank(
    activity: Activity, queries: Rows, rankers: Mapping[str, Ranker], progress: Progress = silent
) -> dict[str, RankingScore]:
    """Score each ranker on the same queries, by where it lists the item of each."""
    wanted = list(activity.items[queries, None])
    return {
        name: score(activity, ask(name, ranker.top, queries, LIST_LENGTH, progress), wanted)
        for name, ranker in rankers.items()
    }


def ask(
    name: str, top: Callable[[int, int], Rows], queries: Rows, n: int, progress: Progress = silent
) -> Lists:
    started = perf_counter()
    lists = np.full((len(queries), n), UNKNOWN)
    with progress(f"Ranking with {name}", len(queries)) as advance:
        for listed, step in zip(lists, queries.tolist(), strict=True):
            best = top(step, n)
            listed[: len(best)] = best
            advance(1)
    return Lists(queries, lists, perf_counter() - started)


def hits(activity: Activity, lists: Lists, wanted: Sequence[Rows]) -> NDArray[np.bool_]:
    """Where each list holds a wanted item. An item with no activity yet is a miss for all."""
    found = [np.isin(listed, items) for listed, items in zip(lists.items, wanted, strict=True)]
    return np.array(found) & (activity.first_steps[lists.items] < lists.steps[:, None])


def score(activity: Activity, lists: Lists, wanted: Sequence[Rows]) -> RankingScore:
    """`wanted` holds the distinct items that each list should have begun with."""
    discounts = 1 / np.log2(2 + np.arange(lists.items.shape[1]))
    ideal = np.array([discounts[: len(items)].sum() for items in wanted])
    gains = hits(activity, lists, wanted) @ discounts / ideal
    return RankingScore(
        ndcg=float(gains.mean()),
        ndcg_error=float(gains.std() / np.sqrt(len(gains))),
        hit_rate=float(np.mean(gains > 0)),
        coverage=len(np.unique(lists.items[lists.items != UNKNOWN])) / len(activity.item_ids),
        seconds=lists.seconds,
    )
