"""The embedded log's own record of who was erased, as keyed hashes.

An `erase_user` event names its user, so it is scrubbed with the user's events. This record takes
its place, for a replay and for the other models that read the log.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from streamrec.checkpoint.header import Header
from streamrec.log.errors import TopicMissing
from streamrec.log.interface import EventLog
from streamrec.log.opening import open_log
from streamrec.log.settings import LogSettings
from streamrec.model.storage.ids import NO_ERASURES, Erasures

_HASHES_IN_A_RECORD = 5000

_decode = msgspec.json.Decoder(Erasures).decode


class KeptErasures:
    def __init__(self, log: EventLog, settings: LogSettings) -> None:
        self._log = log
        # No topic of the user's can have a colon in its name.
        self._known = {f"{topic}:erased": NO_ERASURES for topic in settings.read_topics}
        self._offsets = dict.fromkeys(self._known, 0)
        log.ensure_topics(self._known)

    def read(self) -> Erasures:
        """Those that were kept since the last call."""
        news, offsets = dict.fromkeys(self._known, NO_ERASURES), self._offsets.copy()
        for name, topic in self._log.describe(self._known).items():
            if topic.ends == [offsets[name]]:
                continue
            with self._log.reader({name: [offsets[name]]}, {name: topic.id}) as reader:
                while reader.lag():
                    records = filter(None, reader.read(0).values)
                    news[name] = news[name].joined(*map(_decode, records))
                (offsets[name],) = reader.offsets()[name]
            self._known[name] = self._known[name].joined(news[name])
        self._offsets = offsets  # only now, so that a call that fails loses nothing
        return NO_ERASURES.joined(*news.values())

    def keep(self, erasures: Erasures) -> None:
        for name, known in self._known.items():
            times = list(erasures.beyond(known).times.items())
            records = [
                msgspec.json.encode(
                    Erasures(erasures.keys, dict(times[at : at + _HASHES_IN_A_RECORD]))
                )
                for at in range(0, len(times), _HASHES_IN_A_RECORD)
            ]
            if records:
                self._log.append(name, [None] * len(records), records)


def kept_in(folder: Path, header: Header) -> Erasures:
    """What the folder's log has kept of the topics that a model has read, if they are there."""
    if not header.offsets or not (folder / "log.sqlite").exists():
        return NO_ERASURES
    settings = LogSettings(data=folder, topics=tuple(header.offsets))
    with open_log(settings) as log, suppress(TopicMissing):
        if all(
            header.reads(name, topic.id) for name, topic in log.describe(settings.topics).items()
        ):
            return KeptErasures(log, settings).read()
    return NO_ERASURES
