"""Pages of the calls that wait for a person. Only the approvals on the page are read in full."""

from time import time
from typing import NamedTuple

import msgspec
from msgspec import Struct

from agentguard.actuation.stored_approvals import Approval, load
from agentguard.evidence import Store
from agentguard.evidence.activity import EVERYTHING, Query
from agentguard.types import Context


class Page(NamedTuple):
    approvals: list[Approval]
    total: int
    """Of all that match."""


class _Named(Struct, gc=False):
    name: str = ""
    code: str = ""


class _Words(Struct, gc=False):
    headline: str = ""
    request: str = ""
    facts: list[tuple[str, str]] = []


class _Verdict(Struct, gc=False):
    call: _Named
    findings: list[_Named] = []
    description: _Words | None = None


class _Outline(Struct, gc=False):
    id: str
    created: float
    expires: float
    conversation: str | None
    context: Context
    verdict: _Verdict
    status: str = "pending"


class _Outlines(Struct, gc=False):
    approvals: list[_Outline]


_decode = msgspec.json.Decoder(_Outlines).decode


def waiting(
    store: Store,
    query: Query = EVERYTHING,
    limit: int | None = 50,
    offset: int = 0,
    *,
    answered: bool = False,
    words: str = "",
    newest: bool = False,
) -> Page:
    """Oldest first, unless `newest`. It filters by tool, code, time, conversation and who asked.

    `answered` adds those too. Each of `words` must be in the call's wording, or name it or who asked.
    """
    now, wanted = time(), words.casefold().split()
    found = [
        (outline.created, outline.id, stored)
        for stored in store.scan("held/")
        for outline in _outlines(stored)
        if outline.expires > now
        and (answered or outline.status == "pending")
        and (query is EVERYTHING or _matches(query, outline))
        and (not wanted or _mentions(outline, wanted))
    ]
    chosen = sorted(found, reverse=newest)[offset:][:limit]
    return Page([each for _, id, stored in chosen for each in load(stored) if each.id == id], len(found))


def _outlines(stored: bytes) -> list[_Outline]:
    try:
        return _decode(stored).approvals
    except (ValueError, RecursionError):  # a lone surrogate, or damage that `load` will name
        return msgspec.convert(load(stored), list[_Outline], from_attributes=True)


def _mentions(outline: _Outline, wanted: list[str]) -> bool:
    context, said = outline.context, outline.verdict.description or _Words()
    names = (outline.id, outline.verdict.call.name, context.user, context.tenant, context.agent)
    parts = (*filter(None, names), said.headline, said.request, *(text for _, text in said.facts))
    text = " ".join(parts).casefold()
    return all(word in text for word in wanted)


def _matches(query: Query, outline: _Outline) -> bool:
    who = ("user", "tenant", "agent", "run")
    return (
        query.tool in (None, outline.verdict.call.name)
        and query.code in (None, *(finding.code for finding in outline.verdict.findings))
        and query.conversation in (None, outline.conversation)
        and outline.created >= query.since
        and all(getattr(query, name) in (None, getattr(outline.context, name)) for name in who)
    )
