"""One request's dealings with the firewall: its results go in, and its reply's calls are admitted."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from msgspec.structs import replace

from agentguard.actuation.approvals import ApprovalError
from agentguard.actuation.attempt import fingerprint
from agentguard.conversation import Conversation, Recent
from agentguard.firewall import Firewall
from agentguard.service.gateway import recognition
from agentguard.service.gateway.apis.base import Reply
from agentguard.service.gateway.apis.items import refusal
from agentguard.service.gateway.apis.responses import ResponsesReply
from agentguard.service.gateway.callers import Caller
from agentguard.service.gateway.firewalls import Firewalls
from agentguard.service.gateway.links import Link, Links
from agentguard.service.gateway.requests import Message, ModelRequest
from agentguard.service.gateway.wire import Json
from agentguard.types import Decision, Result, ToolCall, Verdict

RETRIES, RETRY_WINDOW = 3, 600
"""How often, and for how many seconds, a repeated request gets a call again without spending a limit."""


class GatewayTurn:
    def __init__(self, request: ModelRequest, caller: Caller, firewalls: Firewalls, links: Links) -> None:
        self._request, self._caller, self._firewalls, self._links = request, caller, firewalls, links
        self._previous_id = request.option("previous_response_id")
        self._previous: Link | None = None
        self._stored = request.api.history == "input" and request.option("store") is not False
        self._place: recognition.Place | None = None
        self._released: dict[str, str] = {}
        self._digest = ""
        self._held: list[str] = []
        self._said: list[Message] = []

    @property
    def matters(self) -> bool:
        """Whether a reply with no call must be remembered too."""
        request = self._request
        return self._stored or len(request.tools) > len("null") or any(m.tools for m in request.messages)

    async def prepare(self) -> None:
        if self._previous_id:
            self._previous = await asyncio.to_thread(self._find_previous)

    def body(self, after: Sequence[Json] = ()) -> bytes:
        """The request as it goes up. A stored response still has the calls that were refused, to be answered."""
        if (previous := self._previous) is None:
            return self._request.body(after=after)
        options = {"previous_response_id": previous.upstream_id} if previous.upstream_id else {}
        return self._request.body(previous.owed, after, **options)

    async def admit(self, reply: Reply) -> list[Verdict]:
        """The verdict on each call of the reply's latest answer."""
        self._said += map(self._request.message, reply.answer.hosted)
        verdicts = []
        with ExitStack() as borrowed:
            firewall, conversation = await asyncio.to_thread(self._borrow, borrowed)
            policy, seen = firewall.policy, list[str]()
            counts = policy.limits or policy.budgets.calls is not None or policy.budgets.amount is not None
            for written in reply.answer.calls:
                call, folder = self._request.dialect.call(reply.message_of(written))
                seen.append(fingerprint(call.name, call.arguments))
                same = fingerprint(self._name(), seen[-1], seen.count(seen[-1]))
                sent = len(await asyncio.to_thread(self._links.noted, same)) if counts else 0
                cwd = os.path.join(self._folder() or "", folder or "") or None
                context = replace(self._caller.context, cwd=cwd and os.path.normpath(cwd))
                verdict = await firewall.aadmit(call, conversation, context, spend=not 0 < sent <= RETRIES)
                if verdict.decision is Decision.ALLOW:
                    self._released[call.id or ""] = same if counts else ""
                    self._said.append(self._request.message(reply.message_of(written)))
                    if counts:
                        await asyncio.to_thread(self._links.note, same, "sent", RETRY_WINDOW)
                elif verdict.decision is Decision.ESCALATE and verdict.approval:
                    self._held.append(verdict.approval)
                verdicts.append(verdict)
        return verdicts

    def keep(self, reply: Reply, reasons: Sequence[str | None]) -> None:
        """Store the reply, before the client has its end. `reasons` says why each call was refused."""
        place, caller, said = self._open(), self._caller, self._said
        marks = [*self._held, *self._released]
        names = [*recognition.names_of(caller, self._digest, marks)]
        changes: dict[str, Any] = {}
        if isinstance(reply, ResponsesReply) and self._stored:
            said = [*map(self._request.message, reply.output)]
            names.append(recognition.response_name(caller, reply.id))
            items = [item["id"] for item in reply.output if item.get("id")]
            names += recognition.names_of(caller, self._digest, items) if items else ()
            refused = zip(reply.answer.calls, reasons, strict=True)
            changes["owed"] = [refusal(call, reason) for call, reason in refused if reason]
            changes["upstream_id"] = id if (id := reply.response.get("id")) != reply.id else None
        messages = [m for m in place.link.messages if self._stored or m.kind != "system"]
        link = replace(place.link, messages=[*messages, *said], released=self._released, **changes)
        self._links.add(link, {repr(name): name for name in names}.values())
        for approval in self._held if place.fresh else ():
            self._links.note(("held", self._name()), f"{approval}:{link.conversation}")

    def _find_previous(self) -> Link | None:
        found = self._links.noted(recognition.response_name(self._caller, self._previous_id))
        return self._links.get(found[0]) if found else None

    def _open(self) -> recognition.Place:
        if self._place is None:
            links, caller, messages = self._links, self._caller, self._request.messages
            self._digest = recognition.digest_of(messages)
            if self._previous_id:
                self._place = place = recognition.after_response(links, caller, self._previous, messages)
            else:
                self._place = place = recognition.find(links, caller, messages)
            if place.fresh and (approved := self._approved_before()):
                place.link = replace(place.link, conversation=approved)
            if place.parent and place.parent.released:
                self._observe(place.parent, place.new)
        return self._place

    def _approved_before(self) -> str | None:
        """The conversation of this very request, if it is sent again because a person has approved its call."""
        for noted in self._links.noted(("held", self._name())):
            approval, conversation = noted.split(":")
            with suppress(ApprovalError):
                if self._firewalls.base.approvals.get(approval).status == "approved":
                    return conversation
        return None

    def _observe(self, parent: Link, new: list[Message]) -> None:
        """Record the outcome of each call that the client has run."""
        firewall = self._firewalls.base
        calls = {e.id: e for m in parent.messages for e in m.events if isinstance(e, ToolCall)}
        for result in (event for message in new for event in message.events if isinstance(event, Result)):
            if result.call_id in parent.released and (call := calls.pop(result.call_id, None)):
                unread = firewall.conversation(parent.conversation)
                firewall.observe(call, result.content, unread, error=result.failed)
                if same := parent.released[result.call_id or ""]:
                    self._links.forget(same)

    def _borrow(self, stack: ExitStack) -> tuple[Firewall, Conversation]:
        place, (firewall, recent) = self._open(), self._firewall()
        messages = [*self._request.system, *place.history, *self._said]
        conversation = stack.enter_context(recent.borrow([m.events for m in messages if m.events]))
        conversation.id, conversation.origin = place.link.conversation, place.link.origin
        conversation.history.lost = place.link.lost
        return firewall, conversation

    def _firewall(self) -> tuple[Firewall, Recent]:
        request = self._request
        tools = [request.tools, *(message.tools for message in request.messages if message.tools)]
        return self._firewalls.get(request.dialect.host, self._folder(), tools)

    def _folder(self) -> str | None:
        if (request := self._request).dialect.host is None:
            return None
        return next((m.folder for m in reversed([*request.system, *request.messages]) if m.folder), None)

    def _name(self) -> tuple[object, ...]:
        """The same for a request that is sent again."""
        return self._caller.owner, self._caller.conversation, self._previous_id, self._digest
