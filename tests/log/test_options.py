import pickle
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import streamrec.log.kafka
from streamrec.cli.options.log import data_option, log_options
from streamrec.errors import InvalidInput
from streamrec.log.opening import open_log


def parse(*arguments, **env):
    @click.command()
    @data_option
    @log_options
    def command(log):
        return log

    assert [option.name for option in command.params].count("data") == 1
    result = CliRunner().invoke(
        command, arguments, env=env, standalone_mode=False, catch_exceptions=False
    )
    return result.return_value


def test_defaults():
    settings = parse()
    assert (settings.kafka, settings.data) == (None, Path(".streamrec"))
    assert settings.read_topics == ("ratings",)
    assert (settings.write_topic, settings.rejected_topic) == ("ratings", "ratings.rejected")


def test_topics_of_their_own():
    settings = parse("--topic", "a", "--topic", "b", "--write-topic", "w", "--rejected-topic", "r")
    assert settings.read_topics == ("a", "b", "w")
    assert (settings.write_topic, settings.rejected_topic) == ("w", "r")


@pytest.mark.parametrize("listed", ["a b", "a,b", "a, b"])
def test_topics_from_the_environment(listed):
    assert parse(STREAMREC_TOPIC=listed).read_topics == ("a", "b")


def test_the_password_survives_pickling_but_is_never_printed():
    settings = parse(
        "--kafka=one:9092, [::1]:9093",
        "--kafka-tls",
        "--kafka-sasl-mechanism=scram-sha-512",
        STREAMREC_KAFKA_USERNAME="ann",
        STREAMREC_KAFKA_PASSWORD="hunter2",
    )
    assert settings.kafka.server_list == ["one:9092", "[::1]:9093"]
    assert settings.kafka.security_protocol == "SASL_SSL"
    assert settings.kafka.sasl_mechanism == "SCRAM-SHA-512"
    assert pickle.loads(pickle.dumps(settings)).kafka.password == "hunter2"
    assert "hunter2" not in f"{settings!r} {settings.location}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kafka", "kafka://ann:hunter2@host:9092"], "HOST:PORT"),
        (["--kafka", ""], "HOST:PORT"),
        (["--kafka", "host:99999"], "HOST:PORT"),
        (["--kafka", "host:9092", "--kafka-password", "hunter2"], "go together"),
        (["--topic", "my ratings"], "no topic name"),
        (["--topic", "a", "--rejected-topic", "a"], "cannot be read"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InvalidInput, match=message) as refused:
        parse(*arguments)
    assert "hunter2" not in str(refused.value)


LOGIN = {"STREAMREC_KAFKA_USERNAME": "ann", "STREAMREC_KAFKA_PASSWORD": "hunter2"}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
@pytest.mark.parametrize(
    "servers", ["kafka:9092", "localhost:9092,192.0.2.1:9092", "127.0.0.1.example", "[2001:db8::1]"]
)
def test_a_login_without_tls_beyond_loopback_must_be_asked_for(servers, mechanism):
    options = "--kafka", servers, "--kafka-sasl-mechanism", mechanism
    with pytest.raises(InvalidInput, match=r"--kafka-tls.*--kafka-sasl-plaintext"):
        parse(*options, **LOGIN)
    asked = parse(*options, STREAMREC_KAFKA_SASL_PLAINTEXT="true", **LOGIN)
    assert asked.kafka.security_protocol == "SASL_PLAINTEXT"
    assert parse(*options, "--kafka-tls", **LOGIN).kafka.security_protocol == "SASL_SSL"


def test_a_login_on_loopback_needs_no_tls():
    settings = parse("--kafka", "LocalHost:9092,127.0.0.2,[::1]:9092", **LOGIN)
    assert settings.kafka.security_protocol == "SASL_PLAINTEXT"


def test_the_fast_client_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    monkeypatch.delitem(sys.modules, "streamrec.log.kafka.confluent", raising=False)
    monkeypatch.delattr(streamrec.log.kafka, "confluent", raising=False)
    with pytest.raises(InvalidInput, match="`fast` extra"):
        open_log(parse("--kafka", "host:9092", "--kafka-client", "confluent"))
