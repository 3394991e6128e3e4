"""The compiled side of each query. Arguments and results too large to pass are in `model.work`."""

import math

from streamrec.linalg.compiled import kernel, step
from streamrec.linalg.ridge import inner
from streamrec.linalg.tables import Tables
from streamrec.linalg.vectors import LANES, dot, lanes, load, store
from streamrec.model import clock, fold_in, profile, ranking, scale, top_n, votes
from streamrec.model.history import is_held, slot_before
from streamrec.model.layout import CONTENT_WIDTH, RATED, SCALARS

_TASTE_LIKENESS = 0.5  # the weight of taste in a similarity, beside activity's and content's 1


@step
def _fold_in(model: Tables, user: int, time: float, given: int) -> None:
    profile.gather(model, user, time, given)
    fold_in.fit(model, time)


@step
def _when(model: Tables, user: int, time: float) -> float:
    return clock.present_for(model.totals, model.users[user]) if math.isnan(time) else time


@kernel
def predict_pairs(model: Tables, count: int, given: int) -> None:
    """Fill in `work.pairs`. A run of pairs with one user and time is folded in once."""
    user, time = -1, 0.0
    for at in range(count):
        pair = model.work.pairs[at]
        if pair.user != user or _when(model, user, pair.time) != time:
            user, time = pair.user, _when(model, pair.user, pair.time)
            _fold_in(model, user, time, given)
        rating, plain = fold_in.estimate(model, pair.item, time)
        pair.rating, pair.baseline = (
            scale.on_scale(model.scale, rating),
            scale.on_scale(model.scale, plain),
        )
        pair.std = fold_in.deviation(model, pair.item) * model.scale.spread
        person = model.users[user]
        pair.known_user = person.ratings + person.interactions > 0
        pair.known_item = model.items[pair.item].known


@kernel
def explain_prediction(model: Tables) -> None:
    """Write each gathered entry's part in the last prediction to `work.contributions`."""
    work = model.work
    fold_in.solve_weighted(model, 1.0, model.learned.fold_in[fold_in.FIT])
    for at in range(work.query.entries):
        work.contributions[at] = 0.0
    for row in range(work.query.folded):
        part = model.scale.spread * fold_in.leverage(model, row) * work.targets[row]
        work.contributions[work.folded[row].entry] = part


@step
def _rule_out(work: Tables, excluded: int) -> None:
    work.query.round += 1
    for at in range(excluded):
        work.marks[work.excluded[at]].round = work.query.round


@kernel
def best_items(
    model: Tables,
    user: int,
    like: int,
    time: float,
    n: int,
    given: int,
    excluded: int,
    candidates: int,
    include_seen: bool,
) -> int:
    """Write the best items for a user to `work.best`, or with `like` those most like that item."""
    work, time = model.work, _when(model, user, time)
    if like:
        _aim_at(model, like)
    else:
        _fold_in(model, user, time, given)
        ranking.prepare(model, user, time)
        ranking.merge_directions(model)
    _rule_out(work, excluded)
    work.marks[like].round = work.query.round
    if not include_seen:
        for at in range(given):
            work.marks[work.given[at].item].round = work.query.round
        slot = model.users[user].last_slot
        while slot:
            if is_held(model, model.slots[slot]):
                work.marks[model.slots[slot].item].round = work.query.round
            slot = slot_before(model, slot)
    found = top_n.search(model, n, candidates)
    if not like:
        for at in range(found):
            rating = fold_in.estimate(model, work.best[at].item, time)[0]
            work.best[at].rating = scale.on_scale(model.scale, rating)
    return found


@step
def _aim_at(model: Tables, item: int) -> None:
    """Make the score an item's likeness to this one: the weighted mean of their cosines."""
    work, query, shape = model.work, model.work.query, model.shape
    votes.clear(work)
    query.entries = 0
    store(query.standing_weights, 0, load(query.standing_weights) * 0.0)
    directions, start = work.directions, ranking.DIRECTIONS * (shape.width + CONTENT_WIDTH)
    for lane in range(0, shape.width, LANES):
        weight = _TASTE_LIKENESS if lane < shape.activity_start else 1.0
        store(directions, start + lane, lanes(model.vectors, item * shape.width + lane) * weight)
    for lane in range(SCALARS):
        directions[start + lane] = 0.0
    store(directions, start + shape.width, lanes(model.content, item * CONTENT_WIDTH))
    total, begin = 1e-9, start
    for end in (
        start + shape.activity_start,
        start + shape.width,
        start + shape.width + CONTENT_WIDTH,
    ):
        total += math.sqrt(inner(directions, begin, directions, begin, end - begin))
        begin = end
    for at in range(start, begin, LANES):
        store(directions, at, lanes(directions, at) * (1 / total))


@kernel
def explain_ranking(model: Tables, user: int, item: int, time: float) -> None:
    """Write each gathered entry's part in an item's score in the last list."""
    work, query, shape = model.work, model.work.query, model.shape
    count, contributions = min(query.entries, profile.RANKED_EVENTS), work.contributions
    for at in range(query.entries):
        contributions[at] = 0.0

    # Through the taste that was folded in: the dual form, for the item's own lanes alone.
    fold_in.estimate(model, item, _when(model, user, time))
    for lane in range(SCALARS):
        work.features[lane] = 0.0
    fold_in.solve_weighted(model, 0.0, 1.0)
    for row in range(query.folded):
        part = query.weights[ranking.LIKING] * fold_in.leverage(model, row) * work.targets[row]
        contributions[work.folded[row].entry] = part

    start, width = shape.activity_start, shape.width
    for age in range(count):
        entry = work.entries[work.order[age]]
        here, there = entry.item * width + start, item * width + start
        activity = inner(model.vectors, here, model.vectors, there, width - start)
        content = dot(
            lanes(model.content, entry.item * CONTENT_WIDTH),
            lanes(model.content, item * CONTENT_WIDTH),
        )
        for direction, cosine in enumerate((activity, activity, content)):
            weight = query.weights[ranking.RECENT + direction] * query.shrinks[direction]
            part = weight * ranking.KEPT[direction] ** profile.entries_after(query, age) * cosine
            contributions[work.order[age]] += part * votes.appetite(model, entry)

    votes.cast(model, user, 0, count)
    whole, cast = ranking.vote_score(model, item), work.marks[item].far
    if cast:
        for age in range(min(count, votes.VOTING_ITEMS)):
            votes.cast(model, user, age, age + 1)
            contributions[work.order[age]] += whole * work.marks[item].far / cast


@kernel
def list_ratings(model: Tables, user: int) -> int:
    """Write the slots of a user's ratings to `work.candidates`, the last to arrive first."""
    count, slot = 0, model.users[user].last_slot
    while slot:
        if model.slots[slot].kind == RATED and is_held(model, model.slots[slot]):
            model.work.candidates[count] = slot
            count += 1
        slot = slot_before(model, slot)
    return count
