"""What became of a call, kept apart from what was decided."""

import json
from enum import StrEnum
from typing import Any, NoReturn

from msgspec import Struct

from agentguard.errors import AgentGuardError
from agentguard.types.verdict import Verdict


class Status(StrEnum):
    EXECUTED = "executed"
    NOT_EXECUTED = "not_executed"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class Outcome(Struct, frozen=True):
    status: Status
    verdict: Verdict
    result: Any = None
    """What the model may see: the redacted result, or the redacted text of the error."""
    error: Exception | None = None
    """What the handler raised, as it was."""

    def __bool__(self) -> NoReturn:
        raise TypeError('An outcome has no truth value. Test `outcome.status == "executed"`.')

    def __repr__(self) -> str:
        return f"Outcome({self.status}, {self.verdict.decision}, {self.verdict.call!r})"

    @property
    def call_id(self) -> str | None:
        return self.verdict.call.id

    @property
    def text(self) -> str:
        """The one tool result for this call's id."""
        if self.status in (Status.NOT_EXECUTED, Status.INTERRUPTED):
            return self.verdict.message
        if isinstance(self.result, str):
            return self.result
        try:
            return json.dumps(self.result, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            return str(self.result)

    @property
    def message(self) -> dict[str, Any]:
        """`text` as a tool message, in the OpenAI chat format."""
        return {"role": "tool", "tool_call_id": self.call_id, "content": self.text}


class Refused(AgentGuardError):
    """Raised by `authorize` and by guarded functions, which have no other way to say no."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return self.verdict.message
