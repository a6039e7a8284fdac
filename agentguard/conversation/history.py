"""What was said and done in a conversation, in order. The layers read it, and never change it."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.tools import Tool
from agentguard.conversation.records import parse
from agentguard.errors import Unreadable
from agentguard.types import Finding, ToolCall, Turn

T = TypeVar("T")
_FAILED = re.compile(
    r"(?<!no )(?:error|fail)(?!\w*['\"]?: ?(?:null|none|false|\[\]|0|['\"]{2}))"
    r"|invalid|denied|declined|unable|timed? ?out|exception|refus|not.processed"
    r"|\bnot? (?:\w+ )?(?:found|exist|run|valid|allowed)|could not|cannot|(?:success|ok|found|exists)['\"]?: ?false"
    r"|insufficient|rejected|unauthori|forbidden|unavailable|exceeded|try again"
    r"|(?:status|code|http)['\"]?:? ?[45]\d\d\b"
    r"|rechaz|recus|abgelehnt|fehl(?:er|geschlagen)|\berro\b|エラー|erreur|échec|ошибка|失败|失敗|错误"
)
LOST = Finding(
    "provenance",
    "conversation_expired",
    "The earlier part of this conversation has expired or was lost, so this call cannot be checked"
    " against it. A new conversation starts afresh.",
    needs_person=True,
)
"""The hold on every consequential call in a history that is `lost`."""


@dataclass(eq=False)
class Exchange:
    """A call with its result, or outside text that answers no call."""

    call: ToolCall
    tool: Tool = field(repr=False)
    text: str = field(repr=False)
    prose: bool = False
    """The text can never be a record: it is an error, a document or retrieved text."""
    failed: bool = False
    """The host reported an error."""

    @cached_property
    def arguments(self) -> dict[str, Any]:
        try:
            return parse_arguments(self.call.arguments)
        except Unreadable:
            return {}

    @cached_property
    def worked(self) -> bool:
        """Neither the host nor the start of the result reports a failure."""
        return not (self.failed or _FAILED.search(self.text[:120].lower()))

    @cached_property
    def data(self) -> Any:
        """The result as a list or a dict, parsed once for every layer. None if it is neither."""
        return None if self.prose else parse(self.text)


class History:
    """Only ever grows. A conversation shares it with its sub-agents. Hold `lock` to read it."""

    def __init__(self, user: str) -> None:
        self.user = user
        """"trusted", "untrusted" (a stranger) or "unseen" (the host does not show their words)."""
        self.lock = threading.RLock()
        self.entries: list[tuple[int, Turn | Exchange]] = []
        """Each with the number of its message."""
        self.messages = 0
        self.characters = 0
        self.lost = False
        """An earlier part has expired or is gone, and with it whatever would have held a call."""
        self._indexes: dict[object, object] = {}

    def append(self, entry: Turn | Exchange) -> None:
        self.entries.append((self.messages, entry))
        self.characters += len(entry.text)

    def index(self, make: Callable[["History"], T]) -> T:
        """A layer's own index of this history, made on first use. The layer brings it up to date."""
        if make not in self._indexes:
            self._indexes[make] = make(self)
        return cast(T, self._indexes[make])
