"""One hook event in, one reply out. The resident and a lone hook process both run this."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from agentguard.actuation.gate import WITHHELD
from agentguard.conversation import Conversation, Conversations
from agentguard.conversation.formats import Events
from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, user_store
from agentguard.firewall import Firewall
from agentguard.integrations.hooks import (
    answers,
    blind_spots,
    browsers,
    folders,
    places,
    policies,
    prompts,
    replies,
    tools,
)
from agentguard.integrations.hooks.client import Reply, Request
from agentguard.integrations.hooks.events import Event, read_event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.reader import SharedReader
from agentguard.integrations.hooks.replies import Output
from agentguard.integrations.hooks.sessions import TTL, Session
from agentguard.policy import Policy
from agentguard.types import Decision, Turn, printable

Later = Callable[[Callable[[], None]], None]
"""Takes work that spares the next call a wait, to do once the reply is sent."""


class _Options(NamedTuple):
    policy: str
    intent: str
    watch: bool = False


class HookGuard:
    def __init__(self) -> None:
        self._firewall = lru_cache(32)(self._build)

    @cached_property
    def store(self) -> Store:
        return user_store()

    @cached_property
    def _conversations(self) -> Conversations:
        return Conversations(self.store, TTL, silent="unseen")

    def answer(self, request: Request, later: Later = lambda work: None) -> Reply:
        """Never raises."""
        host, payload, cwd, project = request[:4]
        options = _Options(*request[4:])
        watching = options.watch
        try:
            event = read_event(host, payload, cwd, project)
            if event is None or self._is_copy(event, host):
                return replies.reply(host, {})
            session = Session(self.store, self._conversations, event)
            chosen = policies.choose(self.store, session.root, event.cwd, options.policy)
            watching = watching or chosen.policy.mode == "watch"
            policy = folders.widened(chosen.policy, folders.added(event, session))
            firewall = self._firewall(
                event.host, session.root, chosen.path, msgspec.json.encode(policy), options
            )
            event = replace(event, call=session.with_id(tools.named_as_in(policy, event.call)))
            if event.kind == "call":
                return replies.reply(
                    event.host, self._call(firewall, event, session), printable(chosen.notice)
                )
            later(partial(self._prepare, firewall, event))
            if event.kind in ("result", "error"):
                return self._result(firewall, event, session)
            if event.kind == "prompt":
                notices = [chosen.notice, replies.WATCHING if watching else ""]
                return replies.reply(event.host, self._prompt(firewall, event, session, notices))
            if event.kind == "answer":
                session.add(Events([Turn("assistant", event.content)]))
            return replies.reply(event.host, {})
        except Exception as error:
            cause = str(error) if isinstance(error, AgentGuardError) else f"It raised {type(error).__name__}."
            return replies.failure(host, payload, printable(cause), watching=watching)

    def _build(self, host: str, root: str, path: str | None, content: bytes, options: _Options) -> Firewall:
        policy = msgspec.json.decode(content, type=Policy)
        reader = policies.reader(policy, options.intent)
        return Firewall(
            policy=tools.declare(folders.with_own_pages(policy, root)),
            intent=reader if reader == "off" else SharedReader(reader),
            rules=[
                blind_spots.BlindSpotRule(HOSTS[host], redacting=policy.redact),
                browsers.keep_out_of_console,
            ],
            workspace=policy.workspace or root,
            store=self.store,
            protected=[path] if path else [],
            mode="watch" if options.watch else None,
            observed=HOSTS[host].replaces_output,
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
        if event.kind in ("start", "prompt"):
            with suppress(Exception):  # the first call that needs the model is blocked, and says why
                firewall.warm()

    def _prompt(self, firewall: Firewall, event: Event, session: Session, notices: list[str]) -> Output:
        said = prompts.read(self.store, event, session)
        answered = answers.take(firewall, event, said)
        if not answered:
            session.add(said)
        news = [
            n for n in notices if n and self.store.swap(f"told/{event.conversation!a}/{n!a}", None, b"1", TTL)
        ]
        words = "\n".join(printable(line) for line in (*news, answered) if line)
        return ({"continue": True} if event.host == "cursor" else {}) | replies.notice(event.host, words)

    def _call(self, firewall: Firewall, event: Event, session: Session) -> Output:
        session.catch_up(firewall)
        prompts.note_written(self.store, event.call)
        answers.void_repeated(self.store, event)
        conversation = self._conversation(firewall, event)
        verdict = firewall.admit(event.call, conversation, event.context)
        if verdict.decision is Decision.ALLOW:
            return replies.allowance(event.host)
        if verdict.decision is Decision.ESCALATE and event.asks:
            return answers.ask(firewall, event, conversation, verdict)
        return answers.refuse(firewall, event, verdict)

    def _conversation(self, firewall: Firewall, event: Event) -> Conversation:
        """No layer reads the history for a call on the fast path, so that call does not wait for it."""
        with suppress(AgentGuardError):
            if not (
                firewall.understand(event.call, event.context).consequential
                or browsers.is_browser(event.call.name)
            ):
                return firewall.conversation(event.conversation)
        return self._conversations.load(firewall, event.conversation)[1]

    def _result(self, firewall: Firewall, event: Event, session: Session) -> Reply:
        failed = event.kind == "error"
        session.catch_up(firewall)
        keep = tools.as_read if firewall.policy.redact else tools.remembered  # so that it is scanned once
        shown: Any = self._conversations.observe(
            firewall, event.conversation, event.call, event.content, failed, keep
        )
        places.settle(firewall, event)
        if replied := prompts.read_answers(self.store, event):
            session.add(replied)
        if shown is event.content or (failed and event.host != "deepseek"):
            return replies.reply(event.host, {})
        if shown is WITHHELD:
            return replies.withholding(event.host, event.content, WITHHELD)
        return replies.reply(event.host, replies.replacement(event.host, shown))
