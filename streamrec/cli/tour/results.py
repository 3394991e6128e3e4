"""What the demo asks of the worker once the stream is learned, and how it shows the answers."""

import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import numpy as np

from streamrec.api import RecommendAnswer, Status
from streamrec.cli.output import notice, print_line, print_records, print_table
from streamrec.cli.tour.material import Material
from streamrec.client import Client
from streamrec.events.batch import EventBatch, Kind
from streamrec.events.columns import batch_from_events
from streamrec.events.fields import user_and_session
from streamrec.events.schema import Event
from streamrec.model.results import Recommendation, SimilarItem

NEWCOMER = "demo-newcomer"
_LISTED = 5


@dataclass(frozen=True)
class Newcomer:
    """A user's answers before and after their first event."""

    event: Event
    title: str
    before: RecommendAnswer
    after: RecommendAnswer
    seconds: float  # from publishing the event to an answer that reflects it


@dataclass(frozen=True)
class Results:
    material: Material
    seconds: float
    status: Status  # before the newcomer's event
    user: str | None
    recommended: list[Recommendation]
    similar: list[SimilarItem]  # to the newcomer's item
    newcomer: Newcomer | None

    def summary(self) -> dict[str, Any]:
        counts = ("events", "rejected", "ratings", "interactions", "users", "items", "drift")
        return {
            "generated": self.material.file is None,
            **{name: getattr(self.status, name) for name in counts},
            "seconds": self.seconds,
            "user": self.user,
            "recommended": self.recommended,
            "newcomer": self.newcomer,
        }

    def show(self) -> None:
        _print_results(self)

    def invite(self, url: str) -> None:
        _print_invitation(self, url, trickling=len(self.material.later) > 0)


def gather_results(
    material: Material, seconds: float, client: Client, send: Callable[[EventBatch], None]
) -> Results:
    """`send` publishes events and returns once the worker reflects them."""
    status = client.status()
    events = material.events
    active = np.flatnonzero((events.kinds == Kind.RATE) | (events.kinds == Kind.INTERACT))
    users = (user_and_session(events.users[at])[0] for at in active[::-1])
    user = next(filter(None, users), None)
    recommended = client.recommend(user, _LISTED, explain=True).items if user else []
    newcomer = _introduce_newcomer(events, status, client, send)
    similar = client.similar(newcomer.event.item or "", _LISTED).items if newcomer else []
    return Results(material, seconds, status, user, recommended, similar, newcomer)


def _introduce_newcomer(
    events: EventBatch, status: Status, client: Client, send: Callable[[EventBatch], None]
) -> Newcomer | None:
    trending = client.recommend(NEWCOMER, 4 * _LISTED)
    if not trending.items:
        return None
    liked = trending.items[-1]  # well known, yet not in the list that it is about to change
    before = client.recommend(NEWCOMER, _LISTED)
    event = Event("interact", NEWCOMER, liked.item, weight=1.0)
    if len(ratings := events.values[events.kinds == Kind.RATE]):
        event = Event(
            "rate", NEWCOMER, liked.item, rating=float(np.quantile(ratings, 0.99, method="higher"))
        )
    if status.stream_time > 0:  # today's date would age an old file's whole history
        event.timestamp = status.stream_time
    started = time.perf_counter()
    send(batch_from_events([event]))
    after = client.recommend(NEWCOMER, _LISTED)
    return Newcomer(event, _name(liked), before, after, time.perf_counter() - started)


def _print_results(results: Results) -> None:
    status = results.status
    held = {"ratings": status.ratings, "interactions": status.interactions}
    what = " and ".join(f"{count:,} {kind}" for kind, count in held.items() if count) or "nothing"
    print_line(
        f"Learned {what} from {status.users:,} users on {status.items:,} items "
        f"in {results.seconds:.1f} s, from the log to the worker."
    )
    if results.material.file is None:
        print_line("The ratings are generated, with planted tastes, and the films are invented.")
    if status.drift.rmse is not None and status.drift.baseline_rmse is not None:
        print_line(
            f"Recent error, predicting each rating before learning it: RMSE "
            f"{status.drift.rmse:.3f}; the baseline alone {status.drift.baseline_rmse:.3f}."
        )
    if results.recommended:
        print_line()
        rows = [
            {"Item": _name(one), "Predicted": _stars(one.rating), "Because of": _because(one)}
            for one in results.recommended
        ]
        print_records(rows, f"Recommended for {results.user}")
    if results.newcomer:
        _print_newcomer(results.newcomer, results.similar)


def _print_newcomer(newcomer: Newcomer, similar: list[SimilarItem]) -> None:
    if similar:
        print_line()
        rows = [(_name(entry), f"{entry.score:.2f}") for entry in similar]
        print_table(("Item", "Similarity"), rows, f"Similar to {newcomer.title}")
    rating = newcomer.event.rating
    deed = f"views {newcomer.title}" if rating is None else f"gives {newcomer.title} a {rating:g}"
    before, after = (
        [_name(entry) for entry in answer.items] for answer in (newcomer.before, newcomer.after)
    )
    after += [""] * (len(before) - len(after))
    print_line()
    print_table(
        (
            f"Before ({newcomer.before.source})",
            f"{1000 * newcomer.seconds:,.0f} ms later ({newcomer.after.source})",
        ),
        zip(before, after, strict=False),
        f"A new user {deed}",
    )


def _print_invitation(results: Results, url: str, trickling: bool) -> None:
    elsewhere = "" if url == "http://127.0.0.1:8000" else f" --url {url}"
    user = results.user or NEWCOMER
    as_argument = f"{'-- ' if user.startswith('-') else ''}{shlex.quote(user)}"
    notice("")
    notice(f"Serving on. Open the console at {url}/#{urlencode({'user': user})} or try:")
    notice(f"  streamrec recommend{elsewhere} --explain {as_argument}")
    notice(f"  curl '{url}/v1/recommend?user={NEWCOMER}'")
    notice(("More generated ratings trickle in. " if trickling else "") + "Ctrl-C stops the demo.")


def _name(entry: Recommendation | SimilarItem) -> str:
    return entry.title or entry.item


def _stars(rating: float | None) -> str | None:
    return None if rating is None else f"{rating:.1f}"


def _because(entry: Recommendation) -> str:
    reasons = [reason for reason in entry.because or () if reason.contribution > 0]
    if not reasons:
        return ""
    name, rating = reasons[0].title or reasons[0].item, reasons[0].rating
    return name if rating is None else f"{name}, rated {rating:g}"
