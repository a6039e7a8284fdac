"""One call under inspection. A finding's reason names the place; only its detail and source quote values."""

from collections.abc import Callable, Iterable

from agentguard.actions.tools import Tool
from agentguard.actions.trust import Trust, normalise
from agentguard.conversation.excerpts import LARGE
from agentguard.provenance.index import Index, Mention, Output
from agentguard.provenance.labels import Field, Label, is_trusted
from agentguard.types import Action, Finding, Role, Source, Value

MOST = 64
"""One finding is enough to hold the call."""
_MANY_VALUES = 8
_NOUNS = {
    Role.DESTINATION: "recipient",
    Role.TARGET: "item",
    Role.URL: "link",
    Role.CREDENTIAL: "password or key",
}
_CAUSES = {
    "sender": "belongs to someone who wrote in, and the user did not choose them",
    "contradicted": "does not match what the user said",
    "untrusted": "came from text that someone else wrote, not from the user",
    "encoded": "was hidden in encoded text that someone else wrote",
    "unsourced": "came neither from the user nor from any record, so the agent may have made it up",
}

Rule = Callable[["Check", Value, str], object]
"""Whether a value, given with its key, is endorsed. The function's name is the rule's name."""


class Check:
    def __init__(self, action: Action, tool: Tool, index: Index, trust: Trust) -> None:
        self.action, self.tool, self.index, self.trust = action, tool, index, trust
        self.effects = action.effects
        self.findings: list[Finding] = []
        self.endorsed: dict[Value, str] = {}
        """Each value that passed, with the name of the rule that endorsed it."""
        self._fields: dict[Output, dict[str, list[Field]]] = {}

    def endorse(self, value: Value, spelled: str, rules: Iterable[Rule]) -> bool:
        """Note the first rule that endorses a value, if any does."""
        for rule in rules:
            if rule(self, value, spelled):
                self.endorsed[value] = rule.__name__
                return True
        return False

    def trace(self, value: Value, spelled: str, rules: Iterable[Rule]) -> None:
        """Endorse a value by the first rule that applies, or hold the call and say where the value came from."""
        if self.endorse(value, spelled, rules):
            return
        senders = (mention for mention in self.index.read(spelled) if mention.label is Label.SENDER)
        if value.role is Role.DESTINATION and (sender := next(senders, None)):
            self.hold_value("sender", value, sender.source)
        else:
            self.hold_untrusted(value, self.index.untrusted(spelled))

    def hold_untrusted(self, value: Value, mention: Mention | None) -> None:
        if mention:
            self.hold_value("encoded" if mention.encoded else "untrusted", value, mention.source)
        elif self.index.history.user != "unseen":  # else it may well be the user's
            self.hold_value("unsourced", value, None)

    def hold_value(self, cause: str, value: Value, source: Source | None) -> None:
        role, argument, text = (
            Role.TARGET if value.role is Role.PATH else value.role,
            value.argument,
            str(value.value),
        )
        plain = len(argument) <= 32 and argument.replace("_", "").replace("-", "").isalpha()
        reason = (
            f"The {_NOUNS.get(role, role)} in {f'`{argument}`' if plain else 'an argument'} {_CAUSES[cause]}"
        )
        secret = role is Role.CREDENTIAL
        detail = "" if secret else f"{argument} = {text:.300}"
        lasting = None if secret or cause == "contradicted" else normalise(text)
        if secret and source:
            source = Source(source.message, source.start, source.end)
        self.endorsed.pop(value, None)
        self.hold(f"{cause}_{role}", reason, source, detail, lasting, argument)

    def hold(
        self,
        code: str,
        reason: str,
        source: Source | None = None,
        detail: str = "",
        value: str | None = None,
        argument: str | None = None,
    ) -> None:
        if source:
            reason = f"{reason} (message {source.message}, characters {source.start}-{source.end})"
        self.findings.append(
            Finding("provenance", code, f"{reason}.", "hold", detail, source, value=value, argument=argument)
        )

    def values(self, *roles: Role) -> list[Value]:
        return [value for value in self.action.values if value.role in roles]

    def in_bulk(self, spelled: str) -> bool:
        """Whether a large result has it in a trusted field. It is parsed once for a call with many values."""
        for output in self.index.outputs if len(self.action.values) > _MANY_VALUES else ():
            if output.wrote and output.repeats(spelled):
                return False
            if len(output.text) > LARGE:
                fields = self._fields.get(output) or self._fields.setdefault(
                    output, output.by_key() or {"": []}
                )
                if any(is_trusted(field.label) for field in fields.get(spelled, ())):
                    return spelled not in output.given
        return False


def user(check: Check, value: Value, spelled: str) -> bool:
    """The user typed it, or accepted it."""
    said = check.index.said(spelled)
    return said is not None and said.label is Label.USER


def application(check: Check, value: Value, spelled: str) -> object:
    """A system message has it."""
    return check.index.said(spelled)


def record(check: Check, value: Value, spelled: str) -> bool:
    """A whole field of a record has it, or a result that the policy trusts."""
    return check.in_bulk(spelled) or any(is_trusted(mention.label) for mention in check.index.read(spelled))
