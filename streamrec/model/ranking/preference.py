"""How much more of its kind one of a user's events asks for."""

from streamrec.compiled.decorators import step
from streamrec.compiled.records import Float64, Record
from streamrec.model.rating import scale
from streamrec.model.rating.profile import Profile
from streamrec.model.storage.history import is_disliked, strength
from streamrec.model.storage.records import RATED, Slot


class Neutral(Record):
    rating: Float64  # that asks for neither more nor less
    reach: Float64  # from there to a certain like, or a certain dislike


@step
def find_neutral(profile: Profile, neutral: Neutral) -> None:
    """Where the site's ratings are all alike, or it has none, a request's own must say."""
    site, given = profile.model.scale, profile.given[: profile.subject.given]
    centre, spread, lowest, highest = site.centre, site.spread, site.lowest, site.highest
    if lowest == highest and len(given):
        lowest = highest = lowest if site.seen else given[0].value
        for rating in given:
            lowest, highest = min(lowest, rating.value), max(highest, rating.value)
        centre, spread = (lowest + highest) / 2, (highest - lowest) / 2 or 1.0
    neutral.rating, neutral.reach = scale.dislike(centre, spread, lowest, highest, site.fixed)


@step
def preference(neutral: Neutral, entry: Slot) -> float:
    """From −1 to 1 for a rating, −1 for a dislike, and another interaction's strength."""
    if entry.kind != RATED:
        return -1.0 if is_disliked(entry) else strength(entry)
    return min(max((entry.value - neutral.rating) / neutral.reach, -1.0), 1.0)
