"""The state of a list that is being made, and the score of its candidates."""

from typing import Annotated

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float64, Int32, Int64, Record
from streamrec.compiled.tables import Rows, Tables
from streamrec.compiled.vectors import LANES, prefetch, prefetch_whole
from streamrec.linalg import network
from streamrec.linalg.network import Network
from streamrec.model.items import terms
from streamrec.model.items.terms import Terms
from streamrec.model.ranking import interests, tallies
from streamrec.model.ranking.best import Best
from streamrec.model.ranking.features import FEATURES, INPUTS, Evidence, write_features
from streamrec.model.ranking.interests import EXPERTS, LASTING_KEPT, RECENT_KEPT, Interests
from streamrec.model.ranking.marks import Marks, mark_of
from streamrec.model.ranking.priors import prior
from streamrec.model.ranking.search import Search
from streamrec.model.ranking.tallies import LINKING_ITEMS, Part, Tallies
from streamrec.model.rating.fold_in import FoldIn
from streamrec.model.rating.profile import Profile, entries_after, entry_at
from streamrec.model.storage.tables import Model

MOST_CANDIDATES = 320
TEXT_ITEMS = 6  # the user's latest, whose tags and title words are looked for
_TEXT_KEPT = 0.6  # with each later item
_RARE_TERM = 48  # items that have it, at most


class Listed(Record):
    item: Int64
    score: Float64
    rating: Float64


class Count(Record):
    candidates: Int64
    trending: Int64  # they come first
    new: Int64  # those that the user has not interacted with, which come before the others


class Ranker(Tables):
    model: Model
    profile: Profile
    interests: Interests
    marks: Marks
    best: Best
    search: Search
    tallies: Tallies
    terms: Terms
    network: Network  # has a row of features for each candidate
    count: Count
    candidates: Annotated[Rows[Int32], MOST_CANDIDATES]
    priors: Annotated[Rows[Float64], MOST_CANDIDATES]
    listed: Rows[Listed]

    def __init__(self, fold: FoldIn, index: Terms) -> None:
        model, marks = fold.model, Marks(model=fold.model)
        heap = Best(marks=marks)
        super().__init__(
            model=model,
            profile=fold.profile,
            interests=Interests(fold),
            marks=marks,
            best=heap,
            search=Search(heap),
            tallies=Tallies(model=model, marks=marks, best=heap, terms=index),
            terms=index,
            network=Network(len(EXPERTS), INPUTS, MOST_CANDIDATES),
        )
        least = [feature.least for feature in FEATURES.values()]
        self.network.limits.least[: len(least)] = least
        self.reserve(MOST_CANDIDATES)

    def reserve(self, length: int) -> None:
        """Make room for a list so long."""
        if length > len(self.listed):
            self.best.entries.reserve(length)
            self.listed.reserve(length)

    def resize(self, items: int) -> None:
        self.marks.items.resize(items)
        self.terms.spans.resize(items)
        self.search.index.resize(items)


@step
def gather_evidence(ranker: Ranker) -> None:
    """From the user's items, each as far as it is wanted. Score with it, or forget it."""
    profile, wanted, model = ranker.profile, ranker.interests.wanted, ranker.model
    places = min(ranker.interests.situation.places, LINKING_ITEMS)
    for place in range(places):
        tallies.fetch_row(model, entry_at(profile, place).item)
    interests.aim(ranker.interests)
    last = 1 / max(min(profile.subject.given, LINKING_ITEMS), 1)  # a request's have no order
    recent = lasting = text = not_yet_last = 1.0
    for place in range(places):
        item_row, amount = entry_at(profile, place).item, float(wanted[place])
        if entries_after(profile, place):
            last, text = max(not_yet_last, 0.0), text * _TEXT_KEPT
            recent, lasting = recent * RECENT_KEPT, lasting * LASTING_KEPT
        # After a faint event, the one before it partly counts as the last too.
        not_yet_last -= last * min(abs(amount), 1.0) if amount else last
        if amount:
            part = Part(amount * last, amount * recent, amount * lasting)
            tallies.add_row(ranker.tallies, item_row, part)
        if entries_after(profile, place) < TEXT_ITEMS:
            terms.ask(ranker.terms, item_row, amount * text)
    tallies.add_two_hops(ranker.tallies)
    for place in range(places):
        if entries_after(profile, place) < TEXT_ITEMS:
            tallies.add_shared_terms(ranker.tallies, entry_at(profile, place).item, _RARE_TERM)


@step
def forget_evidence(ranker: Ranker) -> None:
    tallies.clear(ranker.tallies)
    for place in range(min(ranker.interests.situation.places, LINKING_ITEMS)):
        terms.stop_asking(ranker.terms, entry_at(ranker.profile, place).item)


@step
def score_candidates(ranker: Ranker) -> None:
    """Uses the evidence up. `score_at` then has the results."""
    model, count = ranker.model, ranker.count.candidates
    for item_row in ranker.candidates[:count]:
        prefetch_whole(model.items, item_row)
        prefetch_whole(model.link_rows, item_row)
        prefetch(model.vectors, item_row * model.shape.width)
        prefetch(model.vectors, item_row * model.shape.width + LANES)
    for at in range(count):
        item_row = int(ranker.candidates[at])
        item, mark = model.items[item_row], mark_of(ranker.marks, item_row)
        evidence = Evidence(
            ranker.interests,
            ranker.interests.situation,
            item_row,
            item,
            min(item.choices, 1.0),
            model.link_rows[item_row].events,
            ranker.tallies.entries[mark.tally],
            model.slots[mark.own_slot],
            mark.place,
            terms.cosine(ranker.terms, item_row) if model.sizes.content else 0.0,
        )
        write_features(ranker.network.alternatives[at].inputs, evidence)
        ranker.priors[at] = prior(evidence)
    network.score(ranker.network, ranker.interests.situation.expert, count)
    forget_evidence(ranker)


@step
def score_at(ranker: Ranker, at: int) -> float:
    return ranker.network.alternatives[at].score + ranker.priors[at]


@step
def list_best(ranker: Ranker, first: int, count: int, shift: float) -> int:
    """Put the heap's sorted entries in the list from a place on, with `shift` added to their
    scores. Returns the list's length."""
    for at in range(count):
        listed, entry = ranker.listed[first + at], ranker.best.entries[at]
        listed.item, listed.score = entry.item, entry.score + shift
    return first + count
