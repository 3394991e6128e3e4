"""What a learner holds beyond a worker's tables, and the names under which that is stored."""

from typing import Annotated

import numpy as np

from streamrec.compiled.records import Flag, Float64, Int32, Int64, Record, UInt8, from_declared
from streamrec.compiled.tables import Rows, Tables
from streamrec.linalg.network import Trainer
from streamrec.linalg.newton import Newton
from streamrec.model.factors.item_vectors import ItemVectors
from streamrec.model.factors.matrices import Matrices, RevisedMatrix
from streamrec.model.items.trends import Trends
from streamrec.model.ranking.ranker import Ranker
from streamrec.model.rating.baseline import Share
from streamrec.model.rating.fold_in import FoldIn
from streamrec.model.rating.leverage import Leverage
from streamrec.model.rating.tuning import Tuning
from streamrec.model.settings import ModelSettings
from streamrec.model.state import LEARNER_ONLY
from streamrec.model.storage.chunk_lists import ChunkLists
from streamrec.model.storage.covariance import Covariance
from streamrec.model.storage.groups import Group
from streamrec.model.storage.pairs import Pairs
from streamrec.model.storage.records import Occasion
from streamrec.model.storage.store import Store
from streamrec.model.storage.tables import Model
from streamrec.model.storage.weights import Context, FoldInWeights

EVENTS_AT_ONCE = 8192  # their rows stay in the cache, and Ctrl-C need not wait long
SHARES = f"{LEARNER_ONLY}shares"


class Event(Record):
    """An event that goes into a slot, with its ids turned into rows."""

    user: Int32
    item: Int32
    value: Float64
    time: Float64  # NaN for now
    kind: UInt8  # as a slot's
    actions: UInt8  # of an interaction, as bits
    source: Int32  # for a merge: the session's slot that the user is to get
    is_untimed: Flag  # the loop sets it, when it dates the event
    wants_prediction: Flag  # before it is learned, into the fields that follow
    rating: Float64
    std: Float64
    baseline: Float64


class Progress(Record):
    next_event: Int64  # of the inbox


class Learner(Tables):
    model: Model
    inbox: Annotated[Rows[Event], EVENTS_AT_ONCE]
    progress: Progress
    pairs: Pairs
    lists: ChunkLists
    shares: Rows[Share]  # for each slot
    context: Context  # of the rating that is being learned
    context_newton: Newton
    fold: FoldIn
    tuning: Tuning
    trends: Trends
    occasion: Occasion  # of the event that is being learned
    ranker: Ranker
    trainer: Trainer
    matrices: Matrices
    vectors: ItemVectors

    def __init__(self, settings: ModelSettings, ranker: Ranker) -> None:
        model = ranker.model
        pairs = Pairs(model=model)
        matrices = Matrices(
            model=model,
            # The root keeps the leading directions of activity, which say little, from ruling.
            activity=RevisedMatrix(settings.activity_rank, power=0.5),
            taste=RevisedMatrix(settings.taste_rank, power=1.0),
        )
        matrices.schedule.live = settings.live_revisions
        super().__init__(
            model=model,
            pairs=pairs,
            lists=ChunkLists(model=model),
            context_newton=_newton(Context),
            fold=ranker.interests.fold,
            tuning=Tuning(leverage=Leverage(ranker.interests.fold), newton=_newton(FoldInWeights)),
            trends=Trends(model=model),
            ranker=ranker,
            trainer=Trainer(ranker.network),
            matrices=matrices,
            vectors=ItemVectors(matrices),
        )
        self.covariances = [
            Covariance("context", self.context_newton.covariance, model.learned.context),
            Covariance("fold_in", self.tuning.newton.covariance, model.learned.fold_in),
        ]
        self.doubt_weights()

    def doubt_weights(self) -> None:
        """Be as unsure of the learned weights as a new model is."""
        for newton in (self.context_newton, self.tuning.newton):
            newton.covariance[:] = np.diag(newton.variances)

    def join(self, store: Store) -> tuple[Group, Group]:
        """Have `store` keep these tables and make room in them. Returns the two groups that are
        new: the journal, and the last refit's bases."""
        matrices, schedule = self.matrices, self.matrices.schedule
        journal = Group("journal", lambda: schedule.journal, matrices.changed_journal)
        journal.store(f"{LEARNER_ONLY}journal", matrices.journal)
        bases = Group("basis", lambda: schedule.basis)
        records = {
            "schedule": schedule.array,
            "from_content": self.vectors.from_content.array,
            "steps": self.trainer.steps.array,
            "pause": self.trends.pause.array,
            "bumps": self.trends.bumps.array,
        }
        for name, matrix in (("activity", matrices.activity), ("taste", matrices.taste)):
            records[f"{name}.core"] = matrix.svd.core.array
            records[f"{name}.projection"] = matrix.projection.array
            records[f"{name}.slow"] = matrix.slow.array
            store.users.store(f"{LEARNER_ONLY}{name}.P", matrix.svd.P)
            store.items.store(f"{LEARNER_ONLY}{name}.Q", matrix.svd.Q)
            bases.store(f"{LEARNER_ONLY}{name}.basis", matrix.basis)
        store.records |= {LEARNER_ONLY + name: array for name, array in records.items()}
        store.slots.store(SHARES, self.shares)
        store.parts += [journal, bases, *self.covariances]
        store.chunks.on_growth(self.lists.back_links.resize)
        store.slots.on_growth(self.pairs.earlier_on_item.resize)
        store.items.on_growth(self.pairs.latest_on_item.resize)
        return journal, bases


def _newton(weights: type[Record]) -> Newton:
    variances = from_declared(weights, lambda weight: weight.variance)
    newton = Newton(weights=len(variances))
    newton.variances[:] = variances
    newton.least[:] = from_declared(weights, lambda weight: weight.least)
    newton.most[:] = from_declared(weights, lambda weight: weight.most)
    return newton
