"""One call under inspection. A finding's reason names the place; only its detail and source quote values."""

from functools import cached_property, lru_cache

from agentguard.actions.tools import Tool
from agentguard.provenance import conflicts
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.origins import ENDORSED, Origin
from agentguard.provenance.sums import Sums
from agentguard.types import Action, Finding, Role, Source, Value

MOST = 64  # one finding is enough to hold the call
_CAUSES = {
    "sender": "is known only as the sender of an inbound message, and this is no reply that the user asked for",
    "contradicted": "goes against what the user said",
    "untrusted": "came from untrusted text",
    "encoded": "came from encoded text in an untrusted source",
    "unsourced": "came neither from the user nor from a record",
}


class Case:
    """The properties are worked out at most once, however many values the call has."""

    def __init__(self, action: Action, tool: Tool, index: Index) -> None:
        self.action, self.tool, self.index = action, tool, index
        self.findings: list[Finding] = []
        self.amounts: list[Value] = []
        self.named: set[Clause] = set()
        """The clauses that name the call's destination or target."""

    def report(self, value: Value, origin: Origin) -> None:
        who = origin.who
        if who not in ENDORSED and (who != "unsourced" or self.index.user != "unseen"):
            code, reason, shown = _wording(who, value.role, value.argument)
            self.hold(
                code, reason, origin.source, f"{value.argument} = {value.value!s:.300}" if shown else ""
            )

    def hold(self, code: str, reason: str, source: Source | None, detail: str = "") -> None:
        if source:
            reason = f"{reason} (message {source.message}, characters {source.start}-{source.end})"
        self.findings.append(Finding("provenance", code, f"{reason}.", "hold", detail, source))

    @cached_property
    def arguments(self) -> dict[Role, set[str]]:
        """The names of the arguments in each role."""
        names: dict[Role, set[str]] = {role: set() for role in Role}
        for value in self.action.values:
            names[value.role].add(value.argument)
        return names

    @cached_property
    def replacements(self) -> dict[str, Clause]:
        return conflicts.replacements(self.index.requests, self.action)

    @cached_property
    def sums(self) -> Sums:
        return Sums.of_records(self.index)

    @cached_property
    def sums_with_bills(self) -> Sums:
        return Sums.of_records(self.index, self.index.statements.billed())


@lru_cache(1024)
def _wording(who: str, role: Role, argument: str) -> tuple[str, str, bool]:
    """The model chooses argument names too, so an odd one is not repeated."""
    noun = Role.TARGET if role is Role.PATH else role
    plain = len(argument) <= 32 and argument.replace("_", "").replace("-", "").isalpha()
    place = f"`{argument}`" if plain else "an argument"
    reason = f"The {'URL' if role is Role.URL else noun} in {place} {_CAUSES[who]}"
    return f"{who}_{noun}", reason, role is not Role.CREDENTIAL
