"""The compiled side of each query. Arguments and results too large to pass are in `Queries`."""

import math
from typing import Annotated

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.records import Flag, Float64, Int32, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.model import clock
from streamrec.model.ranking import reasons, score, search
from streamrec.model.ranking.score import Ranker
from streamrec.model.ranking.search import Search
from streamrec.model.rating import fold_in, leverage, scale
from streamrec.model.rating.fold_in import FoldIn
from streamrec.model.rating.leverage import Leverage
from streamrec.model.rating.profile import MAX_ENTRIES, Profile
from streamrec.model.storage.history import is_held, slot_before
from streamrec.model.storage.records import CHUNK_SLOTS, RATED, UNRATED
from streamrec.model.storage.tables import Model

PAIRS_AT_ONCE = 8192  # they stay in the cache


class Pair(Record):
    """A question, and then its answer."""

    user: Int32
    item: Int32
    time: Float64  # NaN for now
    rating: Float64
    std: Float64
    baseline: Float64
    known_user: Flag
    known_item: Flag


class Queries(Tables):
    model: Model
    fold: FoldIn
    leverage: Leverage
    ranker: Ranker
    search: Search
    pairs: Annotated[Rows[Pair], PAIRS_AT_ONCE]
    excluded: Rows[Int32]  # items
    contributions: Annotated[Rows[Float64], MAX_ENTRIES]  # of each entry of the profile
    rated_slots: Rows[Int32]

    def __init__(self, model: Model) -> None:
        fold = FoldIn(Profile(model=model))
        ranker = Ranker(fold)
        super().__init__(
            model=model, fold=fold, leverage=Leverage(fold), ranker=ranker, search=Search(ranker)
        )

    def resize(self, items: int) -> None:
        self.fold.profile.is_given.resize(items)
        self.ranker.votes.tallies.resize(items)
        self.search.closed_in.resize(items)
        self.search.index.resize(items)


@step
def _when(model: Model, user_row: int, time: float) -> float:
    return clock.present_for(model.clock, model.users[user_row]) if math.isnan(time) else time


@kernel
def predict_pairs(queries: Queries, count: int, given: int) -> None:
    """Answer the first `count` pairs. A run of them with one user and time is folded in once."""
    model, user_row, time = queries.model, -1, 0.0
    for pair in queries.pairs[:count]:
        if pair.user != user_row or _when(model, user_row, pair.time) != time:
            user_row, time = pair.user, _when(model, pair.user, pair.time)
            fold_in.fold_in(queries.fold, user_row, time, given)
        estimate, std = fold_in.predict_with_std(queries.fold, pair.item)
        pair.rating, pair.std = (
            scale.on_scale(model.scale, estimate.rating),
            std * model.scale.spread,
        )
        pair.baseline = scale.on_scale(model.scale, estimate.baseline)
        user = model.users[user_row]
        pair.known_user = user.ratings + user.interactions > 0
        pair.known_item = model.items[pair.item].known


@kernel
def explain_prediction(queries: Queries) -> None:
    """Write each entry's part in the last prediction to `contributions`."""
    model = queries.model
    _clear_contributions(queries)
    fit = model.learned.fold_in.terms.fit
    leverage.solve(queries.leverage, 1.0, fit, fit)
    leverage.add_parts(queries.leverage, model.scale.spread, queries.contributions)


@kernel
def recommend(
    queries: Queries,
    n: int,
    excluded: int,
    candidates: int,
    user_row: int,
    time: float,
    given: int,
    include_seen: bool,
) -> int:
    """Write a user's best items to `search.best`. Returns how many there are."""
    model = queries.model
    fold_in.fold_in(queries.fold, user_row, _when(model, user_row, time), given)
    score.aim_at_user(queries.ranker, True)
    score.keep_weights_sensible(queries.ranker)
    _open_search(queries, excluded)
    if not include_seen:
        for rating in queries.fold.profile.given[:given]:
            search.rule_out(queries.search, rating.item)
        chunk = model.users[user_row].last_slot // CHUNK_SLOTS
        while chunk:  # a removed item is in no list anyway
            for held in model.slots[chunk * CHUNK_SLOTS : (chunk + 1) * CHUNK_SLOTS]:
                search.rule_out(queries.search, held.item * (held.kind != UNRATED))
            chunk = model.chunks[chunk].previous
    found = search.find_best(queries.search, n, candidates)
    for listed in queries.search.best[:found]:
        listed.rating = scale.on_scale(
            model.scale, fold_in.predict(queries.fold, listed.item).rating
        )
    return found


@kernel
def similar(queries: Queries, n: int, excluded: int, candidates: int, item_row: int) -> int:
    """Likewise, the items most like one."""
    score.aim_at_item(queries.ranker, item_row)
    _open_search(queries, excluded)
    search.rule_out(queries.search, item_row)
    return search.find_best(queries.search, n, candidates)


@step
def _open_search(queries: Queries, excluded: int) -> None:
    search.open_all(queries.search)
    search.rule_out(queries.search, 0)
    for item_row in queries.excluded[:excluded]:
        search.rule_out(queries.search, item_row)


@kernel
def explain_recommendation(queries: Queries, item_row: int) -> None:
    """Write each entry's part in an item's score in the last list to `contributions`."""
    _clear_contributions(queries)
    reasons.add_parts(queries.ranker, queries.leverage, item_row, queries.contributions)


@step
def _clear_contributions(queries: Queries) -> None:
    for at in range(queries.fold.profile.subject.entries):
        queries.contributions[at] = 0.0


@kernel
def list_ratings(queries: Queries, user_row: int) -> int:
    """Write the slots of a user's ratings to `rated_slots`, the last to arrive first."""
    model, count = queries.model, 0
    slot = model.users[user_row].last_slot
    while slot:
        if model.slots[slot].kind == RATED and is_held(model, model.slots[slot]):
            queries.rated_slots[count] = slot
            count += 1
        slot = slot_before(model, slot)
    return count
