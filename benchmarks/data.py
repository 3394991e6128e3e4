"""The streams that benchmarks run on, each an EventBatch in time order."""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from streamrec.events.batch import Description, EventBatch, Kind
from streamrec.events.columns import slice_batch
from streamrec.events.files.choices import FileChoices
from streamrec.events.files.items import read_items
from streamrec.events.files.ratings import read_events

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
MOVIELENS, MOVIETWEETINGS = PUBLIC_SETS = "ml-latest-small", "movietweetings-100k"
RETAIL, DIGINETICA = SHOP_SETS = "online-retail", "diginetica"
_SUFFIXES = {MOVIELENS: "csv", MOVIETWEETINGS: "dat"}
_START = 1_600_000_000.0
_YEAR = 365 * 86_400
_AT_ONCE = 1_000_000
_GENRES = 20


def public_file(name: str, stem: str = "ratings") -> Path:
    """The `ratings` or `movies` file of one of PUBLIC_SETS."""
    return _existing(SHARED / name / f"{stem}.{_SUFFIXES[name]}")


@cache
def public(name: str) -> EventBatch:
    """The ratings of one of PUBLIC_SETS, or the interactions of one of SHOP_SETS."""
    if name in SHOP_SETS:
        return _interactions(_order_lines() if name == RETAIL else _clicks())
    return read_events(public_file(name), FileChoices(), None, print)


@cache
def catalogue(name: str) -> EventBatch:
    """The titles and genres of one of PUBLIC_SETS, or the titles of RETAIL, as ITEM events."""
    if name == RETAIL:
        return _product_titles()
    return read_items(public_file(name, "movies"), FileChoices(), print)


def in_test_visit() -> np.ndarray:
    """For each click of DIGINETICA, whether the published split tests on its visit."""
    return _clicks()["test"].to_numpy()


def first(events: EventBatch, count: int) -> EventBatch:
    return slice_batch(events, 0, count)


def as_interactions(events: EventBatch) -> EventBatch:
    """Each rating as an `interact` event of weight 1."""
    kinds = np.full(len(events), Kind.INTERACT, np.uint8)
    return replace(events, kinds=kinds, values=np.ones(len(events)))


def without_timestamps(events: EventBatch) -> EventBatch:
    return replace(events, timestamps=np.full(len(events), np.nan))


def by_user(events: EventBatch) -> EventBatch:
    """A public set in its file's order: by user, then item."""
    return events.take(np.lexsort([np.array(ids, int) for ids in (events.items, events.users)]))


def day_only(events: EventBatch) -> EventBatch:
    """Each timestamp cut to its day; events of one day stay in the order given."""
    days = events.timestamps // 86_400 * 86_400
    return replace(events, timestamps=days).take(np.argsort(days, kind="stable"))


def scaled(events: EventBatch, factor: float) -> EventBatch:
    return replace(events, values=events.values * factor)


def planted(seed: int = 0) -> EventBatch:
    """200,000 distinct random cells of 2,000 users × 500 items, unrounded and unclipped.

    3.5 + user and item biases (std 0.3 each) + a rank-5 term (std 0.8) + noise (std 0.3).
    """
    random = np.random.default_rng(seed)
    users, items = _random_cells(random)
    values = _planted_ratings(random, users, items, rank=5, bias=0.3, taste=0.8, noise=0.3)
    return _batch(users, items, values, _START + np.arange(len(values)))


def noise(seed: int = 0) -> EventBatch:
    """The same cells as `planted`, holding 3.5 + noise (std 1) and nothing to learn."""
    random = np.random.default_rng(seed)
    users, items = _random_cells(random)
    return _batch(users, items, random.normal(3.5, 1, len(users)), _START + np.arange(len(users)))


