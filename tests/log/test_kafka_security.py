"""TLS, SASL and access control, against a broker that demands them."""

import logging
import time
from contextlib import closing

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from streamrec.checkpoint.settings import StoreSettings
from streamrec.errors import InvalidInput, Unavailable
from streamrec.learner.settings import LearnerSettings
from streamrec.log.errors import LogRefused, TopicMissing
from streamrec.log.settings import KafkaSettings, LogSettings
from tests.learner.commands import command
from tests.learner.pipeline import Pipeline, ratings, write_csv
from tests.log.helpers import CLIENTS, admin, kafka_log, numbered, open_reader, read_numbers
from tests.services.servers import KafkaServer
from tests.services.waiting import wait_for
from tests.worker.sites import Site

PASSWORD = "correct-horse"
MECHANISMS = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    folder = tmp_path_factory.mktemp("secure-kafka")
    identity = folder / "identity.pem"
    identity.write_text(certificates.key.read_text() + certificates.cert.read_text())
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": identity,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates.ca,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(MECHANISMS),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=streamrec;User:ann",
    }
    modules = "org.apache.kafka.common.security"
    plain = f'{modules}.plain.PlainLoginModule required user_ann="{PASSWORD}";'
    for listener in ("sasl", "sasltls"):
        for mechanism in MECHANISMS:
            properties[f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"] = (
                plain if mechanism == "PLAIN" else f"{modules}.scram.ScramLoginModule required;"
            )
    listeners = {"MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
    users = dict.fromkeys(("ann", "bob", "learner", "worker", "publisher"), PASSWORD)
    server = KafkaServer(folder, properties, listeners=listeners, users=users).start()
    yield server
    server.kill()


def login(username="ann", mechanism="SCRAM-SHA-256", password=PASSWORD):
    return {"username": username, "password": password, "sasl_mechanism": mechanism}


def grant(broker, user, rights):
    rules = [
        ACL(f"User:{user}", "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, name))
        for operation, kind, name in rights
    ]
    with admin(broker.address) as superuser:
        superuser.create_acls(rules)
    time.sleep(0.3)  # the controller answers before the broker has applied them


def round_trip(log, topic):
    with log:
        log.append(topic, *numbered(0, 1))
        log.append_chunks(topic, [numbered(1, 2)])
        with open_reader(log, topic) as reader:
            assert sorted(read_numbers(reader, 2)) == [0, 1]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_sasl_over_tls(broker, certificates, client, mechanism, name):
    settings = login(mechanism=mechanism) | {"ca_file": certificates.ca}
    round_trip(kafka_log(broker.addresses["SASLTLS"], client, **settings), name)


@pytest.mark.parametrize("client", CLIENTS)
def test_mutual_tls(broker, certificates, client, name):
    files = dict(zip(("ca_file", "cert_file", "key_file"), certificates, strict=True))
    round_trip(kafka_log(broker.addresses["MUTUAL"], client, **files), name)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_and_not_shown(broker, mechanism, caplog):
    caplog.set_level(logging.WARNING)
    settings = login(mechanism=mechanism, password="wrong-pony")
    with (
        kafka_log(broker.addresses["SASL"], timeout=4, **settings) as log,
        # Which one depends on whether the refusal is read before the hang-up arrives.
        pytest.raises((LogRefused, Unavailable), match="--kafka-password") as refused,
    ):
        log.describe(["ratings"])
    assert "wrong-pony" not in f"{refused.value} {refused.value.__cause__} {caplog.text}"


def test_an_untrusted_or_misnamed_broker_is_not_used(broker, certificates):
    address = broker.addresses["SASLTLS"]
    for servers, trust, cause in [
        (address, {"tls": True}, "certificate verify failed"),
        (address.replace("127.0.0.1", "localhost"), {"ca_file": certificates.ca}, "mismatch"),
        (address, {}, "connecting with SASL_PLAINTEXT"),
    ]:
        with (
            kafka_log(servers, timeout=1, **trust, **login()) as log,
            pytest.raises(Unavailable, match=cause),
        ):
            log.describe(["ratings"])


def test_no_login_without_tls_to_where_a_loopback_broker_points(broker, monkeypatch):
    # The broker advertises 127.0.0.1, which here stands for another machine.
    monkeypatch.setattr("streamrec.log.settings._is_loopback", lambda host: host == "localhost")
    with (
        kafka_log(broker.addresses["SASL"].replace("127.0.0.1", "localhost"), **login()) as log,
        pytest.raises(InvalidInput, match=r"Kafka at 127\.0\.0\.1 would expose"),
    ):
        log.describe(["ratings"])


def test_a_file_that_is_no_certificate(tmp_path):
    (tmp_path / "ca.jks").write_bytes(b"\xfe\xed\xfe\xed")
    with (
        kafka_log("127.0.0.1:1", ca_file=tmp_path / "ca.jks") as log,
        pytest.raises(InvalidInput, match="PEM"),
    ):
        log.describe(["ratings"])


@pytest.mark.parametrize("client", CLIENTS)
def test_rights_are_needed_one_by_one(broker, client, name):
    def allow(operation, kind=ResourceType.TOPIC):
        grant(broker, "bob", [(operation, kind, name)])

    with kafka_log(broker.addresses["SASL"], client, partitions=1, **login("bob")) as log:
        with pytest.raises(LogRefused, match=name):
            log.ensure_topics([name])

        allow(ACLOperation.DESCRIBE)
        with pytest.raises(TopicMissing, match="did not let us create"):
            wait_for(lambda: log.ensure_topics([name]), ignoring=LogRefused)

        with kafka_log(broker.address, partitions=1) as trusted:
            trusted.append(name, *numbered(0, 1))
        assert not log.is_compacted(name)
        with pytest.raises(LogRefused):
            log.append(name, *numbered(1, 2))
        with pytest.raises(LogRefused):
            log.append_chunks(name, [numbered(1, 2)])
        with pytest.raises(LogRefused):
            log.commit_offsets(name, {name: [1]})
        with open_reader(log, name) as reader, pytest.raises(LogRefused):
            read_numbers(reader, 1)
        allow(ACLOperation.READ)
        with open_reader(log, name) as reader:  # with no right on any group
            assert read_numbers(reader, 1) == [0]
            assert not reader.read(0.5)

        allow(ACLOperation.WRITE)
        wait_for(lambda: log.append(name, *numbered(1, 2)), ignoring=LogRefused)
        allow(ACLOperation.READ, ResourceType.GROUP)
        wait_for(lambda: log.commit_offsets(name, {name: [1]}) is None, ignoring=LogRefused)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_documented_rights_are_enough(broker, redis_url, streamrec, tmp_path, client, name):
    writes, rejected = f"{name}.writes", f"{name}.rejected"
    with admin(broker.address) as superuser:
        small = {"num_partitions": 1, "configs": {"max.message.bytes": "32768"}}
        superuser.create_topics(dict.fromkeys((name, writes, rejected), small))
    topic, group, may = ResourceType.TOPIC, ResourceType.GROUP, ACLOperation
    learner_rights = [
        *((right, topic, t) for right in (may.READ, may.DESCRIBE_CONFIGS) for t in (name, writes)),
        *((may.READ, group, f"{kind}.{name}") for kind in ("streamrec", "streamrec-unreplayable")),
        *((may.WRITE, topic, written) for written in (writes, rejected)),
    ]
    grant(broker, "learner", learner_rights)
    grant(broker, "worker", [(may.WRITE, topic, writes), (may.DESCRIBE, topic, name)])
    grant(broker, "publisher", [(may.WRITE, topic, writes)])

    def as_user(user):
        return [
            *("--kafka", broker.addresses["SASL"], "--kafka-client", client),
            *("--kafka-username", user, "--kafka-password", PASSWORD),
            *("--kafka-sasl-mechanism", "SCRAM-SHA-256", "--topic", name, "--write-topic", writes),
        ]

    log = LogSettings(KafkaSettings(broker.address), topics=(name,))
    with closing(Pipeline(LearnerSettings(log, StoreSettings(redis_url, model=name)))) as trusted:
        store, events = trusted.store_options, ratings(2100)
        trusted.publish([*events[:100], b"not an event"])
        learner = streamrec.start("learn", *store, *as_user("learner"))
        command("publish", write_csv(tmp_path / "more.csv", events[100:]), *as_user("publisher"))
        site = Site.start(streamrec, "serve", *store, *as_user("worker"))
        assert site.client.rate("ann", "alien", 5, wait=True).applied
        trusted.learned(2101)
        assert trusted.rejections(1)[0]["value"] == "not an event"
        assert command("rebuild", "--replay", *store, *as_user("learner"))["events"] == 2101
        assert site.client.rate("ann", "heat", 4, wait=True).applied
        assert learner.stop() == 0
        assert trusted.log.committed_offsets(f"streamrec.{name}", [name]) == {name: [101]}
        trusted.publish(events[:7])
        wait_for(lambda: site.client.status().lag == 7)
