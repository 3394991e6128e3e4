"""Building a model again: from its stored ratings, or by replaying the log without bad spans."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamrec.checkpoint.backup import read_backup
from streamrec.checkpoint.header import Header
from streamrec.checkpoint.settings import StoreSettings
from streamrec.checkpoint.store import CheckpointStore
from streamrec.errors import InvalidInput, StreamrecError
from streamrec.events.batch import Kind
from streamrec.events.decoder import Decoded
from streamrec.events.mapping import EventMapping
from streamrec.learner.evidence import NOT_FROM_TOPICS
from streamrec.learner.intake import Intake, Tally
from streamrec.learner.positions import advanced, open_reader, start
from streamrec.learner.recovery import last_readable_header
from streamrec.learner.spans import Spans
from streamrec.learner.takeover import load_whole
from streamrec.log.errors import EventsGone
from streamrec.log.interface import EventLog, Records
from streamrec.log.offsets import lag
from streamrec.log.settings import LogSettings
from streamrec.model.recommender import Recommender


def from_stored(
    store: CheckpointStore, settings: StoreSettings, given: dict[str, Any]
) -> tuple[Recommender, Header]:
    loaded = load_whole(store, settings)
    model = Recommender.rebuilt(loaded.model, replace(loaded.model.settings, **given))
    return model, loaded.header


def base(
    store: CheckpointStore, settings: StoreSettings, backup: Path | None, given: dict[str, Any]
) -> tuple[Recommender, Header]:
    """What a replay starts from, with the stored model's settings and `given` laid over them."""
    present = last_readable_header(store)
    if backup is not None:
        header, snapshot = read_backup(backup)
        model = Recommender.restore(snapshot)
        wanted = replace((present or header).settings, **given)
        if wanted != model.settings:
            model = Recommender.rebuilt(model, wanted)
    elif present is None:
        raise StreamrecError(f"There is no model {settings.model!r} in {settings.location}.")
    elif not present.replayable:
        raise StreamrecError(
            f"Replaying the topics alone would not give this model back: {NOT_FROM_TOPICS}. "
            "Name a backup with --from-backup."
        )
    else:
        model, header = Recommender(replace(present.settings, **given)), Header()
    if present is not None:
        # A topic that the base has not read is replayed from where the present model began it.
        header = replace(
            header,
            offsets=present.first_offsets | header.offsets,
            first_offsets=present.first_offsets | header.first_offsets,
            replayable=present.replayable and header.replayable,
            fresh_start=None if backup else present.fresh_start,
            topic_ids=present.topic_ids | header.topic_ids,
        )
    return model, header


class Replay:
    """The log from a header's offsets to its present end. Erasures in a span are still learned."""

    def __init__(
        self,
        log: EventLog,
        settings: LogSettings,
        mapping: EventMapping | None,
        spans: Spans,
        header: Header,
    ) -> None:
        if unnamed := sorted(header.offsets.keys() - set(settings.read_topics)):
            raise InvalidInput(f"The model has read {unnamed[0]!r}: name it with --topic too.")
        topics = log.describe(settings.read_topics)
        for name, topic in topics.items():
            if name not in header.offsets:
                header = start(header, log, name, topic, "earliest")
        for name, partition, _, _ in spans.offsets:
            if name not in topics or partition >= len(topics[name].ends):
                raise InvalidInput(f"--skip-offsets: no partition {partition} of {name!r} is read.")
        self._log, self._mapping, self._spans, self._header = log, mapping, spans, header
        self._ends = {name: topic.ends for name, topic in topics.items()}
        self.length = lag(header.offsets, self._ends)
        self.skipped = 0

    def into(self, model: Recommender, advance: Callable[[int], None]) -> Header:
        try:
            header = self._read(model, advance)
        except EventsGone as gone:
            raise StreamrecError(f"{gone} The replay needs a newer backup.") from None
        if any(self._spans) and not self.skipped:
            raise StreamrecError(
                "No event to replay lies in the span, so nothing was changed. Times are when "
                "events were published, in UTC unless they say otherwise, and a backup must be "
                "older than the span."
            )
        return replace(header, replayable=header.replayable and not self.skipped)

    def _read(self, model: Recommender, advance: Callable[[int], None]) -> Header:
        header = self._header
        with (
            open_reader(self._log, header, header.offsets) as reader,
            closing(Intake(model, self._mapping)) as intake,
        ):
            while left := lag(reader.offsets(), self._ends):
                if len(records := reader.read(1.0)):
                    intake.take(records, more_to_come=True, sieve=self._sieve)
                    header, intake.tally = intake.tally.added_to(header), Tally()
                advance(left - lag(reader.offsets(), self._ends))
            with intake.model():
                return advanced(header, reader)

    def _sieve(self, records: Records, decoded: Decoded) -> Decoded:
        batch, positions = decoded.batch, decoded.positions
        kept = np.flatnonzero(
            ~self._in_spans(records)[positions] | (batch.kinds == Kind.ERASE_USER)
        )
        if len(kept) == len(batch):
            return decoded
        self.skipped += len(batch) - len(kept)
        return decoded._replace(batch=batch.take(kept), positions=positions[kept])

    def _in_spans(self, records: Records) -> NDArray[np.bool_]:
        inside = np.zeros(len(records), np.bool_)
        for earliest, latest in self._spans.times:
            inside |= (earliest <= records.times) & (records.times <= latest)
        for topic, partition, first, last in self._spans.offsets:
            here = np.array([place == (topic, partition) for place in records.partitions])
            inside |= here[records.origins] & (first <= records.offsets) & (records.offsets <= last)
        return inside
