"""The routes that give a verdict."""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter

from fastapi import APIRouter, Response

from agentguard.actuation.attempt import as_stop
from agentguard.actuation.decision import allowed, watched
from agentguard.conversation import Conversation, Conversations
from agentguard.firewall import Firewall
from agentguard.service import bodies
from agentguard.service.metrics import Metrics
from agentguard.service.wire import Id, Json
from agentguard.types import Context, Decision, Refused, ToolCall, Verdict

Step = Callable[[Firewall, ToolCall, Conversation, Context], Awaitable[Verdict]]


def add_decisions(api: APIRouter, base: Firewall, conversations: Conversations, metrics: Metrics) -> None:
    async def decide(operation: str, id: str, body: bodies.CallBody, step: Step) -> Verdict:
        """A store that is down, a crash and a missed deadline all give a block."""
        body.belong_to(id)
        call, start = body.call.read(), perf_counter()
        try:
            firewall, conversation = await asyncio.to_thread(conversations.load, base, id)
            verdict = await step(firewall, call, conversation, body.facts(id))
        except Refused as refusal:
            verdict = refusal.verdict
        except Exception as error:
            verdict = as_stop(error).block(allowed(call))
            verdict = watched(verdict) if base.policy.mode == "watch" else verdict
        metrics.count(operation, verdict, perf_counter() - start)
        return verdict

    @api.post("/v1/conversations/{id}/check", response_model=bodies.VerdictReply)
    async def check(id: Id, body: bodies.CallBody) -> Response:
        """Judge a call, with no side effect."""
        return Json(bodies.answer(await decide("check", id, body, Firewall.acheck)))

    @api.post("/v1/conversations/{id}/admit", response_model=bodies.VerdictReply)
    async def admit(id: Id, body: bodies.CallBody) -> Response:
        """Check, then use an approval, spend budgets and record. On allow, run the call once."""
        return Json(bodies.answer(await decide("admit", id, body, Firewall.aadmit)))

    @api.post("/v1/conversations/{id}/authorize", response_model=bodies.VerdictReply)
    async def authorize(id: Id, body: bodies.Authorization) -> Response:
        """As `admit`, for a call that another process will run. On allow there is a receipt."""
        receipt = None

        async def step(
            firewall: Firewall, call: ToolCall, conversation: Conversation, context: Context
        ) -> Verdict:
            nonlocal receipt
            receipt = await firewall.aauthorize(call, body.handler, conversation, context, ttl=body.ttl)
            return Verdict(Decision.ALLOW, call)

        verdict = await decide("authorize", id, body, step)
        return Json(bodies.answer(verdict, receipt if verdict.decision is Decision.ALLOW else None))

    @api.post("/v1/conversations/{id}/redeem", response_model=bodies.VerdictReply)
    async def redeem(id: Id, body: bodies.Redemption) -> Response:
        """Spend a receipt. Only one request ever gets allow for it."""

        async def step(firewall: Firewall, call: ToolCall, _: Conversation, context: Context) -> Verdict:
            return await asyncio.to_thread(firewall.accept, body.receipt, call, body.handler, context)

        return Json(bodies.answer(await decide("redeem", id, body, step)))
