"""Connecting with kafka-python, and putting its errors into words."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kafka import errors

from streamrec.errors import InvalidInput, StreamrecError
from streamrec.log.errors import LogRefused
from streamrec.log.kafka.faults import refused_login, refused_rights, unavailable
from streamrec.log.settings import KafkaSettings

_NOT_CURED_BY_WAITING = (
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)
_FIRST_TRY = 2.0  # seconds, so that a wrong password does not take the whole timeout to report


class _Causes(logging.Handler):
    """kafka-python raises a timeout whatever kept it from connecting, and only logs the cause."""

    last: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(self.last, errors.SaslAuthenticationFailedError):
            return  # the hang-up that follows says less
        for argument in record.args or ():
            if isinstance(argument, Exception) and not _is_timeout(argument):
                self.last = argument


def connect(client_class: Any, settings: KafkaSettings, **config: Any) -> Any:
    """A connected `KafkaConsumer`, `KafkaProducer` or `KafkaAdminClient`."""
    config = _common(settings) | config
    first_try = min(_FIRST_TRY, settings.timeout)
    causes, logger = _Causes(), logging.getLogger("kafka.net")
    logger.addHandler(causes)
    try:
        for seconds in filter(None, (first_try, settings.timeout - first_try)):
            try:
                return _construct(
                    client_class, settings, **config, bootstrap_timeout_ms=seconds * 1000
                )
            except errors.KafkaError as error:
                cause = causes.last if _is_timeout(error) else error
            if cause and isinstance(fault := explained(cause, settings), LogRefused):
                raise fault
    finally:
        logger.removeHandler(causes)
    detail = (
        f"{cause or 'no answer'} (connecting with {settings.security_protocol}, "
        "which the TLS and SASL options decide)"
    )
    # A broker hangs up after refusing a login, and kafka-python drops a reply that it reads
    # together with the hang-up.
    if settings.username and "socket disconnected" in detail:
        detail += ". A wrong --kafka-username or --kafka-password looks like this too"
    raise unavailable(settings, detail)


def _construct(client_class: Any, settings: KafkaSettings, **config: Any) -> Any:
    networks = []

    def remembered_network(**network_config: Any) -> Any:
        networks.append(client_class.DEFAULT_CONFIG["kafka_client"](**network_config))
        return networks[-1]

    try:
        client = client_class(**config, kafka_client=remembered_network)
        # A broker on loopback, such as a tunnel's end, may send clients on to other machines.
        settings.check_login_to(broker.host for broker in networks[0].cluster.brokers())
        return client
    except BaseException:
        for network in networks:  # a failed constructor leaves its thread and sockets behind
            network.close()
        raise


def _common(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.server_list,
        "client_id": "streamrec",
        "security_protocol": settings.security_protocol,
        "ssl_context": _tls_context(settings),
        "sasl_mechanism": settings.sasl_mechanism if settings.username else None,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.password,
        "request_timeout_ms": int(settings.timeout * 1000),
        "reconnect_backoff_max_ms": 1000,
    }


def _is_timeout(error: Exception) -> bool:
    return isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError)


@contextmanager
def explaining(settings: KafkaSettings, on_error: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        on_error()
        raise explained(error, settings) from error


def explained(error: Exception, settings: KafkaSettings) -> StreamrecError:
    if isinstance(
        error, errors.SaslAuthenticationFailedError | errors.UnsupportedSaslMechanismError
    ):
        return refused_login(settings)
    # By name, because a producer's first request wraps this error in a plain one.
    if "AuthorizationFailedError" in str(error):
        return refused_rights(settings, str(error))
    if isinstance(error, _NOT_CURED_BY_WAITING):
        return LogRefused(f"Kafka at {settings.servers} refused: {error}")
    return unavailable(settings, str(error))


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            # With no password given, OpenSSL would stop to ask for one.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise InvalidInput(
            f"Cannot load the Kafka certificates, which must be unencrypted PEM: {error}"
        ) from error
    return context
