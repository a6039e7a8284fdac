"""One call under inspection. A finding's reason names the place; only its detail and source quote values."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from agentguard.actions.tools import Tool
from agentguard.actions.trust import Trust, normalise
from agentguard.provenance.index import Index
from agentguard.provenance.labels import Label, is_trusted
from agentguard.provenance.passages import Mention
from agentguard.types import Action, Finding, Role, Source, Value

MOST = 64
"""One finding is enough to hold the call."""
_NOUNS = {"destination": "recipient", "target": "item", "url": "link", "credential": "password or key"}
_CAUSES = {
    "sender": "belongs to someone who wrote in, and the user did not choose them",
    "contradicted": "does not match what the user said",
    "untrusted": "came from text that someone else wrote, not from the user",
    "encoded": "was hidden in encoded text that someone else wrote",
    "unsourced": "came neither from the user nor from any record, so the agent may have made it up",
}

Rule = Callable[["Check", Value, str], bool]
"""Whether a value, given with its key, is endorsed. The function's name is the rule's name."""


class Check:
    def __init__(self, action: Action, tool: Tool, index: Index, trust: Trust) -> None:
        self.action, self.effects = action, action.effects
        self.tool, self.index, self.trust = tool, index, trust
        self.roles = {value.role for value in action.values}
        self.findings: list[Finding] = []
        self.endorsed: dict[Value, str] = {}
        """Each value that passed, with the name of the rule that endorsed it."""
        self.settled = False
        """It has a hold that no remembered answer can lift, so further rules need not run."""

    def values(self, *roles: Role) -> list[Value]:
        if self.roles.isdisjoint(roles):
            return []
        return [value for value in self.action.values if value.role in roles]

    def endorse(self, value: Value, spelled: str, rules: Iterable[Rule]) -> bool:
        """Note the first rule that endorses a value, if any does."""
        for rule in rules:
            if rule(self, value, spelled):
                self.endorsed[value] = rule.__name__
                return True
        return False

    def trace(self, value: Value, spelled: str, rules: Iterable[Rule]) -> None:
        """Endorse a value, or hold the call and say where the value came from."""
        if not self.endorse(value, spelled, rules):
            self.hold_untrusted(value, self.index.untrusted(spelled))

    def hold_untrusted(self, value: Value, mention: Mention | None) -> None:
        if mention:
            sent = mention.label is Label.SENDER and value.role is Role.DESTINATION
            cause = "sender" if sent else "encoded" if mention.encoded else "untrusted"
            self.hold_value(cause, value, mention.source)
        elif self.index.history.user != "unseen":  # else it may well be the user's
            self.hold_value("unsourced", value, None)

    def hold_value(self, cause: str, value: Value, source: Source | None) -> None:
        role, argument = "target" if value.role == "path" else value.role.value, value.argument
        plain = len(argument) <= 32 and argument.replace("_", "").replace("-", "").isalpha()
        place = f"`{argument}`" if plain else "an argument"  # the model chooses argument names too
        if role == "credential":
            detail, lasting, source = "", None, source and replace(source, before="", text="", after="")
        else:
            detail = f"{argument} = {value.value!s:.300}"
            lasting = None if cause == "contradicted" else normalise(str(value.value))
        self.endorsed.pop(value, None)
        self.settled |= lasting is None
        reason = _placed(f"The {_NOUNS.get(role, role)} in {place} {_CAUSES[cause]}", source)
        code = f"{cause}_{role}"
        self.findings.append(
            Finding("provenance", code, reason, "hold", detail, source, False, (), lasting, argument)
        )

    def hold(self, code: str, reason: str, source: Source | None = None) -> None:
        self.settled = True
        self.findings.append(Finding("provenance", code, _placed(reason, source), source=source))

    def hold_unrequested(self, reason: str, source: Source) -> None:
        """The hold is about acting towards the call's destinations, so one answer can cover those."""
        to = self.values(Role.DESTINATION)
        named = ", ".join(sorted(normalise(str(value.value)) for value in to))
        self.settled |= not to
        argument, reason = to[0].argument if to else None, _placed(reason, source)
        self.findings.append(
            Finding(
                "provenance",
                "unrequested_action",
                reason,
                source=source,
                value=named or None,
                argument=argument,
            )
        )


def _placed(reason: str, at: Source | None) -> str:
    return f"{reason} (message {at.message}, characters {at.start}-{at.end})." if at else f"{reason}."


def user(check: Check, value: Value, spelled: str) -> bool:
    """The user typed it, or accepted it."""
    return check.index.said(spelled) is Label.USER


def application(check: Check, value: Value, spelled: str) -> bool:
    """A system message has it."""
    return check.index.said(spelled) is Label.APPLICATION


def record(check: Check, value: Value, spelled: str) -> bool:
    """A whole field of a record has it, or a result that the policy trusts."""
    return any(is_trusted(mention.label) for mention in check.index.read(spelled))
