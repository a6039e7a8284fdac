"""What the hook knows of one host session: its project, and whether the stored conversation is whole."""

import os
import threading
import time
from hashlib import sha256
from itertools import starmap
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from agentguard.conversation import Conversations
from agentguard.conversation.formats import Events
from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, documents
from agentguard.firewall import Firewall
from agentguard.integrations.hooks import transcripts
from agentguard.integrations.hooks.events import Event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.secrets import redact
from agentguard.types import Result, ToolCall, Turn

TTL = 7 * 86400
"""Seconds after its last event for which a conversation is remembered."""
_restoring = threading.Lock()
_RESUMED = ("resume", "fork")
_STRIDE = 1 << 18
"""Bytes of a log that are read again on each call, rather than note how far it was read."""


class _Note(Struct, frozen=True, omit_defaults=True):
    root: str
    started: float
    whole: bool = False
    """The stored conversation has all that the model has seen, or is marked as lost."""
    resumed: bool = False
    waiting: tuple[tuple[str, str], ...] = ()
    """The role and text of what was said before it was known to be whole."""
    folders: tuple[str, ...] = ()
    read: dict[str, int] = {}
    """How far each of the host's logs has been read."""


class Session:
    """A session that is new to the hook may be a fork, so its words wait until the host's log shows its past."""

    def __init__(self, store: Store, conversations: Conversations, event: Event) -> None:
        self._store, self._conversations, self._event = store, conversations, event
        self._key = f"session/{event.conversation!a}"
        self._stored = store.get(self._key)
        self._note = documents.load(self._stored, _Note) if self._stored else _Note(event.root, time.time())
        if event.kind == "start":
            resumed = self._note.resumed or event.content in _RESUMED
            self._save(resumed=resumed, whole=self._note.whole or event.content in ("startup", "clear"))
        elif event.kind == "prompt" and not event.delegated:
            self._save(root=event.root)
        elif event.kind == "call" and event.transcript:
            self._read_on(event.transcript)

    @property
    def root(self) -> str:
        """Where the agent picks each call's folder, the project is the one that the user last wrote from."""
        return self._note.root if HOSTS[self._event.host].roams else self._event.root

    @property
    def started(self) -> float:
        return self._note.started

    @property
    def folders(self) -> tuple[str, ...]:
        return self._note.folders

    def add(self, said: Events) -> None:
        """Add turns, and the outside text that came with them, without their secrets."""
        pairs = [_as_pair(part) for part in said if not isinstance(part, ToolCall)]
        if self._note.whole or not (self._event.transcript or self._note.resumed):
            self._conversations.add(self._event.conversation, [Events(starmap(_as_event, pairs))])
        else:
            self._save(waiting=(*self._note.waiting, *pairs))

    def with_id(self, call: ToolCall) -> ToolCall:
        """Where the host gives a call no id, a new one, which its result then gets too."""
        if call.id or not call.name:
            return call
        digest = sha256(ascii((call.name, call.arguments)).encode()).hexdigest()
        key = f"call-id/{self._event.conversation!a}/{digest}"
        known = self._store.get(key)
        if self._event.kind == "call":
            self._store.swap(key, known, known := os.urandom(6).hex().encode(), 86400)
        return replace(call, id=known.decode() if known else None)

    def catch_up(self, firewall: Firewall) -> None:
        """Before the first call is judged, put the session's past under the words that have waited."""
        if self._note.whole:
            return
        with _restoring:
            self._stored = self._store.get(self._key)
            if self._stored and documents.load(self._stored, _Note).whole:
                return
            id, conversations = self._event.conversation, self._conversations
            if not conversations.knows(id) or conversations.load(firewall, id)[1].history.lost:
                self._restore(id)
            if self._note.waiting:
                conversations.add(id, [Events([_as_event(*pair)]) for pair in self._note.waiting])
            self._save(whole=True, waiting=())

    def _restore(self, id: str) -> None:
        event, note = self._event, self._note
        first_words = next((text for role, text in note.waiting if role == "user"), "")
        try:
            past = transcripts.past(event.host, event.transcript, first_words, expected=note.resumed)
        except (AgentGuardError, OSError):
            self._conversations.lose(id)
            return
        if past is None:
            if note.resumed:
                self._conversations.lose(id)
            return
        self._conversations.forget(id)
        if past.parent:
            self._conversations.fork(f"{event.host}/{past.parent}", id)
        self._conversations.add(id, past.messages)

    def _read_on(self, path: str) -> None:
        done = self._note.read.get(path, 0)
        news = transcripts.news(self._event.host, path, done)
        if news.results and self._note.whole:
            self._conversations.add(self._event.conversation, [Events(news.results)])
        if news.results or news.folders is not None or news.end - done > _STRIDE:
            folders = self.folders if news.folders is None else news.folders
            self._save(folders=folders, read=self._note.read | {path: news.end})

    def _save(self, **changes: Any) -> None:
        while True:
            new = documents.dump(note := replace(self._note, **changes))
            if self._store.swap(self._key, self._stored, new, TTL):
                self._note, self._stored = note, new
                return
            if stored := self._store.get(self._key):
                self._note = documents.load(stored, _Note)
            self._stored = stored


def _as_pair(said: Turn | Result) -> tuple[str, str]:
    return (said.role, redact(said.text)) if isinstance(said, Turn) else ("outside", redact(said.content))


def _as_event(role: Any, text: str) -> Turn | Result:
    return Result(text, prose=True) if role == "outside" else Turn(role, text)
