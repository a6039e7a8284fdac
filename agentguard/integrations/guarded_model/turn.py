"""One assistant turn, with what the firewall made of its calls."""

from typing import Any

from msgspec import Struct

from agentguard.types import Decision, ToolCall, Verdict


class GuardedTurn(Struct, frozen=True):
    message: dict[str, Any]
    """Append it to the conversation as it is: later turns read its `steered` and `nudged` keys."""
    verdicts: tuple[Verdict, ...]
    """One for each call, in order. Run `verdict.call` on allow; answer the rest with `verdict.message`."""
    held: tuple[Verdict, ...]
    """All that the person should hear of. A steered call is here as a redirect, and can still be approved."""
    tokens: tuple[int, ...]

    @property
    def text(self) -> str:
        return str(self.message["content"])

    @property
    def calls(self) -> list[ToolCall]:
        """Admitted already. Run each once."""
        return [verdict.call for verdict in self.verdicts if verdict.decision is Decision.ALLOW]

    @property
    def notice(self) -> str:
        """What was held, with its values, for the person. Safe to print, not to log."""
        return "\n".join(
            verdict.explain() + (f"\n  Approval {verdict.approval} is waiting." if verdict.approval else "")
            for verdict in self.held
        )

    def __repr__(self) -> str:
        return f"GuardedTurn(calls={self.calls}, held={[verdict.call for verdict in self.held]})"
