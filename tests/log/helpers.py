from contextlib import contextmanager

from kafka import KafkaAdminClient

from streamrec.log.opening import open_log
from streamrec.log.settings import KafkaSettings, LogSettings
from tests.services.waiting import wait_for

CLIENTS = ["kafka-python", "confluent"]


def kafka_log(address, client="kafka-python", **settings):
    settings.setdefault("timeout", 30)
    return open_log(LogSettings(KafkaSettings(address, client, **settings)))


@contextmanager
def admin(address):
    with KafkaAdminClient(bootstrap_servers=address) as client:
        yield client


def numbered(start, stop, users=7):
    """Keys and values; a value holds its number."""
    numbers = range(start, stop)
    return [b"user%d" % (n % users) for n in numbers], [b"%d" % n for n in numbers]


def open_reader(log, *topics, offsets=None):
    described = log.describe(topics)
    starts = {name: topic.starts for name, topic in described.items()}
    return log.reader(offsets or starts, {name: topic.id for name, topic in described.items()})


def read_values(reader, count, *, limit=20_000, ignoring=()):
    values = []

    def enough():
        values.extend(reader.read(0.1, limit).values)
        return len(values) >= count

    wait_for(enough, f"{count} records", ignoring=ignoring, interval=0)
    return values


def read_numbers(reader, count, **options):
    return [int(value) for value in read_values(reader, count, **options)]


def read_until_it_raises(reader):
    def nothing_arrives():
        assert not reader.read(0.1)

    wait_for(nothing_arrives, "an error", timeout=60, interval=0)
