"""Kafka's timestamps as log times. They should be epoch milliseconds, but producers set them."""

import numpy as np
from numpy.typing import NDArray

from streamrec.events.columns import epoch_seconds
from streamrec.events.limits import MAX_EPOCH_SECONDS

# Units are told apart by size, as for an event's own timestamp; each begins in 1979.
_LEAST_MILLISECONDS = MAX_EPOCH_SECONDS
_SECONDS = (MAX_EPOCH_SECONDS / 1000, 2**32)  # to the year 2106


def log_times(stamps: NDArray[np.int64], newest: float) -> NDArray[np.float64]:
    """Epoch seconds for one partition's next records; NaN where a stamp is no plausible time.

    `newest` is the latest time among the partition's earlier records.
    """
    numbers = stamps.astype(np.float64)
    if numbers.min() >= _LEAST_MILLISECONDS:
        return epoch_seconds(numbers)
    in_seconds = (_SECONDS[0] <= numbers) & (numbers < _SECONDS[1])
    times = epoch_seconds(np.where(in_seconds | (numbers >= _LEAST_MILLISECONDS), numbers, np.nan))
    # A whole second stands for any moment in it. Taken as its start, a record would lose to one
    # that was sent before it with milliseconds.
    so_far = np.fmax(np.fmax.accumulate(times), newest)
    return np.where(in_seconds, np.minimum(so_far, times + 0.999), times)
