"""Short-lived permission to run one exact call, once.

A receipt reads `agr1.EXPIRY.POLICY.NONCE.MAC`. The nonce is the salted hash of the claims, which wait
in the store. Spending a receipt removes them, so a store that is lost or different refuses it too.
"""

import os
import sys
import threading
from collections import OrderedDict
from functools import lru_cache
from hashlib import sha256
from time import time
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentguard.actuation.decision import Stop
from agentguard.errors import InputError
from agentguard.evidence import Keys, Store, epoch_of

VERSION = "agr1"
MAX_TTL = 3600
_COMPARABLE = (MethodType, BuiltinMethodType, str)


class Receipt(str):
    """Text, so it can cross a queue or a socket. Whoever holds it can spend it: keep it out of logs."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "Receipt(...)"


class Terms(Struct, frozen=True, array_like=True, gc=False):
    """What must be the same at `redeem`. A difference is refused as `receipt_FIELD_changed`."""

    tool: str
    arguments: bytes
    target: str | None
    agent: str | None
    run: str | None
    state: str | None
    context: bytes


class Claims(Struct, frozen=True, array_like=True, gc=False):
    terms: Terms
    handler: str | None
    owner: str
    """Whose budget pays."""
    conversation: str | None
    amount: str
    salt: bytes
    epoch: str = ""
    """The store's, when the receipt was issued."""


class _Pin(Struct):
    """The objects behind a receipt that this process issued."""

    expires: float
    handler: Any
    conversation: Any


_pins: OrderedDict[str, _Pin] = OrderedDict()
_pinning = threading.Lock()
os.register_at_fork(
    before=_pinning.acquire, after_in_parent=_pinning.release, after_in_child=_pinning.release
)
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Claims).decode


class Receipts:
    def __init__(self, store: Store, keys: Keys, policy: str) -> None:
        self._store, self._keys = store, keys
        self._policy = policy[:32]

    def issue(self, claims: Claims, handler: Any, conversation: Any, ttl: float) -> tuple[Receipt, str]:
        """Returns the receipt and its nonce."""
        stored, now = _encode(replace(claims, epoch=epoch_of(self._store))), time()
        nonce = _nonce(stored)
        self._store.swap(f"receipt/{nonce}", None, stored, ttl)
        with _pinning:
            while _pins and next(iter(_pins.values())).expires < now:
                _pins.popitem(last=False)
            _pins[nonce] = _Pin(now + ttl, handler, conversation)
        body = f"{VERSION}.{int((now + ttl) * 1000)}.{self._policy}.{nonce}"
        return Receipt(f"{body}.{self._keys.sign(body)}"), nonce

    def verify(self, receipt: object) -> str:
        """Returns the nonce, or raises `Stop`."""
        # 1. It is ours, and unaltered.
        body, _, signature = (receipt if isinstance(receipt, str) else "").rpartition(".")
        if not self._keys.verify(body, signature):
            raise Stop("receipt_tampered", "The receipt was altered, or signed with an unknown key.")
        version, *fields = body.split(".")
        if version != VERSION:
            raise Stop("receipt_version", "The receipt comes from another version. Upgrade AgentGuard.")
        expires, policy, nonce = fields

        # 2. It is still good.
        if int(expires) <= time() * 1000:
            raise Stop("receipt_expired", "The receipt has expired.")
        if policy != self._policy:
            raise Stop("receipt_policy_changed", "The policy has changed since the receipt was issued.")
        return nonce

    def spend(self, nonce: str, terms: Terms, handler: Any) -> tuple[Claims, Any]:
        """Returns the claims, and the conversation if it is in this process. A mismatch spends nothing."""
        key, pin = f"receipt/{nonce}", _pins.get(nonce)
        if (stored := self._store.get(key)) is None:
            raise _replayed()
        if _nonce(stored) != nonce:
            raise Stop("receipt_tampered", "The receipt's claims were altered in the store.")
        claims = _decode(stored)

        # 3. It is for this very call and handler.
        if claims.terms != terms:
            field = next(f for f in Terms.__struct_fields__ if getattr(claims.terms, f) != getattr(terms, f))
            raise Stop(f"receipt_{field}_changed", f"The receipt was issued for a different `{field}`.")
        if not (
            _same(pin.handler, handler) if pin else claims.handler and claims.handler == handler_name(handler)
        ):
            raise Stop("receipt_handler_changed", "The receipt was issued for a different handler.")

        # 4. Nobody else has spent it.
        if not self._store.swap(key, stored, None, 0):
            raise _replayed()
        if claims.epoch not in ("", epoch_of(self._store)):
            raise Stop("receipt_replayed", "The store has restarted, and may have forgotten a spent receipt.")
        with _pinning:
            _pins.pop(nonce, None)
        return claims, pin.conversation if pin else ()


def check_ttl(ttl: float) -> None:
    if not 0 < ttl <= MAX_TTL:
        raise InputError(f"A receipt's `ttl` is above 0 and at most {MAX_TTL} seconds.")


def handler_name(handler: Any) -> str | None:
    """What another process knows a handler by. Only a module's own function, or a name, has that."""
    if isinstance(handler, str):
        return f"name {handler}"
    if type(handler) is not FunctionType:
        return None
    if id(getattr(sys.modules.get(handler.__module__), handler.__qualname__, None)) != id(handler):
        return None
    return _function_name(handler.__module__, handler.__qualname__, handler.__code__.co_code)


@lru_cache(1024)
def _function_name(module: str, qualified: str, code: bytes) -> str:
    return f"function {module.replace('__mp_main__', '__main__')}.{qualified} {_nonce(code)}"


def _same(pinned: Any, handler: Any) -> bool:
    """Each mention of a method makes a new object. No other callable may declare itself equal."""
    return pinned is handler or (type(pinned) is type(handler) in _COMPARABLE and pinned == handler)


def _nonce(stored: bytes) -> str:
    return sha256(stored).hexdigest()[:32]


def _replayed() -> Stop:
    return Stop("receipt_replayed", "The receipt was spent already, or was issued with another store.")
