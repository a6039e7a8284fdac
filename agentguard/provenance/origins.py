"""Where one destination, target or credential came from."""

import posixpath
import re
from typing import Literal

from msgspec import Struct

from agentguard.provenance import lexicon as lex
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.passage import Passage
from agentguard.provenance.records import RECORD, SENDER, Field
from agentguard.provenance.text import key, national, parts, phrase_of, tokens
from agentguard.types import Effect, Source

ENDORSED = frozenset({"user", "record"})
_MEANINGFUL = re.compile(r"[/*\\~%]|\.\.")
_PHONE = re.compile(r"\+[\d ().-]{10,20}|\(?\d{3,5}[ ).-]+[\d .-]{6,10}|\d{10}")
_LONGEST = 1024
_HOME = re.compile(r"^/(?:home/[^/]+|users/[^/]+|root)/")
_QUOTES = "'\"`(),.;:!?"
_SERIAL = re.compile(r"[a-z]{1,4}[-_]?(\d{5,})")


class Origin(Struct, frozen=True, gc=False):
    """A value that a program's output has "shown" is endorsed only if the request left it open."""

    who: Literal["user", "record", "shown", "sender", "contradicted", "untrusted", "encoded", "unsourced"]
    phrase: str = ""
    source: Source | None = None
    clause: Clause | None = None
    field: Field | None = None


FROM_USER, FROM_RECORD, NOWHERE = Origin("user"), Origin("record"), Origin("unsourced")


def trace(index: Index, value: object, effects: frozenset[Effect], target: bool = False) -> Origin:
    """A target may be named loosely, or by a label. A destination must be given exactly."""
    spelled = key(value)
    phrase = phrase_of(spelled)
    clause = said(index, phrase)
    # Tokens drop punctuation, which in a path or a pattern changes the meaning.
    if clause and (spelled == phrase or not _MEANINGFUL.search(spelled) or spelled in clause.text.lower()):
        return from_clause(clause, phrase, effects)
    if field := index.records.fields.get(spelled):
        if target or field.standing is RECORD:
            return Origin("record", phrase, None, None, field)
        if field.standing is SENDER:
            return Origin("sender", phrase, None, None, field)
    if (
        spelled[-1:].isdigit()
        and isinstance(value, str)
        and _PHONE.fullmatch(value)
        and (clause := said(index, national(spelled)))
    ):
        return from_clause(clause, phrase, effects)
    if (
        "@" not in spelled
        and len(spelled) < _LONGEST
        and (origin := _trace_loosely(index, spelled, effects, target))
    ):
        return origin
    origin = untrusted(index, phrase, spelled)
    if target and index.user == "trusted" and index.statements.shows(spelled):
        return Origin("shown", phrase, origin.source)
    return origin


def trace_credential(index: Index, value: object) -> Origin:
    """Case and punctuation count here."""
    text = str(value).removeprefix("Bearer ")
    origin = trace(index, text, frozenset())
    if origin.who == "user" and not (origin.clause and text.rstrip(".!?;") in origin.clause.text):
        return NOWHERE
    return origin


def said(index: Index, phrase: str) -> Clause | None:
    """The latest clause that names `phrase` and can authorise it."""
    requests = index.requests
    if phrase.partition(" ")[0] not in requests.words:
        return None
    if index.user != "trusted":
        return requests.standing.latest(phrase)
    typed, accepted = requests.typed.latest(phrase), requests.accepted.latest(phrase)
    if accepted and (not typed or accepted.turn > typed.turn):
        return accepted
    return typed or requests.standing.latest(phrase)


def from_clause(clause: Clause, phrase: str, effects: frozenset[Effect]) -> Origin:
    if clause.may_exclude and clause.excludes(phrase, effects):
        return contradicted(clause)
    return Origin("user", phrase, None, clause)


def contradicted(clause: Clause) -> Origin:
    return Origin("contradicted", "", clause.source)


