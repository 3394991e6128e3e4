"""The compiled side of each query. Arguments and results too large to pass are in `Queries`."""

import math
from typing import Annotated

from streamrec.compiled.decorators import kernel, step
from streamrec.compiled.records import Flag, Float64, Int32, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.model import clock
from streamrec.model.items.terms import Terms
from streamrec.model.ranking import candidates, index, interests, lists, marks, reasons, similar
from streamrec.model.ranking.ranker import Ranker, gather_evidence
from streamrec.model.ranking.together import Together, list_together
from streamrec.model.rating import fold_in, leverage, scale
from streamrec.model.rating.fold_in import FoldIn
from streamrec.model.rating.leverage import Leverage
from streamrec.model.rating.profile import MAX_ENTRIES, Profile, add_basket
from streamrec.model.storage.history import is_held, slot_before
from streamrec.model.storage.records import RATED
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
    together: Together
    pairs: Annotated[Rows[Pair], PAIRS_AT_ONCE]
    contributions: Annotated[Rows[Float64], MAX_ENTRIES]  # of each entry of the profile
    parts: Rows[Float64]  # see `reasons.write_parts`
    rated_slots: Rows[Int32]

    def __init__(self, model: Model, terms: Terms) -> None:
        fold = FoldIn(Profile(model=model))
        ranker = Ranker(fold, terms)
        super().__init__(
            model=model,
            fold=fold,
            leverage=Leverage(fold),
            ranker=ranker,
            together=Together(ranker=ranker),
        )

    def resize(self, items: int) -> None:
        self.fold.profile.is_given.resize(items)
        self.ranker.resize(items)
        self.together.ties.resize(items)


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
    for at in range(queries.fold.profile.subject.entries):
        queries.contributions[at] = 0.0
    fit = model.learned.fold_in.terms.fit
    leverage.solve(queries.leverage, 1.0, fit, fit)
    leverage.add_parts(queries.leverage, model.scale.spread, queries.contributions)


@kernel
def index_is_loose(queries: Queries) -> bool:
    return index.is_loose(queries.ranker.search.index)


@kernel
def begin_list(
    queries: Queries,
    excluded: int,
    allowed: int,
    seen: int,
    user_row: int,
    time: float,
    given: int,
    basket: int,
) -> None:
    """The kernels below then write items to `ranker.listed`, and return how many there are."""
    ranker = queries.ranker
    fold_in.fold_in(queries.fold, user_row, _when(queries.model, user_row, time), given)
    if basket:
        add_basket(ranker.profile, basket)
    marks.begin(ranker.marks, excluded, allowed)
    interests.find(ranker.interests)
    candidates.mark_history(ranker)
    candidates.include_seen(ranker, seen)


@kernel
def passes_filters(queries: Queries, item_row: int) -> bool:
    return marks.passes(queries.ranker.marks, item_row)


@kernel
def best_candidates(queries: Queries, n: int) -> int:
    ranker = queries.ranker
    gather_evidence(ranker)
    candidates.choose(ranker, ranker.marks.round.seen != 0)
    return lists.list_candidates(ranker, n)


@kernel
def next_by_search(queries: Queries, n: int) -> int:
    return lists.list_by_search(queries.ranker, n)


@kernel
def similar_candidates(queries: Queries, n: int, item_row: int) -> int:
    return similar.list_similar(queries.ranker, item_row, n)


@kernel
def next_similar(queries: Queries, n: int, item_row: int) -> int:
    return similar.list_next_similar(queries.ranker, item_row, n)


@kernel
def together_candidates(queries: Queries, n: int, basket: int) -> int:
    return list_together(queries.together, basket, n)


@kernel
def own_items(queries: Queries, n: int) -> int:
    return lists.list_own(queries.ranker, n)


@kernel
def next_newest(queries: Queries, n: int, among: int) -> int:
    return lists.list_newest(queries.ranker, n, among)


@kernel
def score_listed(queries: Queries, count: int) -> None:
    lists.score_listed(queries.ranker, count)


@kernel
def rate_listed(queries: Queries, count: int) -> None:
    for listed in queries.ranker.listed[:count]:
        estimate = fold_in.predict(queries.fold, listed.item)
        listed.rating = scale.on_scale(queries.model.scale, estimate.rating)


@kernel
def explain_list(queries: Queries, count: int) -> None:
    reasons.write_parts(queries.ranker, count, queries.parts)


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
