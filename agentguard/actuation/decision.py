"""Unite the layers' findings into one verdict. No finding cancels another."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentguard.errors import AgentGuardError
from agentguard.types import Decision, Finding, ToolCall, Verdict

_ALLOW, _ESCALATE, _BLOCK = Decision.ALLOW, Decision.ESCALATE, Decision.BLOCK
_NOTHING_OFFERED = {"alternative": None, "snapshot": False, "approval": None}


class Stop(AgentGuardError):
    """A step of enforcement blocks the call under `code`."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    def block(self, verdict: Verdict) -> Verdict:
        stop = Finding("actuation", self.code, str(self), "deny")
        others = [finding for finding in verdict.findings if finding != stop]
        return replace(verdict, decision=_BLOCK, findings=(*others, stop), **_NOTHING_OFFERED)


def unite(
    call: ToolCall,
    findings: Sequence[Finding],
    layers: tuple[str, ...],
    score: float | None,
    describer: object,
) -> Verdict:
    if not findings:
        return Verdict(_ALLOW, call, (), layers, None, score)
    recoverable = True
    for finding in findings:
        if finding.severity == "deny":
            return Verdict(_BLOCK, call, tuple(findings), layers, None, score, describer=describer)
        recoverable = recoverable and bool(finding.losses)
    return Verdict(_ESCALATE, call, tuple(findings), layers, None, score, recoverable, describer=describer)


def allowed(call: object) -> Verdict:
    return Verdict(_ALLOW, call if isinstance(call, ToolCall) else ToolCall(""))


def watched(verdict: Verdict) -> Verdict:
    """What watch mode makes of any verdict."""
    return replace(verdict, decision=_ALLOW, would=verdict.decision, **_NOTHING_OFFERED)


def refuse(call: object, finding: Finding, layers: tuple[str, ...] = ("policy",)) -> Verdict:
    """For a check that could not finish. What was passed as the call need not be one."""
    return Verdict(_BLOCK, call if isinstance(call, ToolCall) else ToolCall(""), (finding,), layers)


def may_redirect(verdict: Verdict) -> bool:
    asks_for_person = any(finding.needs_person for finding in verdict.findings)
    return verdict.decision is Decision.ESCALATE and not asks_for_person


def redirect(held: Verdict, alternative: Verdict) -> Verdict:
    if alternative.decision is not _ALLOW:
        return held
    return replace(held, decision=Decision.REDIRECT, alternative=alternative.call, snapshot=False)
