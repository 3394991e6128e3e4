"""The ranking benchmark's peers: which run on a task, and with what settings."""

import math

from benchmarks.data import DIGINETICA, MOVIELENS, MOVIETWEETINGS, RETAIL
from benchmarks.ranking_tasks import NEXT_CLICK, NEXT_ORDER, UNRATED, Task
from benchmarks.session_knn import SessionKNN
from streamrec.evaluation.peers.cosine import CosineNeighbours
from streamrec.evaluation.peers.follows import Follows
from streamrec.evaluation.peers.most_bought import MostBought
from streamrec.evaluation.peers.trending import Trending

MOST_RATED, UNTUNED, TRENDING = "Most rated", "Trending, half-life 2,000", "Trending, tuned"
FOLLOWS, COSINE, SESSIONS = "What follows, live", "Cosine neighbours, live", "Session kNN, live"
MOST_BOUGHT = "Most bought, live"
ALS, KNN, SASREC = SLOW = "ALS, live recalculation", "Item kNN, live history", "SASRec, trained on"

_LAST = [1, 3, 10, 30, 100, 300, 1000]
_DECAYS = [0.2, 0.35, 0.5, 0.7, 0.85, 0.95, 0.99, 1]
_HALF_LIVES = [250, 1000, 4000, 16_000, 64_000, 256_000, 1_024_000, math.inf]
# The values that --tune walks through.
CHOICES = {
    TRENDING: {"half_life": [60, 125, 250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 64000]},
    FOLLOWS: {
        "last": _LAST,
        "decay": _DECAYS,
        "reach": [1, 3, 5, 10, 20, 40],
        "backward": [0, 0.25, 0.5, 1],
        "half_life": _HALF_LIVES,
        "trend": [0, 1, 4, 16, 64],
    },
    COSINE: {"last": _LAST, "decay": _DECAYS, "shrink": [0, 3, 10, 30, 100, 1000, 10_000]},
    SESSIONS: {
        "last": _LAST,
        "decay": _DECAYS,
        "neighbours": [5, 10, 20, 50, 100, 200, 500, 1500],
        "half_life": _HALF_LIVES,
        "rarity": [0, 0.5, 1, 1.5],
    },
    ALS: {
        "factors": [1, 2, 4, 8, 16, 32, 64, 128],
        "regularization": [0.01, 1, 10, 30, 100, 300],
        "alpha": [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128],
        "power": [0, 1, 2],
    },
    KNN: {
        "weighting": ["cosine", "tfidf", "bm25"],
        "neighbours": [5, 10, 20, 50, 100, 300, 1000],
        "power": [0, 1, 2],
    },
}
# Searched on the very streams that are reported, which favours the peers. A peer that a task does
# not name takes its settings from the set's first task. On the shops, ALS and item kNN had only a
# few trials, as had every peer on the next order and the next click.
BEST = {
    Task(MOVIELENS): {
        TRENDING: (8000,),
        FOLLOWS: (100, 0.85, 40, 0.5, 16000, 0),
        COSINE: (3, 0.7, 3),
        SESSIONS: (30, 0.7, 20, 64000, 0),
        ALS: (128, 1, 2, 1),
        KNN: ("tfidf", 300, 2),
    },
    Task(MOVIELENS, UNRATED): {
        TRENDING: (4000,),
        ALS: (128, 1, 2, 0),
        KNN: ("tfidf", 50, 0),
    },
    Task(MOVIETWEETINGS): {
        TRENDING: (500,),
        FOLLOWS: (1, 0.7, 10, 0.5, 64000, 4),
        COSINE: (1, 0.7, 1000),
        SESSIONS: (30, 0.7, 50, 4000, 0),
        ALS: (8, 30, 4, 2),
        KNN: ("tfidf", 1000, 2),
    },
    Task(MOVIETWEETINGS, UNRATED): {
        ALS: (8, 30, 4, 0),
        KNN: ("tfidf", 1000, 0),
    },
    Task(RETAIL): {
        TRENDING: (4000,),
        FOLLOWS: (10, 0.5, 5, 1, 256000, 1),
        COSINE: (10, 0.35, 3),
        SESSIONS: (10, 0.5, 50, 256000, 0.5),
        ALS: (64, 30, 2, 0),
        KNN: ("bm25", 5, 0),
    },
    Task(RETAIL, NEXT_ORDER): {
        TRENDING: (8000,),
        FOLLOWS: (100, 1, 3, 1, 64000, 1),
        COSINE: (1000, 0.99, 10),
        SESSIONS: (1000, 1, 20, 64000, 0),
        KNN: ("bm25", 300, 0),
    },
    Task(DIGINETICA): {
        TRENDING: (16000,),
        FOLLOWS: (10, 0.5, 10, 0.5, 256000, 1),
        COSINE: (10, 0.5, 30),
        SESSIONS: (30, 0.35, 500, 256000, 0.5),
        ALS: (128, 10, 64, 0),
        KNN: ("tfidf", 300, 0),
    },
    Task(DIGINETICA, NEXT_CLICK): {
        TRENDING: (60,),
        SESSIONS: (10, 0.7, 200, 1024000, 1),
    },
}
_SASREC_SETTINGS = "epochs", "passes", "dropout", "negatives"
# One training serves all of a set's tasks. --tune leaves it out, as it is too slow.
_SASREC = {
    MOVIELENS: (20, 3, 0.3, 512),
    MOVIETWEETINGS: (8, 4, 0.2, 512),
    RETAIL: (15, 3, 0.1, 0),
    DIGINETICA: (10, 3, 0.4, 1024),
}


def settings_for(task):
    """Every peer of this task, with its settings."""
    peers = {MOST_RATED: {"half_life": math.inf}, UNTUNED: {}}
    best = BEST[Task(task.data)] | BEST[task]
    peers |= {name: dict(zip(CHOICES[name], best[name], strict=True)) for name in CHOICES}
    peers[SASREC] = dict(zip(_SASREC_SETTINGS, _SASREC[task.data], strict=True))
    return peers | ({MOST_BOUGHT: {}} if task.protocol == NEXT_ORDER else {})


def peer(name, activity, **settings):
    # These are imported late, so that the other peers run without `implicit` and PyTorch.
    if name == SASREC:
        from benchmarks.sasrec import SASRec

        return SASRec(activity, **settings)
    if name in (ALS, KNN):
        from benchmarks import implicit_peers

        return (implicit_peers.ALS if name == ALS else implicit_peers.ItemKNN)(activity, **settings)
    live = {
        MOST_RATED: Trending,
        UNTUNED: Trending,
        TRENDING: Trending,
        FOLLOWS: Follows,
        COSINE: CosineNeighbours,
        SESSIONS: SessionKNN,
        MOST_BOUGHT: MostBought,
    }
    return live[name](activity, **settings)
