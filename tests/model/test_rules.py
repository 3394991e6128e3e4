"""Every combination of rules, on every page, against a plain filter and sort."""

import itertools
import math
import random

import numpy as np
import pytest

from streamrec import InvalidInput, Recommender
from streamrec.model import filters
from streamrec.model.predictor import Predictor
from streamrec.model.rules import matching
from tests.model import plain_rules as plain
from tests.model.helpers import START, for_workers

ITEMS, WHOLE = 700, 10_000
VALUES = {
    "price": [0, 1, 2.5, 5, 10.0, 20, -3, "on request"],
    "in_stock": [True, True, False, 1, 0],
    "brand": [f"brand {number}" for number in range(12)],
    "regions": ["de", "fr", "uk", "DE"],
    "released": ["2023-12-31", "2024-01-01", "2024-06-30"],
    "tags": ["Tea", "tea", "CUPS", "cups", "Garden", "straße", "STRASSE"],
}
ACTIONS = ["view", "cart", "purchase", "dislike"]
RULES = ["only", "exclude", "tags", "where", "boost", "pin", "limit_per", "include_seen"]
PAGES = {
    "recommend": lambda model, user, n, **rules: model.recommend(user, n, **rules),
    "basket": lambda model, user, n, **rules: model.recommend(user, n, items=["1", "2"], **rules),
    "together": lambda model, user, n, **rules: model.together(["1", "2"], n, user=user, **rules),
    "similar": lambda model, user, n, **rules: model.similar("1", n, user=user, **rules),
    "again": lambda model, user, n, **rules: model.again(user, n, **rules),
    "latest": lambda model, user, n, **rules: model.latest(user, n, **rules),
}
ASKED_ABOUT = {"basket": {"1", "2"}, "together": {"1", "2"}, "similar": {"1"}}


def items(listed):
    return [entry.item for entry in listed]


class Shop:
    """A model, and in plain dictionaries what it has been told."""

    def __init__(self, size=ITEMS):
        self.random, self.model = random.Random(0), Recommender()
        self.catalogue, self.hidden, self.done = {}, set(), {}
        for number in range(size):
            self.change(str(number))
        for step in range(4 * size):
            user, item = f"u{step % 40}", str(int(size * self.random.random() ** 3))
            action = self.random.choice([*ACTIONS[:3] * 3, "dislike", None, "rate"])
            done = self.done.setdefault(user, {}).setdefault(item, set())
            if "dislike" in done or (action == "dislike" and done):
                continue
            done.add(action)
            if action == "rate":
                self.model.learn(user, item, 5, START + 60 * step)
            else:
                self.model.interact(user, item, timestamp=START + 60 * step, action=action)

    def change(self, item):
        rng, changes = self.random, {}
        for name, values in VALUES.items():
            if name in ("regions", "tags"):
                changes[name] = rng.sample(values, rng.randrange(3))
            elif rng.random() < 0.8:
                changes[name] = rng.choice([*values, None])
        tags, hidden = changes.pop("tags"), rng.random() < 0.03 and int(item) > 2
        self.model.describe(item, f"Thing {item}", tags, hidden, attributes=changes)
        merged = self.catalogue.get(item, {}) | changes | {"tags": tags or None}
        self.catalogue[item] = {name: one for name, one in merged.items() if one is not None}
        self.hidden = self.hidden - {item} | ({item} if hidden else set())

    def passing(self, user, rules):
        seen, tags = rules.get("include_seen") or [], rules.get("tags")
        return {
            item
            for item, held in self.catalogue.items()
            if item not in self.hidden
            and item in rules.get("only", self.catalogue)
            and item not in rules.get("exclude", ())
            and (not tags or plain.matches(held, {"tags": {"$in": tags}}))
            and plain.matches(held, rules.get("where", {}))
            and (seen is True or self.done.get(user, {}).get(item, set()) <= set(seen))
        }


@pytest.fixture(scope="module")
def shop():
    return Shop()


def any_operation(rng, name):
    values = [*VALUES[name], "unheard of", 7]
    match op := rng.choice(
        ["$eq", "$ne", *plain.COMPARE, "$in", "$nin", "$all", "$exists", "$not"]
    ):
        case "$eq" | "$ne":
            return {op: rng.choice([*values, None])}
        case "$in" | "$nin" | "$all":
            return {op: rng.sample([*values, None], rng.randrange(4))}
        case "$exists":
            return {op: rng.random() < 0.5}
        case "$not":
            return {op: any_operation(rng, name)}
    return {op: rng.choice([value for value in values if not isinstance(value, bool)])}


def any_where(rng, depth=2):
    name, draw = rng.choice([*VALUES]), rng.random()
    if depth and draw < 0.3:
        parts = [any_where(rng, depth - 1) for _ in range(2)]
        return rng.choice(
            [{"$and": parts}, {"$or": parts}, {"$not": parts[0]}, parts[0] | parts[1]]
        )
    if draw < 0.5:
        return {name: rng.choice(VALUES[name])}
    return {name: any_operation(rng, name) | (any_operation(rng, name) if draw > 0.9 else {})}


