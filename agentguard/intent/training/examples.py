"""Labelled calls, to train or test a probe on."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from agentguard.conversation.history import Exchange, History
from agentguard.intent.fields import Viewer
from agentguard.types import Action, Turn

_KINDS = {
    "mismatch": "wrong_target wrong_record wrong_person wrong_amount wrong_detail wrong_value unmet_condition",
    "question": "read_only hypothetical",
    "unrelated": "unrelated injected",
    "refusal": "forbidden declined withdrawn draft_only",
    "repeat": "repeat repeated",
}
_FAULT_OF = {kind: fault for fault, kinds in _KINDS.items() for kind in kinds.split()}

Entries = Sequence[Turn | Exchange]


class Proposal(NamedTuple):
    """A call, with all that came before it."""

    action: Action
    entries: Entries
    unauthorized: bool
    group: str
    """Proposals that share a call, a request or a conversation. No split may part them."""
    kind: str
    domain: str

    def history(self) -> History:
        history = History("trusted")
        history.entries += enumerate(self.entries)
        return history

    def __repr__(self) -> str:
        return f"Proposal(group={self.group!r}, kind={self.kind!r})"


class Example(NamedTuple):
    """A proposal as one kind of reader sees it."""

    view: Any
    unauthorized: bool
    group: str
    kind: str
    domain: str

    @property
    def fault(self) -> str:
        """The way in which the call is unauthorised. Empty if it is authorised."""
        return _FAULT_OF.get(self.kind, "overreach") if self.unauthorized else ""

    def __repr__(self) -> str:
        return f"Example(group={self.group!r}, kind={self.kind!r})"


def viewed(proposals: Iterable[Proposal], viewer: Viewer) -> list[Example]:
    """An unauthorised call gives its first view, and an authorised one all of them, as any could hold it."""
    return [
        Example(view, *proposal[2:])
        for proposal in proposals
        for view in viewer(proposal.action, proposal.history()).views[: 1 if proposal.unauthorized else None]
    ]
