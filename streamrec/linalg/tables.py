"""Where the `ThinSVD` pickles of format 1 look for their arrays; see `Factors.__setstate__`."""

_from_fields = dict