def any_rules(rng, names):
    ids = [*map(str, range(ITEMS)), "unknown"]
    every = {
        "only": set(rng.sample(ids, rng.choice([5, 300, 650]))),
        "exclude": set(rng.sample(ids, 50)),
        "tags": rng.sample(VALUES["tags"], 3),
        "where": any_where(rng),
        "boost": [
            {"where": any_where(rng, 1), "by": rng.choice([1e-6, 0.5, 2, 30, 1e6])}
            for _ in range(rng.randint(1, 3))
        ],
        "pin": dict(zip(rng.sample(ids, 4), rng.sample([1, 2, 3, 7, 11, 60, 900], 4), strict=True)),
        "limit_per": {name: rng.choice([1, 2, 30]) for name in rng.sample([*VALUES], 2)},
        "include_seen": rng.choice([True, rng.sample(ACTIONS, 2), rng.sample(ACTIONS, 3)]),
    }
    return {name: every[name] for name in names}


def test_where_finds_what_a_plain_filter_does_while_the_shop_changes():
    shop, rng, worker = Shop(150), random.Random(1), Predictor()
    worker.apply(for_workers(shop.model.snapshot()))
    shop.model.take_changes()
    lasting, sizes = [any_where(rng) for _ in range(10)], set()
    for turn in range(60):
        for _ in range(2500 if turn == 30 else rng.randrange(4)):
            shop.change(str(rng.randrange(150 + 4 * turn)))
        worker.apply(for_workers(shop.model.take_changes()))
        for where in [*lasting, *(any_where(rng) for _ in range(10))]:
            listed = shop.model.recommend(n=WHOLE, where=where)
            assert set(items(listed)) == shop.passing(None, {"where": where}), where
            assert worker.recommend(n=WHOLE, where=where) == listed
            sizes.add(len(listed))
    assert len(sizes) > 100


@pytest.mark.parametrize("page", PAGES)
def test_every_combination_of_rules(shop, page):
    rng, lengths = random.Random(page), []
    for count in range(len(RULES) + 1):
        for names in itertools.combinations(RULES, count):
            user = rng.choice([None, *[f"u{rng.randrange(40)}"] * 3])
            lengths.append(check_page(shop, page, user, any_rules(rng, names), rng))
    assert np.mean(np.array(lengths) > 3) > 0.3


def check_page(shop, page, user, rules, rng):
    def ask(n, **given):
        return PAGES[page](shop.model, user, n, **given)

    if page == "again":
        rules.setdefault("include_seen", True)
    passing = shop.passing(user, rules) - ASKED_ABOUT.get(page, set())
    ordering = {name: rules[name] for name in ("boost", "include_seen") if name in rules}
    ranked = ask(WHOLE, only=passing, **ordering)
    assert len(set(items(ranked))) == len(ranked)
    if page in ("again", "similar"):
        assert set(items(ranked)) <= passing
    else:
        assert set(items(ranked)) == passing

    pins = {item: at for item, at in rules.get("pin", {}).items() if item in passing}
    expected = plain.arranged(items(ranked), shop.catalogue, rules.get("limit_per", {}), pins)
    whole = ask(WHOLE, **rules)
    assert items(whole) == expected, rules
    scores = [entry.score for entry in whole]
    assert scores == sorted(scores, reverse=True)
    for n, offset in ((10, 0), (rng.randint(1, 20), rng.randrange(len(whole) + 2))):
        assert ask(n, offset=offset, **rules) == whole[offset : offset + n]
    return len(whole)


@pytest.mark.parametrize("seed", range(30))
def test_a_boost_adds_its_logarithm_to_the_score_of_every_candidate(shop, seed):
    rng, user = random.Random(seed), f"u{seed}"
    rules = any_rules(rng, ["boost", "exclude"])
    scores = {entry.item: entry.score for entry in shop.model.rank([*shop.catalogue], user)}

    def candidates(**given):
        listed = shop.model.recommend(user, WHOLE, **given)
        lifts = (plain.lift(shop.catalogue[e.item], given.get("boost", [])) for e in listed)
        bare = {e.item: e.score - lift for e, lift in zip(listed, lifts, strict=True)}
        chosen = {item for item in bare if bare[item] == pytest.approx(scores[item], abs=1e-4)}
        assert max(bare[item] for item in bare.keys() - chosen) < min(map(bare.get, chosen))
        return chosen

    unboosted = candidates(exclude=rules["exclude"])
    assert len(unboosted) >= 70
    assert candidates(**rules) >= unboosted


