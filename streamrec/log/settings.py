"""Which event log to use, and its topics. Light to import, and safe to pickle or print."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Literal

from streamrec.errors import InvalidInput

DEFAULT_DATA = Path(".streamrec")
GROUP_PREFIX = "streamrec."

_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::(\d{1,5}))?")


@dataclass(frozen=True, slots=True)
class KafkaSettings:
    servers: str  # HOST:PORT, or several with commas between
    client: Literal["kafka-python", "confluent"] = "kafka-python"
    tls: bool = False  # implied by any of the three files
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str = "PLAIN"
    username: str | None = None  # turns SASL on
    password: str | None = field(default=None, repr=False)
    sasl_plaintext: bool = False  # consent to a login without TLS beyond this machine
    partitions: int = 3  # of the topics that we create
    timeout: float = 10.0  # seconds of silence after which Kafka counts as unavailable
    group: str = "streamrec"  # that readers name to the broker; they never join it

    def __post_init__(self) -> None:
        # The value is not echoed: a URL given by mistake may hold a password.
        found = [_SERVER.fullmatch(server) for server in self.server_list]
        if not all(server and int(server[2] or 0) < 65536 for server in found):
            raise InvalidInput("--kafka takes HOST:PORT, or several with commas between.")
        if bool(self.username) != bool(self.password):
            raise InvalidInput("--kafka-username and --kafka-password go together.")
        if self.key_file and not self.cert_file:
            raise InvalidInput("--kafka-key-file needs --kafka-cert-file.")
        self.check_login_to(server[1] for server in found if server)

    def check_login_to(self, hosts: Iterable[str]) -> None:
        """PLAIN sends the password itself, and SCRAM enough to guess it from at leisure."""
        if not self.username or self.uses_tls or self.sasl_plaintext:
            return
        for host in hosts:
            if not _is_loopback(host):
                raise InvalidInput(
                    f"Without TLS, the login to Kafka at {host} would expose the password to the "
                    "network. Add --kafka-tls, or accept that with --kafka-sasl-plaintext."
                )

    @property
    def server_list(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.uses_tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.username else transport


@dataclass(frozen=True, slots=True)
class LogSettings:
    kafka: KafkaSettings | None = None  # None is the embedded log in `data`
    data: Path = DEFAULT_DATA
    topics: tuple[str, ...] = ("ratings",)
    own_write_topic: str | None = None
    own_rejected_topic: str | None = None

    def __post_init__(self) -> None:
        for topic in (*self.read_topics, self.rejected_topic):
            if not _TOPIC.fullmatch(topic):
                raise InvalidInput(
                    f"{topic!r} is no topic name: use up to 249 letters, digits, '.', '_' and '-'."
                )
        if self.rejected_topic in self.read_topics:
            raise InvalidInput(
                f"Rejections go to {self.rejected_topic!r}, so it cannot be read for events too."
            )

    @property
    def write_topic(self) -> str:
        """Where HTTP writes, `publish` and the learner's own events go."""
        return self.own_write_topic or self.topics[0]

    @property
    def read_topics(self) -> tuple[str, ...]:
        """What the learner reads: the topics, and the write topic."""
        return tuple(dict.fromkeys((*self.topics, self.write_topic)))

    @property
    def rejected_topic(self) -> str:
        return self.own_rejected_topic or f"{self.topics[0]}.rejected"

    @property
    def location(self) -> str:
        """For messages."""
        return f"Kafka at {self.kafka.servers}" if self.kafka else f"the log in {self.data}"


def group_of(model: str) -> str:
    """The consumer group under which a model's offsets are noted in the log."""
    return GROUP_PREFIX + model


def _is_loopback(host: str) -> bool:
    """Names are not looked up: what one stands for can change before the next connection."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"
