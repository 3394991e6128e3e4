"""The checkpoint store in Redis 7 or later. Each write is one script that checks the lease."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
import structlog
from redis.exceptions import NoPermissionError, ResponseError

from streamrec.checkpoint.errors import StoreRefused, Superseded
from streamrec.checkpoint.header import Pulse, Version
from streamrec.checkpoint.redis_connection import RedisLink
from streamrec.checkpoint.redis_url import RedisUrl, key_prefix
from streamrec.checkpoint.store import RECORDS_AT_ONCE, CheckpointStore
from streamrec.errors import Unavailable

# A script returns nothing, or why it did not write. Redis does not roll a script back, so each
# makes all its checks first; and a full Redis refuses a `#!lua` script whole, unless it is marked
# as one that must run even then.
_GROWS = "#!lua\n"
_ALWAYS = "#!lua flags=allow-oom\n"
_KEYS = ("lease", "pulse", "head", "chain", "snapshot", "parts", "tenure", "clock")
# A full Redis with a `volatile-*` policy evicts the lease and the pulse, since they expire. The
# tenure is their copy that does not: it holds their deadline, and stands in for them until then.
# It ends early if anyone else has committed. The time is read from a stream's id, which needs no
# right beyond those that a commit does.
_PRELUDE = f"""
local {", ".join(_KEYS)} = unpack(KEYS, 1, {len(_KEYS)})
local token = ARGV[1]
local function now()
    local id = redis.call('XADD', clock, '*', '', '')
    redis.call('DEL', clock)
    return tonumber(string.match(id, '^%d+'))
end
local function holder()
    local leased = redis.call('GET', lease)
    if leased then return leased end
    local copy = redis.call('GET', tenure) or ''
    local deadline, owner, seen = string.match(copy, '^(%d+) (%S+) (%S*) ')
    if not owner or now() >= tonumber(deadline) then return false end
    local newest = redis.call('GET', head) or ''
    return (newest == seen or string.match(newest, '^%d+%-(.*)') == owner) and owner
end
local function hold(milliseconds, sign)
    local deadline, newest = now() + milliseconds, redis.call('GET', head) or ''
    redis.call('SET', lease, token, 'PX', milliseconds)
    redis.call('SET', tenure, string.format('%.0f %s %s ', deadline, token, newest) .. sign)
end
"""
_FENCE = "if holder() ~= token then return 'the lease was lost' end\n"
_HAS_PARTS = """
for at = first_part, #ARGV do
    if redis.call('SISMEMBER', parts, ARGV[at]) == 0 then return 'a part was lost' end
end
"""

_ACQUIRE = f"""{_ALWAYS}{_PRELUDE}
local present = holder()
if present and present ~= token and ARGV[3] ~= 'seize' then return 'held' end
hold(ARGV[2], '')
"""
_RENEW = f"""{_ALWAYS}{_PRELUDE}{_FENCE}
hold(ARGV[2], ARGV[3])
redis.call('SET', pulse, ARGV[3], 'PX', ARGV[2])
"""
_RELEASE = f"{_ALWAYS}{_PRELUDE}{_FENCE}redis.call('DEL', lease, pulse, tenure)"
_DRAFT_LOST = "the draft was lost"
_PUT_PART = f"""{_ALWAYS}{_PRELUDE}{_FENCE}
local draft, part = unpack(KEYS, {len(_KEYS) + 1})
if redis.call('PERSIST', draft) == 0 then return '{_DRAFT_LOST}' end
redis.call('RENAME', draft, part)
redis.call('SADD', parts, ARGV[2])
"""
_DRAFT_SECONDS = 30
_COMMIT = f"""{_GROWS}{_PRELUDE}
local parent, version, id, record, is_snapshot = unpack(ARGV, 2, 6)
local first_part = 7
local present = redis.call('GET', head) or ''
if present == version then return end
{_FENCE}
if present ~= parent then return 'the newest version is not the one last written' end
{_HAS_PARTS}
if is_snapshot == '1' then
    redis.call('UNLINK', chain)
    redis.call('SET', snapshot, record)
end
redis.call('XADD', chain, id, 'record', record)
redis.call('SET', head, version)
"""
_SET_SNAPSHOT = f"""{_ALWAYS}{_PRELUDE}{_FENCE}
local first_part = 4
local newest = tonumber(string.match(redis.call('GET', head) or '', '^%d+'))
if (newest or 0) < tonumber(ARGV[2]) then return 'the chain was rewound' end
{_HAS_PARTS}
redis.call('SET', snapshot, ARGV[3])
"""
_TRIM = f"{_ALWAYS}{_PRELUDE}{_FENCE}redis.call('XTRIM', chain, 'MINID', ARGV[2])"
_DROP_PARTS = f"""{_ALWAYS}{_PRELUDE}{_FENCE}
for at = 2, #ARGV do
    redis.call('UNLINK', KEYS[{len(_KEYS)} + at - 1])
    redis.call('SREM', parts, ARGV[at])
