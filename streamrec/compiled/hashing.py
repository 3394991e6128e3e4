"""Numbers that look random and are not, so that a replay draws the same ones."""

import numpy as np

from streamrec.compiled.decorators import step

HASH_BITS = 31


@step
def mix(number: int) -> int:
    """`HASH_BITS` well-stirred bits, by SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(64 - HASH_BITS))  # type: ignore[return-value]
