"""Each kind of answer, printed for a person."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from streamrec import api
from streamrec.cli.output import notice, print_line, print_records

_HEADERS = {"because": "Because of", "timestamp": "Time (UTC)", "time": "Time (UTC)"}
_FIRST = ("type", "item", "title")  # columns


def print_answer(answer: Any) -> None:
    match answer:
        case api.PredictAnswer():
            _print_prediction(answer)
        case api.Status():
            _print_status(answer)
        case api.ItemAnswer():
            _print_item(answer)
        case api.RecommendAnswer() | api.ListAnswer() | api.ItemsAnswer() if not answer:
            notice("Nothing to list: an id is unknown, or no item fits and passes the rules.")
        case api.Listing() if not answer:
            notice("There are none.")
        case _:
            if getattr(answer, "source", None) == "trending":
                notice("With no history to go by, these are the trending items.")
            _print_entries(list(answer))


def _print_entries(entries: list[Any], title: str | None = None) -> None:
    fields = entries[0].__struct_fields__
    names = dict.fromkeys([*(name for name in _FIRST if name in fields), *fields])
    records = [
        {_HEADERS.get(name, name.capitalize()): _shown(name, getattr(one, name)) for name in names}
        for one in entries
    ]
    print_records(records, title)


def _shown(name: str, value: Any) -> object:
    if value is None:
        return None
    if name == "because":
        return "; ".join(reason.title or reason.item for reason in value)
    if name in ("timestamp", "time") and value < datetime.max.replace(tzinfo=UTC).timestamp():
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S}"
    return value


def _print_prediction(answer: api.PredictAnswer) -> None:
    known = {"user": answer.known_user, "item": answer.known_item}
    notes = [f"baseline {answer.baseline:.2f}"]
    notes += [f"unknown {what}" for what, is_known in known.items() if not is_known]
    print_line(f"{answer.rating:.2f} ± {answer.std:.2f} ({', '.join(notes)})")
    if answer.because:
        print_line()
        _print_entries(answer.because, "Because of")


def _print_item(answer: api.ItemAnswer) -> None:
    if not answer.known:
        notice("The item is unknown.")
        return
    _print_lines(
        {
            "Item": answer.item,
            "Title": answer.title or "-",
            "Tags": ", ".join(answer.tags) or "-",
            "Attributes": msgspec.json.format(
                msgspec.json.encode(answer.attributes), indent=0
            ).decode(),
            "Hidden": "yes" if answer.hidden else "no",
            "Ratings": f"{answer.ratings:,}",
            "Interactions": f"{answer.interactions:,}",
        }
    )


def _print_status(status: api.Status) -> None:
    drift = status.drift
    lines = {
        "Model": f"{status.model}, "
        + (f"version {status.version}" if status.ready else "not loaded"),
        "Events": f"{status.events:,} read, {status.rejected:,} rejected"
        + (f", {status.dropped:,} dropped as outdated" if status.dropped else ""),
        "Ratings": f"{status.ratings:,}",
        "Interactions": f"{status.interactions:,}",
        "Users": f"{status.users:,}",
        "Items": f"{status.items:,}",
        "Lag": f"{status.lag:,} messages; up to date as of {status.model_age_seconds:,.1f} s ago",
        "Learner": "running" if status.learner_alive else "none in sight",
        "Drift": "ALARM" if drift.alarm else "no alarm",
    }
    if drift.rmse is not None and drift.baseline_rmse is not None:
        lines["Recent RMSE"] = f"{drift.rmse:.3f} (baseline alone {drift.baseline_rmse:.3f})"
    if drift.ndcg:
        ours, trending = drift.ndcg["streamrec"], drift.ndcg["trending"]
        lines["Recent NDCG"] = f"{ours:.3f} (trending alone {trending:.3f})"
    if status.problem:
        lines["Problem"] = status.problem
    _print_lines(lines)


def _print_lines(lines: dict[str, str]) -> None:
    for label, text in lines.items():
        print_line(f"{label:<14}{text}")
