"""What `export` writes. Each table comes in parts, of which the first gives the columns."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from streamrec.events.batch import Kind
from streamrec.events.columns import events_from_batch
from streamrec.model.predictor import Predictor

Schema = Mapping[str, Any]

_NAMES = {"item": pl.String, "title": pl.String}
_LISTS = {
    "user": pl.String,
    "position": pl.Int32,
    "item": pl.String,
    "score": pl.Float64,
    "title": pl.String,
}
_EVENTS = {
    **dict.fromkeys(("type", "user", "session", "item"), pl.String),
    **dict.fromkeys(("rating", "weight"), pl.Float64),
    "action": pl.String,
    "timestamp": pl.Float64,
}
_ITEMS = {
    "item": pl.String,
    "title": pl.String,
    "tags": pl.List(pl.String),
    "hidden": pl.Boolean,
    "attributes": pl.String,  # JSON, since one name may hold values of several types
}


def lists(model: Predictor, **rules: Any) -> Iterator[pl.DataFrame]:
    return _parts(_LISTS, model.all_lists(**rules))


def events(model: Predictor) -> Iterator[pl.DataFrame]:
    time = (pl.col("timestamp") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    columns = (_columns(some, _EVENTS) for some in _stored(model, descriptions=False))
    return (part.with_columns(time) for part in _parts(_EVENTS, columns))


def items(model: Predictor) -> Iterator[pl.DataFrame]:
    def columns(some: list[Any]) -> dict[str, list[Any]]:
        texts = [msgspec.json.encode(one.attributes or {}).decode() for one in some]
        return _columns(some, _ITEMS) | {"attributes": texts}

    return _parts(_ITEMS, map(columns, _stored(model, descriptions=True)))


def vectors(model: Predictor) -> Iterator[pl.DataFrame]:
    whole = pl.DataFrame(model.item_vectors(), schema_overrides=_NAMES)
    return chain([whole.clear()], whole.iter_slices())


def _stored(model: Predictor, *, descriptions: bool) -> Iterator[list[Any]]:
    for batch in model.stored_events():
        wanted = ((batch.kinds == Kind.ITEM) == descriptions).nonzero()[0]
        if len(wanted):
            yield events_from_batch(batch.take(wanted))


def _columns(records: list[Any], schema: Schema) -> dict[str, list[Any]]:
    return {name: list(map(attrgetter(name), records)) for name in schema}


def _parts(schema: Schema, columns: Iterable[Mapping[str, Any]]) -> Iterator[pl.DataFrame]:
    yield pl.DataFrame(schema=schema)  # so that an empty table has its columns too
    for part in columns:
        yield pl.DataFrame(part, schema=schema)
