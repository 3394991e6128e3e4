"""TLS, ACL users, Sentinel and Cluster, each on servers of its own."""

import subprocess
import sys

import pytest

from streamrec.checkpoint.errors import StoreRefused, Superseded
from streamrec.checkpoint.header import Pulse
from streamrec.checkpoint.opening import open_store
from streamrec.checkpoint.reader import load
from streamrec.checkpoint.redis_connection import open_redis
from streamrec.checkpoint.redis_url import RedisUrl, key_prefix
from streamrec.checkpoint.settings import StoreSettings
from streamrec.errors import InvalidInput, Unavailable
from tests.checkpoint.helpers import Author, Table
from tests.checkpoint.test_chain import Replica
from tests.services.processes import free_port
from tests.services.waiting import wait_for

# As docs/checkpoints.md gives them.
LEARNER_RIGHTS = (
    "+eval +info +get +set +del +unlink +pexpire +persist +rename "
    "+sadd +srem +sismember +smembers +xadd +xtrim +xread +xrevrange"
)
WORKER_RIGHTS = "+get +xread +xrevrange"


def carries_a_model(url, model="default"):
    with open_store(StoreSettings(url, model=model)) as store:
        store.check()
        author = Author(store, rows=1500)
        for rows in (1, 1200, 1):
            author.change(rows)
        author.writer.close()
        return author.writer.snapshots and Replica(store).holds(author)


def check(url):
    with open_store(StoreSettings(url)) as store:
        store.check()
        store.head()


def test_tls_with_a_client_certificate(private_redis, certificates):
    ca, cert, key = certificates
    port = free_port()
    private_redis(
        *("--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key),
        *("--tls-ca-cert-file", ca),
    )
    url = f"rediss://127.0.0.1:{port}?ssl_certfile={cert}&ssl_keyfile={key}"
    assert carries_a_model(f"{url}&ssl_ca_certs={ca}")
    with pytest.raises(Unavailable, match="certificate verify failed"):
        check(url)
    with pytest.raises(Unavailable, match="certificate verify failed"):
        check(f"{url}&ssl_ca_certs={ca}".replace("127.0.0.1", "localhost"))


def test_acl_users_with_the_documented_rights(private_redis):
    keys = "~streamrec:{default}:*"
    server = private_redis(
        *("--user", "default", "off"),
        *("--user", "learner", "on", ">s3cr/t@", keys, *LEARNER_RIGHTS.split()),
        *("--user", "worker", "on", ">read", keys, *WORKER_RIGHTS.split()),
    )
    assert carries_a_model(f"redis://learner:s3cr%2Ft%40@{server.address}")
    with open_store(StoreSettings(f"redis://worker:read@{server.address}")) as store:
        store.check()  # without INFO it only warns
        assert load(store, Table.restore).header.version.number == 4
        with pytest.raises(StoreRefused):
            store.acquire("worker", 1, seize=True)
    for credentials in ("learner:wrong-secret@", ""):
        with pytest.raises(StoreRefused, match="refused access") as refusal:
            check(f"redis://{credentials}{server.address}")
        assert "wrong-secret" not in str(refusal.value)


def test_a_cluster_of_three(private_redis):
    buses = [free_port() for _ in range(3)]
    nodes = [private_redis("--cluster-enabled", "yes", "--cluster-port", bus) for bus in buses]
    clients = [open_redis(node.url) for node in nodes]
    for at, client in enumerate(clients):
        slots = at * 5462, min((at + 1) * 5462, 16384) - 1
        client.execute_command("CLUSTER ADDSLOTSRANGE", *slots)
        client.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port, buses[0])
    wait_for(lambda: all(one.cluster("INFO")["cluster_state"] == "ok" for one in clients))
    for model in ("a", "b", "c"):
        assert carries_a_model(f"redis+cluster://{nodes[0].address},{nodes[1].address}", model)
    assert all(client.dbsize() for client in clients)
    with pytest.raises(StoreRefused, match=r"redis\+cluster://"):
        check(nodes[0].url)


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-random"])
def test_a_redis_that_may_evict_is_refused(private_redis, policy):
    server = private_redis("--maxmemory-policy", policy)
    with pytest.raises(StoreRefused, match=f"{policy}.*noeviction"):
        check(server.url)
    open_redis(server.url).config_set("maxmemory-policy", "volatile-lru")
    check(server.url)


