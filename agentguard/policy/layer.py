"""The policy layer: the lists, then the tool's own rules, then what its steps would do."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import replace

from agentguard.actions.console import is_console
from agentguard.actions.tools import OBSERVING, Toolbox
from agentguard.actions.workspace import Workspace
from agentguard.policy.arguments import judge_argument
from agentguard.policy.conditions import judge_rules
from agentguard.policy.custom import deny, hold
from agentguard.policy.model import Policy
from agentguard.policy.steps import BLOCKED, judge_steps
from agentguard.secrets import MARKER
from agentguard.types import Action, Context, Effect, Finding, Role
from agentguard.types.steps import Risk

_READING = frozenset({Effect.READ})

_MARKED = hold(
    "The call holds AgentGuard's redaction mark, and would put it where the real secret belongs."
    " Leave that line as it is.",
    "redaction_mark",
)
_CONSOLE = deny(BLOCKED[Risk.GUARD_TAMPER], Risk.GUARD_TAMPER.value)
_URL = Role.URL


class PolicyLayer:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._by_name = lru_cache(4096)(self._judge_name)

    def inspect(
        self, action: Action, context: Context, tools: Toolbox, workspace: Workspace
    ) -> list[Finding]:
        policy = self._policy
        findings = list(self._by_name(action.tool, context.state))
        if policy.read_only and not action.effects <= OBSERVING:
            findings.append(
                deny("The policy is read-only, and this call could change something.", "read_only")
            )
        if policy.strict:
            from agentguard.policy.strict import judge_schema

            findings += judge_schema(tools.schemas.get(action.tool), action.arguments)
        if tool := policy.tools.get(action.tool):
            for name, rule in tool.arguments.items():
                findings += judge_argument(name, rule, action.arguments, workspace)
        if policy.rules:
            findings += judge_rules(policy.rules, action, context)
        for value in action.values:
            if type(value.value) is str and MARKER in value.value and action.effects != _READING:
                findings.append(_MARKED)
                break
            if value.role is _URL and is_console(str(value.value)) and Effect.SEND not in action.effects:
                findings.append(_CONSOLE)
                break
        if action.steps:
            commands = policy.commands
            found = judge_steps(action.steps, workspace, allow=commands.allow, deny=commands.deny)
            findings += found if policy.snapshots.enabled else [replace(f, losses=()) for f in found]
        return findings

    def _judge_name(self, name: str, state: str | None) -> tuple[Finding, ...]:
        policy, findings = self._policy, []
        default = policy.default or ("allow" if policy.allow is None else "block")
        if _listed(name, policy.deny):
            findings.append(deny("The policy's deny list has this tool.", "denied_tool"))
        elif default != "allow" and not _listed(name, policy.allow or ()):
            refuse = deny if default == "block" else hold
            findings.append(refuse("The policy's allow list does not have this tool.", "unlisted_tool"))
        if policy.states is not None:
            if state is None or state not in policy.states:
                findings.append(deny("Pass a Context whose `state` the policy lists.", "unknown_state"))
            elif not _listed(name, policy.states[state]):
                findings.append(deny(f"This tool is not allowed in the state {state!r}.", "wrong_state"))
        if tool := policy.tools.get(name):
            if tool.forbidden:
                findings.append(deny("The policy forbids this tool.", "forbidden_tool"))
            if tool.approval:
                findings.append(hold("The policy asks for a person's approval.", "approval_required"))
        return tuple(findings)


def _listed(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