end
"""
_DROPS_AT_ONCE = 32


class RedisStore(CheckpointStore):
    def __init__(self, url: str, model: str) -> None:
        self._url = url
        self._prefix = key_prefix(model)
        self._keys = [self._prefix + name for name in _KEYS]
        self._link = RedisLink(url)

    def check(self) -> None:
        url = RedisUrl.parse(self._url)
        location = url.location
        with self._link.use() as redis:
            client: Any = redis
            if is_cluster := url.topology == "cluster":
                client = client.get_redis_connection(client.get_node_from_key(self._keys[0]))
            try:
                info = client.info()
            except (NoPermissionError, ResponseError):
                structlog.get_logger().warning(
                    "Redis does not allow INFO, so its eviction policy was not checked"
                )
                return
        if int(str(info.get("redis_version", 7)).partition(".")[0]) < 7:
            raise StoreRefused(f"{location} is version {info['redis_version']}; 7.0 is needed.")
        if info.get("cluster_enabled") and not is_cluster:
            raise StoreRefused(f"{location} is part of a cluster: name it with redis+cluster://.")
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise StoreRefused(
                f"{location} may evict the model's keys, since its maxmemory-policy is {policy}. "
                "Run `redis-cli config set maxmemory-policy noeviction`, or use another Redis."
            )

    def acquire(self, token: str, seconds: float, *, seize: bool = False) -> bool:
        return self._run(_ACQUIRE, token, _milliseconds(seconds), "seize" if seize else "") is None

    def renew(self, token: str, seconds: float, pulse: Pulse) -> None:
        self._write(_RENEW, token, _milliseconds(seconds), msgspec.json.encode(pulse))

    def release(self, token: str) -> None:
        self._run(_RELEASE, token)

    def put_part(self, token: str, name: str, data: bytes) -> None:
        # Lua would copy the data twice, so the script only adopts a draft, which otherwise expires.
        # redis-py sends a memoryview without copying it either.
        draft = f"{name}:draft:{token}"
        with self._link.use() as redis:
            redis.set(f"{self._prefix}part:{draft}", memoryview(data), ex=_DRAFT_SECONDS)
        self._write(_PUT_PART, token, name, parts=[draft, name])

    def commit(
        self,
        token: str,
        parent: Version | None,
        version: Version,
        record: bytes,
        parts: Sequence[str] = (),
        *,
        snapshot: bool = False,
    ) -> None:
        versions = str(parent or ""), str(version), f"{version.number}-0"
        self._write(_COMMIT, token, *versions, record, int(snapshot), *parts)

    def set_snapshot(self, token: str, number: int, record: bytes, parts: Sequence[str]) -> None:
        self._write(_SET_SNAPSHOT, token, number, record, *parts)

    def trim(self, token: str, number: int) -> None:
        self._write(_TRIM, token, f"{number}-0")

    def drop_parts(self, token: str, names: Sequence[str]) -> None:
        for start in range(0, len(names), _DROPS_AT_ONCE):
            some = names[start : start + _DROPS_AT_ONCE]
            self._write(_DROP_PARTS, token, *some, parts=some)

    def head(self) -> Version | None:
        if (stored := self._get("head")) is None:
            return None
        number, _, token = stored.decode().partition("-")
        return Version(int(number), token)

    def latest(self) -> bytes | None:
        with self._link.use() as redis:
            newest = redis.xrevrange(self._prefix + "chain", count=1)
        return next(iter(_records(newest)), None)

    def snapshot(self) -> bytes | None:
        return self._get("snapshot")

    def records_after(self, number: int, wait: float = 0) -> list[bytes]:
        with self._link.use() as redis:
            streams: Any = redis.xread(
                {self._prefix + "chain": f"{number}-0"},
                count=RECORDS_AT_ONCE,
                block=_milliseconds(wait) if wait else None,
            )
        return _records(streams[0][1]) if streams else []

    def part(self, name: str) -> bytes | None:
        return self._get(f"part:{name}")

    def part_names(self) -> list[str]:
        with self._link.use() as redis:
            names: Any = redis.smembers(self._prefix + "parts")
        return [name.decode() for name in names]

    def _stored_pulse(self) -> bytes | None:
        if (pulse := self._get("pulse")) is not None or (tenure := self._get("tenure")) is None:
            return pulse
        deadline, _, _, copy = tenure.split(b" ", 3)
        return copy if time.time() * 1000 < int(deadline) else None

    def reconnect(self) -> None:
        self._link.reconnect()

    def close(self) -> None:
        self._link.close()

    def _get(self, name: str) -> bytes | None:
        with self._link.use() as redis:
            value: Any = redis.get(self._prefix + name)
        return value if isinstance(value, bytes) else None

    def _run(self, script: str, *arguments: str | bytes | int, parts: Sequence[str] = ()) -> Any:
        # Sent whole each time: Redis caches what it compiles, and a new primary needs no priming.
        keys = self._keys + [f"{self._prefix}part:{name}" for name in parts]
        with self._link.use() as redis:
            return redis.eval(script, len(keys), *keys, *arguments)

    def _write(self, script: str, *arguments: str | bytes | int, parts: Sequence[str] = ()) -> None:
        refusal = self._run(script, *arguments, parts=parts)
        if refusal == _DRAFT_LOST.encode():
            raise Unavailable(
                f"{RedisUrl.parse(self._url).location} has evicted a checkpoint on its way in, so "
                "it is out of memory: raise its maxmemory."
            )
        if refusal is not None:
            raise Superseded(refusal.decode())


def _records(entries: Any) -> list[bytes]:
    return [fields.get(b"record", b"") for _, fields in entries]


def _milliseconds(seconds: float) -> int:
    return max(round(seconds * 1000), 1)
