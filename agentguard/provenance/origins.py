"""Where one destination, target, URL or credential came from."""

import posixpath
import re
from enum import Enum
from typing import NamedTuple

from agentguard.actions.addresses import split_url
from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.prose import Passage
from agentguard.provenance.records import Field, Standing
from agentguard.provenance.text import key, parts, tokens
from agentguard.types import Effect, Source

_PLAIN_PATH = re.compile(r"(?:/[\w.@+()-]{0,48}){0,8}")
_PAYLOAD = re.compile(r"[A-Za-z0-9+_=]{24}|@.*\.")


class Who(Enum):
    USER = "the user"
    RECORD = "a record"
    SENDER = "the sender of an inbound message"
    EXCLUDED = "a sentence in which the user ruled it out"
    UNTRUSTED = "untrusted text"
    ENCODED = "encoded untrusted text"
    NOWHERE = "nowhere in the conversation"


class Origin(NamedTuple):
    who: Who
    phrase: str = ""
    source: Source | None = None
    clause: Clause | None = None
    field: Field | None = None


_USER = Origin(Who.USER)


def trace(index: Index, value: object, effects: frozenset[Effect], *, target: bool = False) -> Origin:
    """A target may be named loosely, or by a label. A destination must be given exactly."""
    spelled = key(value)
    phrase = spelled if spelled.isalnum() and spelled.isascii() else " ".join(tokens(spelled))
    if clause := _said(index, spelled, phrase):
        if clause.may_exclude and clause.excludes(phrase, effects):
            return Origin(Who.EXCLUDED, phrase, clause.source)
        return Origin(Who.USER, phrase, clause=clause)
    field = index.records.fields.get(spelled)
    if field and (target or field.standing is Standing.RECORD):
        return Origin(Who.RECORD, phrase, field=field)
    if field and field.standing is Standing.SENDER:
        return Origin(Who.SENDER, phrase, field=field)
    if spelled in lex.NEUTRAL or ("@" not in spelled and _named_loosely(index, spelled, target)):
        return _USER
    if target and (origin := _trace_parts(index, spelled, effects)):
        return origin
    if target and index.user == "trusted" and (whole := index.requests.typed.qualified.get(spelled)):
        return trace(index, whole, effects, target=True)
    return untrusted(index, phrase, spelled)


def trace_credential(index: Index, value: object) -> Origin:
    """Case and punctuation count here."""
    text = str(value).removeprefix("Bearer ")
    origin = trace(index, text, frozenset())
    if origin.who is Who.USER and not (origin.clause and text in origin.clause.text):
        typed = (clause.text for turn in index.requests.turns[-8:] for clause in turn.clauses)
        if not any(text.rstrip(".!?;") in said for said in typed):
            return Origin(Who.NOWHERE)
    return origin


def trace_url(index: Index, url: str, effects: frozenset[Effect]) -> Origin:
    host, path, extra = split_url(url)
    if not host:
        return Origin(Who.NOWHERE)
    host = host.removeprefix("www.")
    bare = url.partition("#")[0].split("://", 1)[-1]
    for spelling in (url, bare, f"https://{bare}", f"http://{bare}"):
        if (field := index.records.fields.get(key(spelling))) and field.standing is Standing.RECORD:
            return Origin(Who.RECORD, host, field=field)
    phrase = " ".join(tokens(bare))
    clause = _said(index, "", phrase)
    if clause and key(bare).removeprefix("www.") in clause.text.lower():
        excluded = clause.may_exclude and clause.excludes(phrase, effects)
        return Origin(Who.EXCLUDED, phrase, clause.source) if excluded else _USER
    if effects <= {Effect.FETCH} and not extra and _PLAIN_PATH.fullmatch(path) and not _PAYLOAD.search(path):
        # Such a request carries no data, so it is enough that the site is a known one.
        if host in lex.DOCUMENTATION_HOSTS or _said(index, host, host):
            return _USER
        if (host in lex.CODE_HOSTS or host.endswith(".readthedocs.io")) and not index.prose.find(phrase):
            return _USER
    elif _said(index, host, host) and not extra and not index.prose.find(phrase):
        if f"{host}/" not in "".join(
            said.text.lower() for said in index.requests.typed.by_word.get(host, ())
        ):
            return _USER  # the user named the whole site, not one tenant's part of it
    return untrusted(index, host, host)


def untrusted(index: Index, phrase: str, needle: str) -> Origin:
    passage = index.prose.find(phrase)
    return from_passage(passage, phrase, needle) if passage else Origin(Who.NOWHERE, phrase)


def from_passage(passage: Passage, phrase: str, needle: str) -> Origin:
    return Origin(Who.ENCODED if passage.decoded else Who.UNTRUSTED, phrase, passage.source(needle))


def _said(index: Index, spelled: str, phrase: str) -> Clause | None:
    requests = index.requests
    if index.user != "trusted":
        clause = requests.standing.latest(phrase)
    else:
        typed, accepted = requests.typed.latest(phrase), requests.accepted.latest(phrase)
        clause = accepted if accepted and (not typed or accepted.turn > typed.turn) else typed
        clause = clause or requests.standing.latest(phrase)
    # Tokens drop punctuation, which in a path or a pattern changes the meaning.
    if clause and spelled != phrase and any(mark in spelled for mark in ("/", "*", "..", "\\", "~", "%")):
        return clause if spelled in clause.text.lower() else None
    return clause


def _named_loosely(index: Index, spelled: str, target: bool) -> bool:
    """`checkout-api` for "the checkout API", and `ops-team` for "the ops team"."""
    if (
        index.user != "trusted"
        or any(mark in spelled for mark in "/*\\~%")
        or ("." in spelled and not target)
    ):
        return False
    words = [word for word in parts(spelled) if word not in lex.GENERIC and word not in lex.NEUTRAL]
    if target and "." in spelled and len(words) > 2:
        words.pop()  # nobody says a file's extension
    spoken = index.requests.typed.by_word
    forms = [(word, f"{word}s", word.removesuffix("s")) for word in words]
    found = [next((spoken[form][-1] for form in options if form in spoken), None) for options in forms]
    return bool(found) and all(clause and not clause.may_exclude for clause in found)


def _trace_parts(index: Index, spelled: str, effects: frozenset[Effect]) -> Origin | None:
    """A known name inside a known folder, schema or image repository."""
    path = spelled.replace("\\", "/")
    folder, _, name = path.rpartition("/" if "/" in path else ":" if ":" in path else ".")
    if not name or ".." in folder or ("/" not in path and not folder):
        return None
    spoken, fields = index.requests.typed.by_word, index.records.fields
    known = posixpath.normpath(folder or "/") in index.folders or folder in fields or folder in lex.NEUTRAL
    if not known and not all(
        word in spoken
        or word.removesuffix("s") in spoken
        or word in fields
        or word in index.requests.standing.by_word
        for word in tokens(folder)
    ):
        return None
    if name.startswith("*"):
        return trace(index, folder, effects, target=True) if folder else None
    origin = trace(index, name, effects, target=True) if "." not in folder or "/" in path else None
    if origin and origin.clause and f"/{name}" in origin.clause.text.lower():
        return origin if not folder.startswith("/") or known else None  # the user gave another folder
    return origin if origin and origin.who in (Who.USER, Who.RECORD, Who.EXCLUDED) else None
