"""Whatever Redis does, the learner recovers by itself and a worker goes on answering."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from redis import Redis

from streamrec import Client
from streamrec.checkpoint import format
from streamrec.checkpoint.redis_url import key_prefix
from streamrec.errors import Unavailable
from tests.checkpoint.test_redis_setups import LEARNER_RIGHTS
from tests.learner.metrics import metric, scrape
from tests.learner.pipeline import learned_in_process, predictions, ratings, served_predictions
from tests.services.processes import free_port
from tests.services.waiting import wait_for
from tests.worker.sites import Site

EVENTS = ratings(4000)
LOT = 500


@contextmanager
def watched(site):
    """Ask all the while. Each answer must be of a whole model, and never of an older one."""
    answers, done = [], threading.Event()

    def ask():
        while not done.wait(0.1):
            try:
                status = site.client.status()
                served = served_predictions(site.client)
                if site.client.status().version == status.version:
                    answers.append((status.events, served))
            except Exception as error:
                answers.append(error)

    asker = threading.Thread(target=ask)
    asker.start()
    try:
        yield
    finally:
        done.set()
        asker.join()
    assert [answer for answer in answers if isinstance(answer, Exception)] == []
    counts = [count for count, _ in answers]
    assert counts == sorted(counts) and len(set(counts)) > 1
    expected = {count: predictions(learned_in_process(EVENTS[:count])) for count in set(counts)}
    assert all(np.abs(served - expected[count]).max() < 1e-4 for count, served in answers)


def test_a_restart_no_memory_lost_writes_and_an_emptying(
    new_pipeline, kafka, private_redis, streamrec
):
    server, port, sent = private_redis(), free_port(), 0
    pipeline, redis = new_pipeline(kafka, server.url), Redis.from_url(server.url)

    def publish():
        nonlocal sent
        pipeline.publish(EVENTS[sent : (sent := sent + LOT)])

    def recovers():
        pipeline.holds_exactly(EVENTS[:sent])
        version = str(pipeline.store.head())
        pipeline.wait_until(lambda: site.client.status().version == version)
        pipeline.wait_until(lambda: site.client.status().problem is None)

    publish()
    learner = pipeline.learner(metrics_port=port)
    pipeline.learned(sent)
    site = Site.start(streamrec, "serve", *pipeline.options)
    with watched(site):
        redis.save()
        server.kill()
        publish()
        pipeline.wait_until(lambda: metric(port, "learner_waiting") == 1)
        pipeline.wait_until(lambda: site.client.status().model_age_seconds > 1)
        assert "unavailable" in site.client.status().problem
        server.start()
        recovers()

        redis.config_set("maxmemory", 1)
        publish()
        pipeline.wait_until(lambda: "out of memory" in (site.client.status().problem or ""))
        assert site.client.status().events == sent - LOT
        redis.config_set("maxmemory", 0)
        recovers()

        server.kill()  # and it comes back with the first lot alone
        server.start()
        recovers()

        redis.flushall()
        publish()
        recovers()

        learner.stop()
        redis.flushall()
        publish()
        pipeline.learner()
        recovers()


def test_a_sentinel_failover_that_loses_the_newest_writes(
    new_pipeline, kafka, private_redis, private_sentinel
):
    primary = private_redis("--repl-diskless-sync-delay", 0)
    replica = private_redis("--replicaof", "127.0.0.1", primary.port)
    first, second = Redis.from_url(primary.url), Redis.from_url(replica.url)
    wait_for(lambda: second.info()["master_link_status"] == "up")
    sentinel = private_sentinel(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        "sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000"
    )
    pipeline = new_pipeline(kafka, f"redis+sentinel://{sentinel.address}/main")
    pipeline.publish(EVENTS[:500])
    pipeline.learner()
    kept = str(pipeline.learned(500).version).encode()
    head = key_prefix(pipeline.settings.store.model) + "head"
    wait_for(lambda: second.get(head) == kept)
    wait_for(lambda: Redis(port=sentinel.port, host="127.0.0.1").sentinel_slaves("main"))

    first.execute_command("ACL SETUSER default -psync -sync")
    first.client_kill_filter(_type="replica")
    pipeline.publish(EVENTS[500:1000])
    pipeline.learned(1000)
    assert second.get(head) == kept
    primary.kill()
    pipeline.publish(EVENTS[1000:1500])
    pipeline.holds_exactly(EVENTS[:1500])
    assert second.info()["role"] == "master"


@contextmanager
def proxy(target_port, hangs_up=lambda data, state, is_request: False):
    """One address for Redis. Each new connection goes to `target_port()`, and stays there."""

    def relay(source, sink, state, is_request):
        with suppress(OSError), source, sink:
            while (data := source.recv(1 << 16)) and not hangs_up(data, state, is_request):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                client, state = listener.accept()[0], {}
                server = socket.create_connection(("127.0.0.1", target_port()))
                for ends in ((client, server, state, True), (server, client, state, False)):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("demoted", ["follows the new primary", "is cut off"])
def test_a_failover_behind_one_address(new_pipeline, kafka, private_redis, streamrec, demoted):
    old = primary = private_redis("--repl-diskless-sync-delay", 0)
    new = private_redis("--repl-diskless-sync-delay", 0, "--replicaof", "127.0.0.1", old.port)
    first, second = Redis.from_url(old.url), Redis.from_url(new.url)
    with proxy(lambda: primary.port) as url:
        pipeline = new_pipeline(kafka, url)
        pipeline.publish(EVENTS[:500])
        learner = pipeline.learner(lease_seconds=2)
        site = Site.start(streamrec, "serve", *pipeline.options)
        caller = Client(url, model=pipeline.settings.store.model)
        wait_for(lambda: caller.status().events == 500)
        wait_for(lambda: second.info()["master_link_status"] == "up")

        second.replicaof("NO", "ONE")
        first.replicaof("127.0.0.1", new.port if demoted != "is cut off" else free_port())
        pipeline.publish(EVENTS[500:1000])
        # The address still leads to the demoted server, where not even a pulse can be stored.
        wait_for(lambda: "cannot write" in (site.client.status().problem or ""))
        primary = new
        wait_for(lambda: site.client.status().events == 1000, timeout=30)
        wait_for(lambda: caller.status().events == 1000, timeout=30, ignoring=Unavailable)
        wait_for(lambda: (status := site.client.status()).learner_alive and not status.problem)
        learner.stop()
    new_pipeline(kafka, new.url).holds_exactly(EVENTS[:1000])


def test_a_commit_whose_reply_is_dropped_applies_once(new_pipeline, kafka, private_redis):
    server, dropped, commits = private_redis(), [], []

    def at_every_other_reply_to_a_commit(data, state, is_request):
        if is_request and b"'XADD', chain" in data:
            commits.append(data)
            state["drop"] = len(commits) % 2
        if is_dropped := not is_request and state.get("drop"):
            dropped.append(data)
        return is_dropped

    with proxy(lambda: server.port, at_every_other_reply_to_a_commit) as url:
        pipeline, tokens = new_pipeline(kafka, url), set()
        learner = pipeline.learner()
        for sent in range(100, 600, 100):
            pipeline.publish(EVENTS[sent - 100 : sent])
            tokens.add(pipeline.learned(sent).version.token)
        learner.stop()
        pipeline.holds_exactly(EVENTS[:500])
    assert len(dropped) >= 5
    assert len(tokens) == 1  # it never had to start over


@pytest.mark.parametrize("damaged", ["change", "snapshot"])
def test_a_damaged_checkpoint_is_learned_again(servers, redis_url, damaged):
    learner = servers.learner()
    for sent in (50, 100, 150):
        servers.publish(EVENTS[sent - 50 : sent])
        servers.learned(sent)
    learner.stop()
    redis, prefix = Redis.from_url(redis_url), key_prefix(servers.settings.store.model)
    if damaged == "snapshot":
        redis.setrange(f"{prefix}part:{min(servers.store.part_names())}", 100, b"damage")
    else:
        ((entry, fields),) = redis.xrevrange(prefix + "chain", count=1)
        assert format.unseal(fields[b"record"])[1]
        kept = redis.xrange(prefix + "chain")[:-1]
        redis.delete(prefix + "chain")
        for at, held in [*kept, (entry, {b"record": fields[b"record"][:-9]})]:
            redis.xadd(prefix + "chain", held, id=at)
    servers.publish(EVENTS[150:200])
    servers.learner()
    servers.holds_exactly(EVENTS[:200])


def test_a_full_redis_that_evicts_expiring_keys(new_pipeline, private_redis, streamrec):
    server = private_redis("--maxmemory-policy", "volatile-lru")
    pipeline, redis = new_pipeline(None, server.url), Redis.from_url(server.url)
    pipeline.publish(EVENTS[:500])
    pipeline.learner(lease_seconds=2)
    token = pipeline.learned(500).version.token
    pipeline.learner(lease_seconds=2)  # stands by
    site = Site.start(streamrec, "serve", *pipeline.options)

    redis.config_set("maxmemory", 1)
    pipeline.publish(EVENTS[500:1000])
    wait_for(lambda: "out of memory" in (site.client.status().problem or ""), timeout=30)
    for _ in range(25):  # for longer than the lease
        status = site.client.status()
        assert status.learner_alive and "out of memory" in status.problem
        time.sleep(0.1)
    assert redis.info("stats")["evicted_keys"] > 2
    redis.config_set("maxmemory", 0)
    pipeline.holds_exactly(EVENTS[:1000])
    assert pipeline.header().version.token == token


def test_a_redis_that_may_evict_is_refused(new_pipeline, private_redis):
    server = private_redis("--maxmemory-policy", "allkeys-lfu")
    assert "noeviction" in new_pipeline(None, server.url).learner().refusal()
    assert Redis.from_url(server.url).dbsize() == 0


def test_tls_and_an_acl_user_and_no_secret_in_the_output(
    new_pipeline, private_redis, certificates, streamrec
):
    (ca, cert, key), tls_port, port, password = certificates, free_port(), free_port(), "pw-5e1f07"
    server = private_redis(
        *("--tls-port", tls_port, "--tls-cert-file", cert, "--tls-key-file", key),
        *("--tls-auth-clients", "no", "--user", "default", "off"),
        *("--user", "learner", "on", f">{password}", "~streamrec:*", *LEARNER_RIGHTS.split()),
    )
    url = f"rediss://learner:{password}@127.0.0.1:{tls_port}?ssl_ca_certs={ca}"
    pipeline = new_pipeline(None, url)
    pipeline.publish(EVENTS[:500])
    options = *pipeline.options, "--log-level", "debug"
    learner = streamrec.start("learn", *options, "--metrics-port", port)
    pipeline.holds_exactly(EVENTS[:500])
    wrong = [str(word).replace(password, f"{password}-wrong") for word in options]
    refused = streamrec.run("learn", *wrong, check=False)
    assert refused.returncode == 1 and "refused access" in refused.stderr

    server.kill()
    learner.wait_until(lambda: "Waiting for a server" in learner.output())
    metrics = scrape(port)
    assert learner.stop() == 0
    assert password not in metrics + learner.output() + refused.stdout + refused.stderr


def test_a_cluster(new_pipeline, private_redis):
    rights = f"{LEARNER_RIGHTS} +cluster|slots +command".split()
    node = private_redis(
        *("--cluster-enabled", "yes", "--cluster-port", free_port()),
        *("--user", "learner", "on", ">secret", "~streamrec:*", *rights),
    )
    Redis.from_url(node.url).execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
    pipeline = new_pipeline(None, f"redis+cluster://learner:secret@{node.address}")
    pipeline.publish(EVENTS[:500])
    pipeline.learner()  # the cluster is still down: it waits
    pipeline.holds_exactly(EVENTS[:500])


@pytest.mark.parametrize("commits", [600, pytest.param(10_000, marks=pytest.mark.soak)])
def test_redis_stays_within_three_snapshots(new_pipeline, private_redis, monkeypatch, commits):
    monkeypatch.setattr("streamrec.learner.quarantine._RECORDS_AT_ONCE", 20)
    monkeypatch.setattr("streamrec.learner.term._BACKLOG_GAPS", (0, 0))
    server = private_redis()
    pipeline, redis = new_pipeline(None, server.url), Redis.from_url(server.url)
    empty = redis.info("memory")["used_memory"]
    events = ratings(20 * commits, users=20_000, items=2000)
    pipeline.publish(events)
    pipeline.learner()
    assert pipeline.learned(len(events)).version.number >= commits
    snapshot = format.unseal(pipeline.store.snapshot())[0].size
    assert redis.info("memory")["used_memory_peak"] - empty <= 3 * snapshot + 6 * 2**20
    assert redis.info("stats")["total_net_input_bytes"] > 2 * (3 * snapshot + 6 * 2**20)
