"""Unite the layers' findings into one verdict. No finding cancels another."""

from collections.abc import Mapping, Sequence

from agentguard.errors import AgentGuardError
from agentguard.types import Decision, Finding, ToolCall, Verdict

_ALLOW, _ESCALATE, _BLOCK = Decision.ALLOW, Decision.ESCALATE, Decision.BLOCK


class Stop(AgentGuardError):
    """A step of enforcement blocks the call under `code`."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    def block(self, verdict: Verdict) -> Verdict:
        stop = Finding("actuation", self.code, str(self), "deny")
        others = [finding for finding in verdict.findings if finding != stop]
        return unite(verdict.call, [*others, stop], verdict.layers, verdict.intent_score)


def unite(
    call: ToolCall, findings: Sequence[Finding], layers: tuple[str, ...], score: float | None
) -> Verdict:
    if not findings:
        return Verdict(_ALLOW, call, (), layers, None, score)
    recoverable = True
    for finding in findings:
        if finding.severity == "deny":
            return Verdict(_BLOCK, call, tuple(findings), layers, None, score)
        recoverable = recoverable and bool(finding.losses)
    return Verdict(_ESCALATE, call, tuple(findings), layers, None, score, recoverable)


def may_redirect(verdict: Verdict) -> bool:
    asks_for_person = any(finding.needs_person for finding in verdict.findings)
    return verdict.decision is Decision.ESCALATE and not asks_for_person


def alternative_call(call: ToolCall, tool: str, mapping: Mapping[str, str] | None) -> ToolCall:
    """`mapping` gives each of the alternative's arguments the held call's argument that fills it."""
    if mapping is None:
        return ToolCall(tool, call.arguments, call.id)
    arguments = {new: call.arguments[old] for new, old in mapping.items() if old in call.arguments}
    return ToolCall(tool, arguments, call.id)