def test_an_evicted_lease_holds_until_its_deadline(private_redis):
    server = private_redis(
        *("--maxmemory-policy", "volatile-lru", "--maxmemory", 1),
        *("--user", "learner", "on", ">secret", "~streamrec:*", *LEARNER_RIGHTS.split()),
    )
    with open_store(StoreSettings(f"redis://learner:secret@{server.address}")) as store:
        assert store.acquire("a", 600)
        store.renew("a", 600, Pulse(problem="two words"))
        assert open_redis(server.url).keys() == [b"streamrec:{default}:tenure"]
        assert not store.acquire("b", 600)
        assert store.pulse() == Pulse(problem="two words")
        store.renew("a", 0.05, Pulse())
        wait_for(lambda: store.acquire("b", 600))
        store.release("b")
        assert store.pulse() is None and store.acquire("c", 600)


def test_a_writer_that_knows_only_the_expiring_lease_is_respected(redis_url, name):
    store = open_store(StoreSettings(redis_url, model=name))
    redis, prefix = open_redis(redis_url), key_prefix(name)
    store.acquire("a", 600)
    redis.set(f"{prefix}lease", "other", ex=600)
    with pytest.raises(Superseded):
        store.renew("a", 600, Pulse())
    redis.set(f"{prefix}head", "1-other")
    redis.delete(f"{prefix}lease")
    with pytest.raises(Superseded):
        store.trim("a", 1)
    assert store.acquire("b", 600)
    assert redis.get(f"{prefix}lease") == b"b" and redis.ttl(f"{prefix}lease") > 0


def test_a_part_that_is_evicted_on_its_way_in_can_be_sent_again(private_redis):
    server = private_redis("--maxmemory-policy", "volatile-lru")
    redis, part = open_redis(server.url), bytes(2**20)
    with open_store(StoreSettings(server.url)) as store:
        store.acquire("a", 600)
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 1_500_000)
        with pytest.raises(Unavailable, match="out of memory"):
            for number in range(5):
                store.put_part("a", f"part{number}", part)
        redis.config_set("maxmemory", 0)
        store.put_part("a", "again", part)
        assert store.part("again") == part


def test_a_unix_socket(private_redis):
    server = private_redis("--unixsocket", "redis.sock")
    wait_for((server.folder / "redis.sock").exists)
    assert carries_a_model(f"unix://{server.folder}/redis.sock")


def test_urls():
    url = RedisUrl.parse("rediss+sentinel://ann:p%40ss@one,[::1]:7/main/2?sentinel_password=x")
    assert (url.topology, url.tls, url.name) == ("sentinel", True, "main")
    assert url.nodes == [("one", 26379), ("::1", 7)]
    assert url.options == {
        "username": "ann",
        "password": "p@ss",
        "db": "2",
        "sentinel_password": "x",
    }
    assert "p@ss" not in repr(url) + url.location


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:secret@host",
        "redis://ann:secret/more@host",
        "redis://ann:secret#@host",
        "redis://ann:1?secret@host",
        "redis://:secret@one,two",
        "redis://:secret@host:99999",
        "redis://:secret@[host",
        "redis+sentinel://:secret@host",
        "redis+cluster://:secret@host/3",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(InvalidInput, match="no Redis URL") as refusal:
        StoreSettings(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("query", ["colour=red", "socket_timeout=soon", "ssl_ca_certs=ca.pem"])
def test_a_bad_option_is_refused(redis_url, query):
    with pytest.raises(InvalidInput, match="option"):
        check(f"{redis_url}?{query}")


def test_opening_redis_does_not_import_numpy():
    code = "import sys, streamrec.checkpoint.redis_connection; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
