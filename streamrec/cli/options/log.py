"""The options that choose the event log. `log_options` gives a command `log: LogSettings`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from streamrec.cli.options.declaring import option, option_group
from streamrec.log.settings import DEFAULT_DATA, KafkaSettings, LogSettings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def data_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Declare `--data`, once however many groups ask. They read it with `data_folder()`."""
    if any(declared.name == "data" for declared in getattr(command, "__click_params__", ())):
        return command
    return option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default=DEFAULT_DATA,
        expose_value=False,
        callback=lambda context, _, folder: context.meta.update({"streamrec.data": folder}),
        help="Folder of the embedded log and store, used without --kafka and --redis.",
    )(command)


def data_folder() -> Path:
    folder: Path = click.get_current_context().meta["streamrec.data"]
    return folder


def _settings(
    kafka: str | None,
    topic: tuple[str, ...],
    write_topic: str | None,
    rejected_topic: str | None,
    kafka_client: Literal["kafka-python", "confluent"],
    kafka_tls: bool,
    kafka_ca_file: Path | None,
    kafka_cert_file: Path | None,
    kafka_key_file: Path | None,
    kafka_sasl_mechanism: str,
    kafka_username: str | None,
    kafka_password: str | None,
    kafka_sasl_plaintext: bool,
    kafka_partitions: int,
    kafka_timeout: float,
) -> LogSettings:
    broker = None
    if kafka is not None:
        broker = KafkaSettings(
            servers=kafka,
            client=kafka_client,
            tls=kafka_tls,
            ca_file=kafka_ca_file,
            cert_file=kafka_cert_file,
            key_file=kafka_key_file,
            sasl_mechanism=kafka_sasl_mechanism,
            username=kafka_username,
            password=kafka_password,
            sasl_plaintext=kafka_sasl_plaintext,
            partitions=kafka_partitions,
            timeout=kafka_timeout,
        )
    topics = tuple(name.strip() for names in topic for name in names.split(",") if name.strip())
    if not topics:
        raise click.BadParameter("name at least one topic.", param_hint="--topic")
    return LogSettings(broker, data_folder(), topics, write_topic, rejected_topic)


log_options = option_group(
    "log",
    _settings,
    option("--kafka", metavar="HOST:PORT", help="Kafka brokers, with commas between."),
    data_option,
    option("--topic", multiple=True, default=["ratings"], help="Topic of events. Repeatable."),
    option(
        "--write-topic",
        show_default="the first --topic",
        help="Topic for the events that streamrec itself writes. The learner reads it too.",
    ),
    option(
        "--rejected-topic",
        show_default="<first topic>.rejected",
        help="Topic for the events that the learner cannot use.",
    ),
    option(
        "--kafka-client",
        type=click.Choice(["kafka-python", "confluent"]),
        default="kafka-python",
        help="confluent is faster, and comes with the `fast` extra.",
    ),
    option("--kafka-tls", is_flag=True, help="Connect with TLS. A certificate option implies it."),
    option("--kafka-ca-file", type=_FILE, help="PEM authorities to trust, if not the system's."),
    option("--kafka-cert-file", type=_FILE, help="PEM client certificate, for mutual TLS."),
    option("--kafka-key-file", type=_FILE, help="Its PEM key, if in a file of its own."),
    option(
        "--kafka-sasl-mechanism",
        type=click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], case_sensitive=False),
        default="PLAIN",
        help="How the user name and password are sent.",
    ),
    option("--kafka-username", help="SASL user name."),
    option("--kafka-password", help="SASL password. Prefer the variable: arguments show in `ps`."),
    option(
        "--kafka-sasl-plaintext",
        is_flag=True,
        help="Log in without TLS to brokers on other machines, which exposes the password.",
    ),
    option(
        "--kafka-partitions",
        type=click.IntRange(min=1),
        default=3,
        help="Partitions of the topics that streamrec creates.",
    ),
    option(
        "--kafka-timeout",
        type=click.FloatRange(1, 300),
        default=10.0,
        metavar="SECONDS",
        help="Silence after which Kafka counts as unavailable.",
    ),
)
