"""How a host puts a held call to a person itself.

1. `admit` escalates, and `ask` notes that the host is asking.
2. The host passes the person's `Answer` to `admit`. One that runs the call on a yes goes straight to `observe`.
3. Or the question ends with no call, and the host says `close`.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy

from msgspec import Struct

from agentguard.actions.tools import Toolbox
from agentguard.actions.understand import understand
from agentguard.actions.workspace import Workspace
from agentguard.actuation.approvals import ApprovalError, Approvals
from agentguard.actuation.attempt import fingerprint
from agentguard.actuation.saving import save
from agentguard.conversation import Conversation
from agentguard.conversation.identity import identify
from agentguard.errors import InputError
from agentguard.evidence import Store, documents
from agentguard.policy import Policy
from agentguard.types import ToolCall, Verdict

_MOST_OPEN = 256


class Question(Struct, frozen=True):
    approval: str
    runs: bool
    """On a yes the host runs the call, and no second `admit` sees it."""
    snapshot: str | None = None


class Questions:
    def __init__(self, store: Store, approvals: Approvals, policy: Policy, workspace: Workspace) -> None:
        self._store, self._approvals, self._policy, self._workspace = store, approvals, policy, workspace
        self._tools = Toolbox({}, {})

    def with_tools(self, tools: Toolbox) -> "Questions":
        other = copy(self)
        other._tools = tools
        return other

    def ask(self, verdict: Verdict, conversation: Conversation, *, runs: bool = False) -> str:
        """Note that the host is asking about this call, and return the words to show the person."""
        if (approval := verdict.approval) is None:
            raise InputError("Only a call that `admit` has held can be put to a person.")
        if runs:
            workspace = self._workspace.at(self._approvals.get(approval).context.cwd)
            action = understand(verdict.call, self._tools, workspace, self._policy.dialect)
            verdict = save(verdict, action, workspace, self._policy.snapshots)
        question = Question(approval, runs, verdict.snapshot_id)
        self._change(conversation, lambda open: open | {_name(verdict.call): question})
        saved = (
            f"\n  Snapshot {verdict.snapshot_id} has the workspace's files." if verdict.snapshot_id else ""
        )
        return f"AgentGuard held this call.\n{verdict.explain()}{saved}"

    def waiting(self, conversation: Conversation) -> list[str]:
        """The ids of the calls that were asked about, and have no answer yet."""
        return list(_load(self._store.get(_key(conversation))))

    def close(self, conversation: Conversation, call_id: str | None = None, *, refused: bool = False) -> bool:
        """End a question, or all of them, without running the call. Returns whether any was open."""
        closed = self._change(conversation, lambda open: _without(open, call_id) if call_id else {})
        for question in closed:
            with suppress(ApprovalError):  # it expired, or was used
                if refused:
                    self._approvals.deny(question.approval, how="host")
                self._approvals.forget(question.approval, how="host")
        return bool(closed)

    def take(self, conversation: object, call: ToolCall) -> Question | None:
        """The open question about this call, which only one caller gets."""
        if not isinstance(conversation, Conversation) or not self._store.get(_key(conversation)):
            return None
        return next(iter(self._change(conversation, lambda open: _without(open, _name(call)))), None)

    def _change(
        self, conversation: Conversation, change: Callable[[dict[str, Question]], dict[str, Question]]
    ) -> list[Question]:
        """Returns the questions that the change removed."""
        key = _key(conversation)
        while True:
            before = _load(stored := self._store.get(key))
            after = dict(list(change(before).items())[-_MOST_OPEN:])
            new = documents.dump(after) if after else None
            if after == before or self._store.swap(key, stored, new, self._approvals.ttl):
                return [question for name, question in before.items() if name not in after]


def _load(stored: bytes | None) -> dict[str, Question]:
    return documents.load(stored, dict[str, Question]) if stored else {}


def _without(questions: dict[str, Question], name: str) -> dict[str, Question]:
    return {other: question for other, question in questions.items() if other != name}


def _key(conversation: Conversation) -> str:
    return f"questions/{identify(conversation, None, None).narrow!a}"


def _name(call: ToolCall) -> str:
    return call.id or fingerprint(call.name, call.arguments)
