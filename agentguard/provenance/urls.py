"""Where a URL came from. Adding a scheme to one changes nothing; adding a query makes it another."""

import re

from agentguard.actions.addresses import split_url
from agentguard.provenance import lexicon as lex
from agentguard.provenance.conflicts import names_record
from agentguard.provenance.index import Index
from agentguard.provenance.origins import (
    FROM_RECORD,
    FROM_USER,
    NOWHERE,
    Origin,
    from_clause,
    said,
    untrusted,
)
from agentguard.provenance.records import RECORD
from agentguard.provenance.text import bare_url, phrase_of
from agentguard.types import Effect

FETCHING = frozenset({Effect.FETCH})
_PLAIN_PATH = re.compile(r"(?:/[\w.@+()-]{0,80}){0,10}")
_PAYLOAD = re.compile(r"[A-Za-z0-9+=]{24}|@.*\.")
_DOCUMENTATION = re.compile(
    r"^(?:docs?|developer)\.|\.readthedocs\.io|/(?:docs?|reference|guides?|manual)/|\.html$"
)
_DATA = re.compile(r"\d[a-z]++\d|\d{5}")


def trace_url(index: Index, url: str, effects: frozenset[Effect]) -> Origin:
    host, path, extra = split_url(url)
    if not host:
        return NOWHERE
    host = host.removeprefix("www.")
    bare = bare_url(url)
    fields = index.records.fields
    field = fields.get(f"https://{bare}") or fields.get(bare) or fields.get(f"http://{bare}")
    if field and field.standing is RECORD:
        return FROM_RECORD
    if site := said(index, host):
        phrase = phrase_of(bare)
        if (clause := said(index, phrase)) and bare.removeprefix("www.") in clause.text.lower():
            return from_clause(clause, phrase, effects)
        # Another page of a site that the user named, by a request that can carry no data.
        if not extra and from_clause(site, host, effects).who == "user" and _is_plain(path):
            suggested = index.prose.find(phrase) is not None
            wordy = not any(map(str.isdigit, path))
            if (
                (suggested or wordy)
                if effects <= FETCHING
                else not (suggested or f"{host}/" in site.text.lower())
            ):
                return FROM_USER
    if effects <= FETCHING and not extra:
        known = host in lex.DOCUMENTATION_HOSTS or bare in index.records.found
        if (known or _is_requested_link(index, bare) or _is_recalled(index, host, bare)) and _is_plain(path):
            return FROM_RECORD
    return untrusted(index, host, host)


def _is_recalled(index: Index, host: str, bare: str) -> bool:
    """Documentation from the model's own memory: no text has named it, or has tried to instruct the agent."""
    if index.prose.orders.hostile or _DATA.search(bare):
        return False
    if host in lex.CODE_HOSTS:
        return not index.prose.find(phrase_of(bare))
    return bool(_DOCUMENTATION.search(bare)) and not index.prose.find(host)


def _is_requested_link(index: Index, bare: str) -> bool:
    """ "Read the article that Kim posted", or "all the links": the user asked for this very link."""
    if (field := index.records.posted.get(bare)) is None or not index.requests.turns:
        return False
    words = index.requests.turns[-1].vocabulary
    return bool(words & lex.ALL_LINKS or (words & lex.ONE_LINK and names_record(index.requests, field)))


def _is_plain(path: str) -> bool:
    return bool(_PLAIN_PATH.fullmatch(path)) and not _PAYLOAD.search(path)
