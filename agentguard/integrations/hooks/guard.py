"""One hook event in, one reply out. The resident and a lone hook process both run this."""

import json
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agentguard.actuation.approvals import ApprovalError
from agentguard.actuation.redaction import redact
from agentguard.enforcement.gate import WITHHELD
from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, user_store
from agentguard.firewall import Firewall
from agentguard.integrations.conversations import Conversations
from agentguard.integrations.hooks import policies, replies, tools
from agentguard.integrations.hooks.client import Reply, Request
from agentguard.integrations.hooks.events import Event, read_event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.replies import Output
from agentguard.policy import Policy
from agentguard.types import Context, Decision, Verdict, printable

TTL = 7 * 86400
"""Seconds after its last event for which a conversation is remembered."""
_SHAPE = ("type", "mode", "kind", "status", "filePath")


class Guard:
    """With `warms`, the intent model starts to load at the user's prompt, ahead of the first call."""

    def __init__(self, *, warms: bool = False) -> None:
        self._warms = warms
        self._firewall = lru_cache(32)(self._build)

    @cached_property
    def store(self) -> Store:
        return user_store()

    @cached_property
    def _conversations(self) -> Conversations:
        return Conversations(self.store, TTL, silent="unseen", max_count=64)

    def answer(self, request: Request) -> Reply:
        """Never raises."""
        host, payload, cwd, project, policy, intent = request
        try:
            if (event := read_event(host, payload, cwd, project)) is None:
                return replies.reply({})
            host, chosen = event.host, policies.choose(self.store, event.root, event.cwd, policy)
            firewall = self._firewall(event.root, chosen.path, msgspec.json.encode(chosen.policy), intent)
            if event.kind == "call":
                return replies.reply(self._call(firewall, event), printable(chosen.notice))
            if event.kind in ("result", "error"):
                return replies.reply(self._result(firewall, event))
            self._conversations.add(event.conversation, [redact(event.message)])
            return replies.reply(self._prompt(firewall, event, chosen) if event.kind == "prompt" else {})
        except AgentGuardError as error:
            return replies.failure(host, printable(str(error)))
        except Exception as error:
            return replies.failure(host, f"It raised {type(error).__name__}.")

    def _build(self, root: str, path: str | None, content: bytes, intent: str) -> Firewall:
        policy = msgspec.json.decode(content, type=Policy)
        reader: Any = intent or policy.intent
        if reader != "off":
            from agentguard.integrations.hooks.shared_intent import SharedIntent

            reader = SharedIntent(reader)
        firewall = Firewall(
            policy=tools.declare(policy), intent=reader, workspace=policy.workspace or root, store=self.store
        )
        if path:
            protect(firewall, path)
        return firewall

    def _prompt(self, firewall: Firewall, event: Event, chosen: policies.Chosen) -> Output:
        if self._warms:
            threading.Thread(target=_warm, args=[firewall], daemon=True).start()
        output: Output = {"continue": True} if event.host == "cursor" else {}
        told = f"told/{event.conversation!a}/{chosen.notice!a}"
        if chosen.notice and self.store.swap(told, None, b"1", TTL):
            output["user_message" if event.host == "cursor" else "systemMessage"] = printable(chosen.notice)
        return output

    def _call(self, firewall: Firewall, event: Event) -> Output:
        _, conversation = self._conversations.load(firewall, event.conversation)
        verdict = firewall.admit(event.call, conversation, Context(agent=event.host, cwd=event.cwd))
        if verdict.decision is Decision.ALLOW:
            # Elsewhere, saying "allow" would skip the user's own permission prompt.
            return {"permission": "allow"} if event.host == "cursor" else {}
        if verdict.decision is Decision.ESCALATE and event.asks:
            return replies.permission("ask", _question(verdict))
        reason = verdict.message
        if verdict.decision is Decision.ESCALATE:
            reason += (
                f" The user can run `agentguard approvals approve {verdict.approval}` in their own terminal."
                " After that, make exactly the same call again."
            )
        return replies.denial(event.host, reason)

    def _result(self, firewall: Firewall, event: Event) -> Output:
        host, failed = HOSTS[event.host], event.kind == "error"
        shown = self._conversations.observe(
            firewall, event.conversation, event.call, event.content, failed, tools.remembered
        )
        if event.asks:
            _close_question(firewall, event)
        if shown is event.content or (failed and event.host != "deepseek"):
            return {}
        if host.replace_with:
            body = shown.get("llmContent", shown) if isinstance(shown, dict) else shown
            text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
            return {"decision": host.replace_with, "reason": f"The call ran. Its redacted result:\n{text}"}
        if shown == WITHHELD:
            shown = _blank(event.content)
        if event.host == "cursor":
            with suppress(TypeError, ValueError):
                shown = json.loads(shown)
            return {"updated_mcp_tool_output": shown}
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": shown}}


def protect(firewall: Firewall, path: str) -> None:
    """Keep the agent's hands off a policy file that the firewall did not read itself."""
    own = (*firewall.workspace.protected, str(Path(path).resolve()))
    firewall.workspace = replace(firewall.workspace, protected=own)


def _warm(firewall: Firewall) -> None:
    with suppress(Exception):  # the first call that needs the model is blocked, and says why
        firewall.warm()


def _question(verdict: Verdict) -> str:
    reasons = " ".join(dict.fromkeys(finding.reason for finding in verdict.findings))
    return f"AgentGuard holds this call for you. {reasons} (`agentguard approvals show {verdict.approval}`)"


def _close_question(firewall: Firewall, event: Event) -> None:
    """The call ran, so the user said yes in the host. A second yes in a terminal would allow a second run."""
    with suppress(ApprovalError):
        for approval in firewall.approvals.pending() if event.call.id else ():
            if (approval.conversation, approval.verdict.call.id) == (event.conversation, event.call.id):
                firewall.approvals.forget(approval.id)


def _blank(value: Any, key: str = "") -> Any:
    """The same shape with no text, since the host ignores a replacement of any other shape."""
    if isinstance(value, dict):
        return {name: _blank(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_blank(item) for item in value]
    return WITHHELD if isinstance(value, str) and value and key not in _SHAPE else value
