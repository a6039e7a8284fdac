"""What another policy would decide of a store's calls, which come without their conversations."""

from functools import cache, lru_cache

from msgspec.structs import replace

from agentguard.actuation.decision import unite
from agentguard.actuation.held import HeldCall
from agentguard.firewall import Firewall
from agentguard.integrations.hooks import tools
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.policy import Policy
from agentguard.report.suggestions import BY_NAME, OWN_RULES, traced
from agentguard.types import Finding, Role, ToolCall, Verdict
from agentguard.types.steps import Risk

_BUILT_IN = frozenset(Risk)


class PolicyComparison:
    def __init__(self, before: Policy, after: Policy) -> None:
        self._before, self._after = (replace(p, mode="enforce", strict=False) for p in (before, after))
        self._firewall, self.allowed = lru_cache(256)(self._build), cache(self._allowed)

    def stopped(self, held: HeldCall) -> Verdict:
        """The policy's own rules are applied afresh. Any other finding stays, unless the new policy lifts it."""
        verdict, old, new = held.verdict, self._judge(False, held), self._judge(True, held)
        lifted, added = _risks(old) - _risks(new), _risks(new) - _risks(old)
        findings = [
            f
            for f in verdict.findings
            if f.code not in OWN_RULES and _cause(f) not in lifted and not self._excuses(held, f)
        ]
        findings += [f for f in new if f.code in OWN_RULES or _cause(f) in added]
        if {*map(_cause, findings)} == {*map(_cause, verdict.findings)}:
            return verdict
        return replace(unite(verdict.call, findings, (), None, None), description=verdict.description)

    def _allowed(self, tool: str) -> Verdict:
        found = self._firewall(True, False, None).check_policy(call := ToolCall(tool)).findings
        return unite(call, [finding for finding in found if finding.code in BY_NAME], (), None, None)

    def _judge(self, after: bool, held: HeldCall) -> tuple[Finding, ...]:
        firewall = self._firewall(after, held.context.agent in HOSTS, held.workspace)
        return firewall.check_policy(held.verdict.call, held.context).findings

    def _build(self, after: bool, hooked: bool, workspace: str | None) -> Firewall:
        policy = self._after if after else self._before
        return Firewall(policy=tools.declare(policy) if hooked else policy, intent="off", workspace=workspace)

    def _excuses(self, held: HeldCall, finding: Finding) -> bool:
        trust, tool = self._after.trust, self._after.tools.get(held.verdict.call.name)
        if not (role := traced(finding)):
            return False
        rule = tool.arguments.get(finding.argument or "") if tool else None
        role = Role.PATH if held.roles.get(finding.argument or "") is Role.PATH else role
        covers = {
            Role.DESTINATION: trust.covers_destination,
            Role.URL: trust.covers_host,
            Role.PATH: trust.covers_path,
        }.get(role)
        return bool(rule and rule.role is Role.CONTENT) or bool(covers and covers(finding.value or ""))


def _cause(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.severity, finding.value


def _risks(findings: tuple[Finding, ...]) -> set[tuple[object, ...]]:
    return {_cause(finding) for finding in findings if finding.code in _BUILT_IN}
