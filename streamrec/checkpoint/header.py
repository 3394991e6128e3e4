"""What a checkpoint says about itself, and what a live learner says. Light to import."""

from msgspec import Struct

from streamrec.model.settings import ModelSettings
from streamrec.topic_ids import is_same_topic


class Version(Struct, frozen=True, array_like=True):
    """A failover can rewind the chain and reuse numbers, so the writer's token is part of it."""

    number: int
    token: str

    def __str__(self) -> str:
        return f"{self.number}-{self.token}"


class RecentRejection(Struct, frozen=True):
    """Never the payload, which may name a user: that is in the rejected topic."""

    reason: str
    detail: str
    topic: str
    partition: int
    offset: int
    time: float  # the log's time for the record or, if it has none, when it was read


class Header(Struct, frozen=True, kw_only=True):
    """Everything beside the model's arrays. Each checkpoint holds all of it, not a difference.

    Times are epoch seconds.
    """

    version: Version = Version(0, "")
    parent: Version | None = None
    settings: ModelSettings = ModelSettings()
    committed_at: float = 0.0
    events: int = 0  # valid events that the model has read

    # For each topic, the next offset of each partition, and the id that the topic had.
    offsets: dict[str, list[int]] = {}
    topic_ids: dict[str, str] = {}
    newest_times: dict[str, list[float]] = {}  # each partition's latest log time so far
    first_offsets: dict[str, list[int]] = {}  # where the model began to read
    # Whether reading the topics from offset 0 gives all that the model holds, and no more.
    replayable: bool = True
    # Set if a learner began this model from nothing, unasked: an id for that start.
    # It cannot know whether an emptied store held a better one, but a worker that serves it can.
    fresh_start: str | None = None
    # Offsets still to read. None if not known, as after a restore.
    lag: int | None = None
    # The log's times for the oldest and newest record that this version adds, if it adds any.
    oldest_log_time: float | None = None
    newest_log_time: float | None = None
    # The model holds all that the log did at this time.
    current_as_of: float = 0.0

    rejected: dict[str, int] = {}  # by reason, since the model began
    recent_rejections: list[RecentRejection] = []  # newest first
    # When the oldest erasure that is not yet purged from the stored data was learned.
    erased_at: float | None = None

    def reads(self, topic: str, topic_id: str) -> bool:
        """Whether the offsets under this name are those of the topic with this id."""
        return topic in self.topic_ids and is_same_topic(self.topic_ids[topic], topic_id)


class Pulse(Struct, frozen=True, kw_only=True):
    """The lease holder's sign of life, renewed about once a second and gone with its lease.

    No pulse: no learner. A pulse whose `current_as_of` keeps up with the clock: a healthy
    learner, however quiet the topic. One that falls behind: a stalled or lagging learner.
    """

    version: Version | None = None  # the last one committed
    lag: int | None = None
    held: int = 0  # further offsets, which wait behind open transactions
    current_as_of: float = 0.0
    problem: str | None = None  # what the learner is waiting for, if anything


def current_as_of(header: Header, pulse: Pulse | None) -> float:
    """The last time at which this version is known to have held all that the log did."""
    if pulse is not None and pulse.version == header.version:
        return max(pulse.current_as_of, header.current_as_of)
    return header.current_as_of
