"""One hook event in, one reply out. The resident and a lone hook process both run this."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import msgspec

from agentguard.actuation.gate import WITHHELD
from agentguard.conversation import Conversation
from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, user_store
from agentguard.firewall import Firewall
from agentguard.integrations.conversations import Conversations
from agentguard.integrations.hooks import policies, questions, replies, tools
from agentguard.integrations.hooks.client import Reply, Request
from agentguard.integrations.hooks.events import Event, read_event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.replies import Output
from agentguard.integrations.refusals import refusal
from agentguard.policy import Policy
from agentguard.secrets import redact
from agentguard.types import Decision, printable

TTL = 7 * 86400
"""Seconds after its last event for which a conversation is remembered."""
_SHAPE = ("type", "mode", "kind", "status", "filePath")
Later = Callable[[Callable[[], None]], None]
"""Takes work that spares the next call a wait, to do once the reply is sent."""


class Guard:
    def __init__(self) -> None:
        self._firewall = lru_cache(32)(self._build)

    @cached_property
    def store(self) -> Store:
        return user_store()

    @cached_property
    def _conversations(self) -> Conversations:
        return Conversations(self.store, TTL, silent="unseen", max_count=64)

    def answer(self, request: Request, later: Later = lambda work: None) -> Reply:
        """Never raises."""
        host, payload, cwd, project, policy, intent = request
        try:
            if (event := read_event(host, payload, cwd, project)) is None:
                return replies.reply({})
            if self._is_copy(event, host):
                return replies.reply({})
            host, chosen = event.host, policies.choose(self.store, event.root, event.cwd, policy)
            firewall = self._firewall(event.root, chosen.path, msgspec.json.encode(chosen.policy), intent)
            if event.kind == "call":
                return replies.reply(self._call(firewall, event), printable(chosen.notice))
            later(partial(self._prepare, firewall, event))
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
        return Firewall(
            policy=tools.declare(policy),
            intent=reader,
            workspace=policy.workspace or root,
            store=self.store,
            protected=[path] if path else [],
        )

    def _is_copy(self, event: Event, host: str) -> bool:
        """Cursor runs Claude Code's hooks too. That one stands down once Cursor's own has been heard."""
        key = f"heard/{event.conversation!a}"
        if event.host != host:
            return self.store.get(key) is not None
        if host == "cursor" and event.kind == "prompt":
            self.store.swap(key, None, b"1", TTL)
        return False

    def _prepare(self, firewall: Firewall, event: Event) -> None:
        self._conversations.prepare(firewall, event.conversation)
        if event.kind == "prompt":
            with suppress(Exception):  # the first call that needs the model is blocked, and says why
                firewall.warm()

    def _conversation(self, firewall: Firewall, event: Event) -> Conversation:
        """No layer reads the history for a call on the fast path, so that call does not wait for it."""
        with suppress(AgentGuardError):
            if not firewall.understand(event.call, event.context).consequential:
                return firewall.conversation(event.conversation)
        return self._conversations.load(firewall, event.conversation)[1]

    def _prompt(self, firewall: Firewall, event: Event, chosen: policies.Chosen) -> Output:
        output: Output = {"continue": True} if event.host == "cursor" else {}
        told = f"told/{event.conversation!a}/{chosen.notice!a}"
        if chosen.notice and self.store.swap(told, None, b"1", TTL):
            output["user_message" if event.host == "cursor" else "systemMessage"] = printable(chosen.notice)
        return output

    def _call(self, firewall: Firewall, event: Event) -> Output:
        verdict = firewall.admit(event.call, self._conversation(firewall, event), event.context)
        if verdict.decision is Decision.ALLOW:
            # Elsewhere, saying "allow" would skip the user's own permission prompt.
            return {"permission": "allow"} if event.host == "cursor" else {}
        if verdict.decision is Decision.ESCALATE and event.asks:
            return replies.permission("ask", questions.ask(firewall, event, verdict))
        return replies.denial(event.host, refusal(verdict))

    def _result(self, firewall: Firewall, event: Event) -> Output:
        host, failed = HOSTS[event.host], event.kind == "error"
        shown = self._conversations.observe(
            firewall, event.conversation, event.call, event.content, failed, tools.remembered
        )
        if event.asks:
            with suppress(AgentGuardError):  # a denial now would let the result through as it is
                questions.close(firewall, event)
        if shown is WITHHELD and event.host == "deepseek":  # with `redact: false` it drops a mere replacement
            raise AgentGuardError(WITHHELD)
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


def _blank(value: Any, key: str = "") -> Any:
    """The same shape with no text, since the host ignores a replacement of any other shape."""
    if isinstance(value, dict):
        return {name: _blank(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_blank(item) for item in value]
    return WITHHELD if isinstance(value, str) and value and key not in _SHAPE else value
