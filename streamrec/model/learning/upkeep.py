"""What Python does for the compiled loop: making room, slow revisions, and refits."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from numpy.typing import NDArray

from streamrec.compiled.decorators import kernel
from streamrec.linalg.factors import Route
from streamrec.model.factors import refit
from streamrec.model.factors.item_vectors import set_taste_unit, write_items
from streamrec.model.factors.matrices import FIRST_REFIT
from streamrec.model.items.content import ContentFit
from streamrec.model.items.neighbours import ROOM_FOR_AN_EVENT
from streamrec.model.learning import drift, erasure, mending
from streamrec.model.learning.learner import EVENTS_AT_ONCE, Learner
from streamrec.model.learning.loop import Outcome, learn_events
from streamrec.model.ranking import linking
from streamrec.model.ranking.index import Index
from streamrec.model.state import LEARNER_ONLY
from streamrec.model.storage import chunk_lists
from streamrec.model.storage.records import CHUNK_SLOTS
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model

_IN_BACKGROUND = 200_000  # events held, from which a refit would delay fresh events
_LAG = 8  # it is then swapped in after this fraction of the gap between refits,
_LONGEST_LAG = 65_536  # or so many revisions, which take some 50 ms to apply again
_GAP = 4  # refits are this fraction of the events apart, so they cost a constant for each event
_SHORTEST_GAP = 256  # but never less than this fraction of all that are held
_GAP_AFTER_DRIFT = 8  # times shorter, at most
_YOUNG_GAP = 256  # revisions, up to which each gap is half of the events
_OVERRUN = 1  # revisions past the due one, since moving a slot takes two
_PRIOR_WEIGHT = 30  # users or items that the last estimate of a prior counts as
_PRIOR_RANGE = (0.01, 10.0)


class Upkeep:
    def __init__(self, learner: Learner, store: Store, content: ContentFit, index: Index) -> None:
        self.learner, self.store, self.content, self._index = learner, store, content, index
        self._model, self._matrices = learner.model, learner.matrices
        self._schedule = learner.matrices.schedule
        self._journal, self._bases = learner.join(store)
        self._running: Future[list[refit.Fit]] | None = None
        self._background: ThreadPoolExecutor | None = None

    def learn_inbox(self, stop: int) -> None:
        """Run the compiled loop, and do what it stops for, until it is through."""
        at = 0
        while (outcome := Outcome(learn_events(self.learner, at, stop))) is not Outcome.DONE:
            at = self.learner.progress.next_event
            match outcome:
                case Outcome.SLOW_REVISION:
                    self._finish_revisions()
                case Outcome.REFIT_DUE:
                    self._refit_or_swap()
                case Outcome.NEEDS_ROOM:
                    self.store.slots.reserve(self._model.sizes.slots + CHUNK_SLOTS)
                    self.store.chunks.reserve(self._model.sizes.chunks + 1)
                    self.store.links.reserve(self._model.sizes.links + ROOM_FOR_AN_EVENT)
                    self.learner.pairs.make_room()
                case Outcome.INDEX_IS_LOOSE:
                    self._index.sort()

    def learn_again(self, events: NDArray[Any]) -> None:
        """Rows of `Event` that were counted before."""
        for start in range(0, len(events), EVENTS_AT_ONCE):
            piece = events[start : start + EVENTS_AT_ONCE]
            self.learner.inbox.array[: len(piece)] = piece
            self.learn_inbox(len(piece))
        self._model.totals.events -= len(events)

    def prepare(self, *, has_shares: bool, has_factors: bool, has_links: bool) -> None:
        """Get ready to learn after taking in a snapshot or changes, and fill what they lacked."""
        learner, schedule, is_unsound = self.learner, self._schedule, False
        self._running = None
        for covariance in learner.covariances:
            covariance.make_up_for_dropped()
        if not has_shares:
            is_unsound = mending.is_unsound(self._model)
            mending.fill_shares(learner)
            self._mark_history()
        if not has_links:
            linking.link_all(self.store)
            self._mark_history()
        learner.pairs.rebuild()
        learner.lists.back_links.array[:] = 0
        chunk_lists.link_back(learner.lists)
        if not has_factors and self._model.sizes.content:
            self.content.fit()
        if is_unsound or not has_factors:
            self.refit_afresh(relearn=is_unsound)
        elif schedule.frozen_slots:
            self._start_in_background()

    def wait(self) -> None:
        """Until no thread is at work. A refit is still swapped in at its revision count."""
        if self._background is not None:
            self._background.shutdown()

    def refit_afresh(self, *, relearn: bool = False) -> None:
        """Refit now and from no earlier factors, so that nothing erased leaves a trace."""
        self._schedule.basis = 0
        self._freeze(relearn)
        self._swap_in(refit.fit(refit.frozen_input(self._matrices)))

    def rewrite_items(self) -> None:
        vectors, items = self.learner.vectors, self._model.sizes.items
        if self._model.sizes.content:
            vectors.from_content.array[:] = 0
            write_items(vectors, 0, items)
            vectors.from_content.array[:] = self.content.learn_from_ratings().ravel()
        write_items(vectors, 0, items)
        self.store.items.mark_all()
        self._index.unsort()

    def _finish_revisions(self) -> None:
        sizes = self._model.sizes
        for matrix in (self._matrices.activity, self._matrices.taste):
            if matrix.slow.delta:
                item = matrix.slow.item
                route = matrix.finish_revision((sizes.users, sizes.items), self._schedule.revisions)
                if route is Route.CORE:
                    write_items(self.learner.vectors, item, item + 1)
                elif route is Route.DECLINED:
                    self._model.totals.deferred_revisions += 1
                else:
                    self._rewrite_factors()

    def _rewrite_factors(self) -> None:
        set_taste_unit(self._matrices)
        self.store.users.mark_all(f"{LEARNER_ONLY}activity.P", f"{LEARNER_ONLY}taste.P")
        self.rewrite_items()

    def _refit_or_swap(self) -> None:
        if self._running is not None:
            self._swap_in(self._running.result())
        elif not self.store.settings.refits:
            self._tidy()
            self._matrices.activity.refresh_projection()
            self._matrices.taste.refresh_projection()
            self._after_refit()
        elif self._held() < _IN_BACKGROUND:
            self._freeze()
            self._swap_in(refit.fit(refit.frozen_input(self._matrices)))
        else:
            self._freeze()
            self._schedule.due = self._schedule.revisions + min(self._gap() // _LAG, _LONGEST_LAG)
            self._start_in_background()

    def _start_in_background(self) -> None:
        schedule = self._schedule
        self._journal.reserve(schedule.journal + schedule.due - schedule.revisions + _OVERRUN)
        self._background = ThreadPoolExecutor(1, "refit")
        self._running = self._background.submit(refit.fit, refit.frozen_input(self._matrices))
        self._background.shutdown(wait=False)

    def _freeze(self, relearn: bool = False) -> None:
        self._tidy(relearn)
        refit.freeze(self._matrices)

    def _tidy(self, relearn: bool = False) -> None:
        if self._model.totals.unswept_erasures or self._model.sizes.merges > 1:
            erasure.sweep(self.learner)
        if relearn or drift.has_run_away(self._model):
            mending.relearn_baseline(self.learner)
            self._mark_history()

    def _mark_history(self) -> None:
        for group in (self.store.users, self.store.items, self.store.slots, self.store.chunks):
            group.mark_all()
        self._index.unsort()

    def _swap_in(self, fits: list[refit.Fit]) -> None:
        self._bases.reserve(self._schedule.frozen_items)
        refit.swap_in(self._matrices, fits)
        self._bases.mark_all()
        self._running = None
        self._after_refit()

    def _after_refit(self) -> None:
        _estimate_priors(self._model)
        self.content.fit_if_cheap(self._held())
        self._rewrite_factors()
        self._schedule.due = self._schedule.revisions + self._gap()

    def _held(self) -> int:
        return self._model.totals.ratings + self._model.totals.interactions

    def _gap(self) -> int:
        """Revisions until the next refit."""
        model, held = self._model, self._held()
        # The events that the factors rest on: those with influence and, after drift, mainly since.
        counted = min(held, int(model.totals.age))
        counted = min(counted, max(int(drift.age_of_era(model)), counted // _GAP_AFTER_DRIFT))
        # A refit also costs by the user and the item, so a sparse stream waits up to twice as long.
        counted += min(counted, 2 * (model.sizes.users + model.sizes.items))
        young = min(max(counted // 2, FIRST_REFIT), _YOUNG_GAP)
        return max(counted // _GAP, held // _SHORTEST_GAP, young)


@kernel
def _estimate_priors(model: Model) -> None:
    """One step of expectation maximisation for the variances of the biases."""
    learned, (least, most) = model.learned, _PRIOR_RANGE
    total, count = _PRIOR_WEIGHT * learned.user_prior, _PRIOR_WEIGHT
    for user in model.users[: model.sizes.users]:
        if user.ratings > 1:
            total, count = total + user.bias**2 / learned.noise + user.bias_variance, count + 1
    learned.user_prior = min(max(total / count, least), most)
    total, count = _PRIOR_WEIGHT * learned.item_prior, _PRIOR_WEIGHT
    for item in model.items[: model.sizes.items]:
        if item.weighted_ratings > 1:
            total, count = total + item.features.bias**2 / learned.noise + item.variance, count + 1
    learned.item_prior = min(max(total / count, least), most)
