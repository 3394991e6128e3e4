"""From format 1, which kept features and weights by position, to format 2.

Fields that are named here or in format 1, and not in today's records, are no longer used.
Format 1 had no neighbour table: `Predictor.apply` links its slots.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamrec.model.state import State
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.records import Item, User
from streamrec.model.storage.tables import Model


def _doubles(names: str) -> list[tuple[str, Any]]:
    return [(name, "f8") for name in names.split()]


_CONTEXT = _doubles("""
    constant rare_item popularity new_user light_user user_bias mood item_bias leaning_by_item_bias
    leaning_squared item_bias_squared last_error_in_session in_session rare_item_bias
    mean_rater_bias noisy_user_item_bias noisy_user_mood last_error_just_now
    rated_items_bias_in_session leaning_by_popularity""")
_PRIORS = _doubles(
    "constant item_bias popularity short_term long_term "
    "taste taste_tilt activity activity_tilt content"
)
_TERMS = _doubles("level fit correction filters offset saturation")
_FOLD_IN = [("priors", _PRIORS), *_doubles("ageing era_fade"), ("terms", _TERMS)]
_ITEM = _doubles("fast_trend medium_trend slow_trend bias popularity first_seen")

# For each array, what its fields have become: another name, or other fields on the same bytes.
_FIELDS: dict[str, dict[str, Any]] = {
    "slots": {"emphasis": "activity_weight", "surprise": "innovation"},
    "users": {
        "visit": "age_at_last_event",
        "returning": "follows_erasure",
        "disordered": "is_out_of_order",
    },
    "items": {
        "standing": [("features", _ITEM), *_doubles("activity_norm taste_norm")],
        "evidence": "precision",
        "total": "residual_sum",
        "rater_bias": "mean_rater_bias",
        "rating_mass": "weighted_ratings",
        "activity_mass": "weighted_events",
        "returning": "follows_erasure",
    },
    "learned": {
        "context": [("context", _CONTEXT)],
        "fold_in": [("fold_in", _FOLD_IN)],
    },
    "learner.activity.core": {"erosion": "is_exact"},
    "learner.taste.core": {"erosion": "is_exact"},
}
# New arrays, and the old ones that hold their fields.
_SOURCES = {
    "clock": "totals",
    "spectra": "totals",
    "learner.activity.projection": "learner.activity.lens",
    "learner.taste.projection": "learner.taste.lens",
}
_COVARIANCES = {
    "learner.context": ("learner.tuning", "context", _CONTEXT),
    "learner.fold_in": ("learner.fold_in", "covariance", _FOLD_IN),
}
_LONG_CONFIRMED = 2**40  # events that support the stream time, which format 1 never doubted


def is_format_1(stored: State) -> bool:
    return int(stored.get("format", 1)) == 1


def rename(stored: State) -> State:
    state = stored | {new: stored[old] for new, old in _SOURCES.items() if old in stored}
    for name in _FIELDS.keys() & stored.keys():
        state[name] = stored[name].view(_renamed(name, stored[name].dtype))
    for new, (old, field, weights) in _COVARIANCES.items():
        if old in stored:
            state[new] = stored[old][field].flatten().view(weights)
    return state


@cache
def _renamed(array: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    fields: list[tuple[str, Any]] = []
    for name in dtype.names or ():
        new = _FIELDS[array].get(name, name)
        fields += [(new, dtype[name])] if isinstance(new, str) else new
    return np.dtype(fields)


def fill(model: Model, stored: State) -> None:
    model.clock.support = _LONG_CONFIRMED
    users, items = (changed_rows(model, stored, table) for table in ("users", "items"))
    model.users.column(User.rated_at)[users] = model.users.column(User.time)[users]
    chunk_lists.relink(model, users)
    model.items.column(Item.choices)[items] = model.items.column(Item.weighted_events)[items]


def changed_rows(model: Model, stored: State, table: str) -> NDArray[np.int32]:
    count = len(stored.get(table, ()))
    if count in (0, getattr(model.sizes, table)):
        return np.arange(count, dtype=np.int32)
    return stored[f"{table}.rows"]
