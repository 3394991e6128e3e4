"""The form in which a model, or a change to one, is stored. Light to import."""

from typing import Any

from numpy.typing import NDArray

from streamrec.errors import StreamrecError

State = dict[str, NDArray[Any]]
FORMAT = 2  # of the arrays, and of the checkpoints that hold them; see `upgrade.py`
LEARNER_ONLY = "learner."  # begins the name of each array that a worker does without


class NonFiniteModel(StreamrecError):
    """The model holds NaN or infinity, and must not be stored."""