def long_tailed(
    ratings: int, users: int | None = None, items: int | None = None, seed: int = 0
) -> EventBatch:
    """Half-star ratings of distinct cells, in random order over three years.

    Activity is log-normal over users and Zipf-like over items. Each user draws half their items
    from one genre, and rates by planted biases and tastes. Unless given, there is a user for each
    50 ratings and 10·√ratings items. Every item is rated if `ratings` is at least `items`.
    Takes about 80 bytes a rating while it is made, and 35 afterwards.
    """
    random = np.random.default_rng(seed)
    users = users or max(ratings // 50, 20)
    items = items or max(round(10 * ratings**0.5), 2 * _GENRES)
    if ratings > users * items // 4:
        raise ValueError("too many ratings for so few users and items to stay long-tailed")
    user_rows, item_rows = np.divmod(_long_tailed_cells(random, ratings, users, items), items)
    values = _planted_ratings(random, user_rows, item_rows, rank=8, bias=0.4, taste=0.5, noise=0.6)
    stars = (np.round(2 * values) / 2).clip(0.5, 5)
    times = np.linspace(_START, _START + 3 * _YEAR, ratings).round()
    return _batch(user_rows, item_rows, stars, times)


def _existing(path):
    if not path.is_file():
        sys.exit(f"This benchmark reads {path}, which is missing; see docs/accuracy.md.")
    return path


@cache
def _order_lines():
    """The lines that have a customer and are not returns. The file is in time order."""
    lines = pl.read_csv(_existing(SHARED / RETAIL / "orders.csv.gz"), infer_schema=False)
    bought = lines.filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity").cast(int) > 0)
    return bought.select(
        user="CustomerID",
        item="StockCode",
        timestamp=pl.col("InvoiceDate").str.to_datetime("%Y-%m-%d %H:%M:%S").dt.epoch("s"),
        title=pl.col("Description").str.strip_chars(),
    )


@cache
def _clicks():
    path = _existing(SHARED / DIGINETICA / "clicks.csv.gz")
    return pl.read_csv(path, schema_overrides={"item": pl.String})


def _interactions(table):
    kinds = np.full(len(table), Kind.INTERACT, np.uint8)
    times = table["timestamp"].to_numpy().astype(float)
    users, items = table["user"].to_list(), table["item"].to_list()
    return EventBatch(kinds, users, items, np.ones(len(table)), times)


def _product_titles():
    """Some products were renamed; each keeps its first title, which tells nothing of the future."""
    products = _order_lines().unique("item", keep="first", maintain_order=True)
    count = len(products)
    return EventBatch(
        np.full(count, Kind.ITEM, np.uint8),
        [""] * count,
        products["item"].to_list(),
        np.zeros(count),
        np.full(count, np.nan),
        {at: Description(title) for at, title in enumerate(products["title"])},
    )


def _random_cells(random):
    return np.divmod(random.choice(2_000 * 500, 200_000, replace=False), 500)


def _long_tailed_cells(random, count, users, items):
    activity = random.lognormal(0, 1.2, users)
    activity /= activity.sum()
    covering = np.arange(min(items, count))
    cells = np.sort(random.choice(users, len(covering), p=activity) * items + covering)
    while missing := count - len(cells):
        who = np.repeat(np.arange(users), random.multinomial(missing, activity))
        # The inverse of the distribution function of a popularity ∝ 1 / (rank + 30).
        what = (30 * ((1 + items / 30) ** random.random(missing) - 1)).astype(np.int64)
        own_genre = random.random(missing) < 0.5
        what += own_genre * (who % _GENRES - what % _GENRES)
        cells = np.concatenate([cells, np.sort(who * items + what % items)])
        cells.sort(kind="stable")  # merges the two sorted runs
        cells = cells[np.concatenate([[True], cells[1:] != cells[:-1]])]
    random.shuffle(cells)
    return cells


def _planted_ratings(random, users, items, rank, bias, taste, noise):
    shape = users.max() + 1, items.max() + 1
    user_biases, item_biases = (random.normal(0, bias, n) for n in shape)
    p, q = (random.normal(0, (taste**2 / rank) ** 0.25, (n, rank)) for n in shape)
    values = random.normal(3.5, noise, len(users))
    for start in range(0, len(values), _AT_ONCE):
        piece = slice(start, start + _AT_ONCE)
        u, i = users[piece], items[piece]
        values[piece] += user_biases[u] + item_biases[i] + np.vecdot(p[u], q[i])
    return values


def _batch(users, items, values, timestamps) -> EventBatch:
    kinds = np.full(len(values), Kind.RATE, np.uint8)
    return EventBatch(kinds, _ids("user", users), _ids("item", items), values, timestamps)


def _ids(prefix, rows):
    names = np.array([f"{prefix}-{row}" for row in range(rows.max() + 1)], dtype=object)
    return names[rows].tolist()