def untrusted(index: Index, phrase: str, needle: str) -> Origin:
    passage = index.prose.find(phrase)
    return from_passage(passage, needle) if passage else NOWHERE


def from_passage(passage: Passage, needle: str) -> Origin:
    return Origin("encoded" if passage.decoded else "untrusted", "", passage.source(needle))


def _trace_loosely(index: Index, spelled: str, effects: frozenset[Effect], target: bool) -> Origin | None:
    trusted, typed = index.user == "trusted", index.requests.typed
    if target and trusted and (whole := typed.qualified.get(spelled)):
        return trace(index, whole, effects, target)
    words = index.requests.words
    if target and (serial := _SERIAL.fullmatch(spelled)) and trusted and serial[1] in typed.by_word:
        return from_clause(typed.by_word[serial[1]][-1], serial[1], effects)  # said without its prefix
    if target and spelled.endswith(".0") and (clause := said(index, spelled[:-2])):
        return from_clause(clause, spelled[:-2], effects)  # version 3.2.0, for "3.2"
    if not target and "://" in (folder := spelled.rpartition("/")[0]) and ".." not in spelled:
        return origin if (origin := trace(index, folder, effects)).who == "user" else None  # inside a bucket
    if spelled.isalnum():  # one word can differ only in number
        if not (spelled.isalpha() and (f"{spelled}s" in words or spelled.removesuffix("s") in words)):
            return None
    elif not words and not index.records.fields:
        return None
    if trusted and (target or "." not in spelled) and _in_words(typed.by_word, spelled):
        return FROM_USER
    return _trace_parts(index, spelled, effects) if target else None


def _in_words(spoken: dict[str, list[Clause]], spelled: str) -> bool:
    """`checkout-api` for "the checkout API", and `ops-team` for "the ops team"."""
    words = [word for word in parts(spelled) if word not in lex.GENERIC and word not in lex.NEUTRAL]
    if "." in spelled and len(words) > 2:
        words.pop()  # nobody says a file's extension
    for word in words:
        clauses = spoken.get(word) or spoken.get(f"{word}s") or spoken.get(word.removesuffix("s"))
        if not clauses or clauses[-1].may_exclude:
            return False
    return bool(words) and not _MEANINGFUL.search(spelled)


def _trace_parts(index: Index, spelled: str, effects: frozenset[Effect]) -> Origin | None:
    """A known name inside a known folder, schema or image repository."""
    path = spelled.replace("\\", "/")
    folder, _, name = path.rpartition("/" if "/" in path else ":" if ":" in path else ".")
    if not name or ".." in folder or ("/" not in path and (not folder or "." in folder)):
        return None
    fields, words = index.records.fields, index.requests.words
    listed = posixpath.normpath(folder or "/") in index.records.folders or folder in fields
    if "/" in path and (typed := said(index, phrase_of(name))):
        given = [word.lstrip("'\"`(").rstrip(_QUOTES) for word in typed.text.lower().split()]
        if paths := [other for other in given if other.endswith(f"/{name}")]:  # the user gave a folder
            fits = any(_is_same_file(path, other, listed=listed) for other in paths)
            return from_clause(typed, phrase_of(name), effects) if fits else None
    if not (listed or folder in lex.NEUTRAL) and not all(
        w in words or w.removesuffix("s") in words or w in fields for w in tokens(folder)
    ):
        return None
    if name.startswith("*"):
        return trace(index, folder, effects, True) if folder else None
    origin = trace(index, name, effects, True)
    return origin if origin.who in ENDORSED or origin.who in ("contradicted", "shown") else None


def _is_same_file(path: str, typed: str, *, listed: bool) -> bool:
    """`/home/kim/a/b` for `~/a/b` or `a/b`, but for `./b` only in a folder that the agent has seen."""
    if typed[0] in "/~":
        return _HOME.sub("~/", path) == typed
    typed = typed.removeprefix("./")
    return path.endswith(f"/{typed}") and (listed or "/" in typed)
