"""All that a learner needs to know. Light to import, and safe to pickle."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from streamrec.checkpoint.settings import StoreSettings
from streamrec.log.settings import LogSettings, group_of

if TYPE_CHECKING:
    from streamrec.events.mapping import EventMapping

# Where to begin in a topic that the model has never read. A number is a time, in epoch seconds.
StartFrom = Literal["earliest", "latest"] | float


@dataclass(frozen=True, slots=True)
class LearnerSettings:
    log: LogSettings
    store: StoreSettings
    model: dict[str, Any] = field(default_factory=dict)  # the ModelSettings fields that were given
    mapping: "EventMapping | None" = None
    start_from: StartFrom = "earliest"
    accept_loss: bool = False  # carry on where events are gone for good
    lease_seconds: float = 6.0
    erase_within: float = 3600.0  # seconds
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None

    @property
    def group(self) -> str:
        return group_of(self.store.model)