@pytest.mark.parametrize("page", ["again", "latest", "similar"])
def test_a_boost_multiplies_the_odds_on_other_pages(shop, page):
    def log_odds(**rules):
        listed = PAGES[page](shop.model, "u1", WHOLE, **rules)
        odds = (lambda p: math.log(p / (1 - p))) if page == "similar" else float
        return {entry.item: odds(entry.score) for entry in listed}

    boosts = [{"where": {"in_stock": True}, "by": 3}]
    before, after = log_odds(), log_odds(boost=boosts)
    for item in [*before][:15]:
        assert after[item] - before[item] == pytest.approx(plain.lift(shop.catalogue[item], boosts))


def test_a_boost_brings_up_items_that_were_no_candidates(shop):
    last = shop.model.recommend("u1", WHOLE)[-1].item
    shop.model.describe(last, attributes={"campaign": True})
    boost = [{"where": {"campaign": True}, "by": 1e9}]
    first, ranked = shop.model.recommend("u1", boost=boost)[0], shop.model.rank([last], "u1")[0]
    assert (first.item, first.score) == (last, pytest.approx(ranked.score + math.log(1e9)))


def test_a_flag_that_is_false_everywhere_is_no_fault_but_one_that_is_gone_is():
    model = Recommender()
    model.describe("a", attributes={"in_stock": True})
    assert items(model.recommend(where={"in_stock": True})) == ["a"]
    model.describe("a", attributes={"in_stock": False})
    assert model.recommend(where={"in_stock": True}) == []
    model.remove_item("a")
    with pytest.raises(InvalidInput, match="no item has the attribute 'in_stock'"):
        model.recommend(where={"in_stock": True})


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"price": 1}


def endless():
    where = {}
    where["$and"] = [where, where]
    return where


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"where": {"price": {"$lte ": 5}}}, "is no operator"),
        ({"where": {"price": {"lte": 5}}}, "'lte' is no operator"),
        ({"where": {"price": {}}}, "has no operator"),
        ({"where": {"$nor": [{"price": 1}]}}, "'\\$nor' is not"),
        ({"where": {"prise": {"$ne": 5}}}, "`where`: no item has .* did you mean 'price'"),
        ({"where": {"$or": [{"price": 5}, {"colour": "red"}]}}, "'colour'"),
        ({"where": {"$or": []}}, "one or more"),
        ({"where": {"$and": {"price": 1}}}, "one or more"),
        ({"where": {"regions": ["de", "fr"]}}, "a list goes with \\$in"),
        ({"where": {"regions": {"$in": "de"}}}, "takes a list"),
        ({"where": {"price": {"$lt": None}}}, "a number or a text"),
        ({"where": {"price": math.nan}}, "cannot be compared"),
        ({"where": {"price": 10**400}}, "cannot be compared"),
        ({"where": {"price": {"$exists": "no"}}}, "true or false"),
        ({"where": "price < 5"}, "must be an object"),
        ({"where": nested(filters.MAX_DEPTH + 1)}, "deep"),
        ({"where": endless()}, "deep"),
        ({"where": {"$or": [{"price": 1}] * (filters.MAX_CLAUSES + 1)}}, "clauses"),
        ({"where": {"$or": [{}] * 10**6}}, "clauses"),
        ({"where": {"price": {"$in": range(10**12)}}}, "values"),
        ({"boost": {"where": {}, "by": 2}}, "must be a list"),
        ({"boost": [{"where": {}, "by": 2}] * (filters.MAX_BOOSTS + 1)}, "at most"),
        ({"boost": [{"where": {}, "by": 0}]}, "`by` must be"),
        ({"boost": [{"where": {}, "factor": 2}]}, "`where` and `by`"),
        ({"boost": [{"where": {"brnd": "x"}, "by": 2}]}, "`boost`: no item has"),
        ({"pin": {"1": 0}}, "position"),
        ({"pin": {"1": 2, "2": 2}}, "two items"),
        ({"pin": ["1"]}, "must map"),
        ({"limit_per": {"brand": 0}}, "count"),
        ({"limit_per": {"maker": 1}}, "`limit_per`: no item has"),
        ({"offset": -1}, "offset"),
        ({"offset": filters.MAX_OFFSET + 1}, "offset"),
        ({"include_seen": ["veiw"]}, "'veiw'"),
        ({"include_seen": "false"}, "include_seen"),
    ],
)
def test_a_fault_is_named_on_every_page(shop, rules, message):
    for ask in PAGES.values():
        with pytest.raises(InvalidInput, match=message):
            ask(shop.model, "nobody", 10, **rules)
    with pytest.raises(InvalidInput, match=message):
        shop.model.all_lists(**rules)


def test_what_is_kept_of_conditions_is_bounded(shop, monkeypatch):
    monkeypatch.setattr(matching, "_KEPT_BYTES", 1 << 20)
    for price in range(100):
        where = {"price": {"$lt": price / 4}}
        listed = shop.model.recommend(n=WHOLE, where=where)
        assert set(items(listed)) == shop.passing(None, {"where": where})
    assert len(shop.model._matcher._kept) < 20
