"""A store in Redis, shared by replicas on any number of machines."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any

from agentguard.errors import MissingExtra
from agentguard.evidence.store import Seal, StoreError

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ModuleNotFoundError as error:
    raise MissingExtra("redis") from error

VERSION = 1
_PAGE = 1000
# An empty argument means "absent". A value follows one byte, so that it can be empty too.
_SWAP = """
local held = redis.call('GET', KEYS[1])
if (held and '=' .. held or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3]) end
return 1
"""
# The ledger's scripts take its list, and the count of the records that were trimmed from it.
_TRIMMED = "local trimmed = tonumber(redis.call('GET', KEYS[2]) or 0)"
_RECORD = f"""{_TRIMMED}
local count, last = trimmed + redis.call('LLEN', KEYS[1]), redis.call('LINDEX', KEYS[1], -1) or ''
if count ~= tonumber(ARGV[1]) or last ~= ARGV[2] then return {{count, last}} end
redis.call('RPUSH', KEYS[1], ARGV[3])
return {{}}
"""
_PAGE_AFTER = f"""{_TRIMMED}
local start = math.max(ARGV[1] - trimmed, 0)
return {{trimmed + start, redis.call('LRANGE', KEYS[1], start, start + {_PAGE - 1})}}
"""
_NEWEST = f"""{_TRIMMED}
local last = math.min(redis.call('LLEN', KEYS[1]), ARGV[2] - 1 - trimmed)
if last < 1 then return {{}} end
return redis.call('LRANGE', KEYS[1], math.max(last - ARGV[1], 0), last - 1)
"""
_TRIM = f"""{_TRIMMED}
if tonumber(ARGV[1]) <= trimmed then return end
redis.call('LTRIM', KEYS[1], ARGV[1] - trimmed, -1)
redis.call('SET', KEYS[2], ARGV[1])
"""


class RedisStore:
    """`url` is `redis://`, `rediss://` or `unix://`. Stores with different prefixes share nothing."""

    def __init__(self, url: str, *, prefix: str = "agentguard", timeout: float = 2.0) -> None:
        try:
            # No retries: a write whose answer was lost may have happened.
            self._redis: Any = redis.Redis.from_url(
                url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
            )
        except ValueError:
            raise StoreError("That is not a Redis URL. Write it as redis://HOST:PORT/DB.") from None
        self._keys, self._lists = f"{prefix}:key:", f"{prefix}:list:"
        self._ledger = [f"{prefix}:ledger", f"{prefix}:trimmed"]
        scripts = map(self._redis.register_script, (_SWAP, _RECORD, _PAGE_AFTER, _NEWEST, _TRIM))
        self._swap, self._record, self._page_after, self._newest, self._trim = scripts
        self._timeout, self._recording = timeout, threading.Lock()
        self._tail: tuple[int, bytes] = (0, b"")  # a guess, which the script checks
        with _guarded():
            self._redis.set(f"{prefix}:version", VERSION, nx=True)
            version, memory = self._redis.get(f"{prefix}:version"), self._redis.info("memory")
        if version != b"%d" % VERSION:
            raise StoreError(f"The store in Redis does not have version {VERSION}. Upgrade AgentGuard.")
        if memory.get("maxmemory") and memory.get("maxmemory_policy") != "noeviction":
            raise StoreError("Redis may evict taint and denials. Set its `maxmemory-policy` to `noeviction`.")

    def get(self, key: str) -> bytes | None:
        with _guarded():
            value: bytes | None = self._redis.get(self._keys + key)
            return value

    def swap(self, key: str, old: bytes | None, new: bytes | None, ttl: float) -> bool:
        values = [b"" if value is None else b"=" + value for value in (old, new if ttl > 0 else None)]
        with _guarded():
            return bool(self._swap([self._keys + key], [*values, ceil(ttl * 1000)]))

    def scan(self, prefix: str) -> list[bytes]:
        pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", self._keys + prefix) + "*"
        with _guarded():
            keys = set(self._redis.scan_iter(pattern, _PAGE))
            return [value for value in self._redis.mget(keys) if value is not None] if keys else []

    def append(self, name: str, entries: Sequence[bytes], ttl: float) -> int:
        key = self._lists + name
        with _guarded(), self._redis.pipeline() as both:
            both.rpush(key, *entries) if entries else both.llen(key)
            return int(both.pexpire(key, ceil(ttl * 1000)).execute()[0])

    def read(self, name: str, start: int = 0) -> list[bytes]:
        with _guarded():
            return list(self._redis.lrange(self._lists + name, start, -1))

    def record(self, seal: Seal) -> int:
        if not self._recording.acquire(timeout=self._timeout):  # threads would only undo each other's guess
            raise StoreError("The ledger in Redis is busy. Try again.")
        try:
            while True:
                count, last = self._tail
                line = seal(count + 1, last if count else None)
                with _guarded():
                    actual = self._record(self._ledger, [count, last, line])
                self._tail = (actual[0], actual[1]) if actual else (count + 1, line)
                if not actual:
                    return count + 1
        finally:
            self._recording.release()

    def records(self) -> Iterator[bytes]:
        start = 0
        while True:
            with _guarded():
                start, page = self._page_after(self._ledger, [start])
            if not page:
                return
            start += len(page)
            yield from page

    def newest(self, count: int, before: int | None = None) -> list[bytes]:
        with _guarded():
            return list(reversed(self._newest(self._ledger, [count, before or 1 << 52])))

    def trim(self, through: int) -> None:
        with _guarded():
            self._trim(self._ledger, [through])

    def epoch(self) -> str:
        """The server's run, since a restart or a fail-over can bring back a spent receipt or approval."""
        with _guarded():
            return str(self._redis.info("server")["run_id"])

    def close(self) -> None:
        self._redis.close()


@contextmanager
def _guarded() -> Iterator[None]:
    """Redis's own messages can quote a command's values."""
    try:
        yield
    except (redis.RedisError, OSError, UnicodeError) as error:
        advice = "Check that it is running, has free memory and accepts the URL's password."
        raise StoreError(f"Cannot use Redis ({type(error).__name__}). {advice}") from None
