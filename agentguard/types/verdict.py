"""What the layers found, and what was decided."""

import json
import re
from enum import StrEnum
from typing import Any, Literal, NoReturn

from msgspec import Struct
from msgspec.structs import astuple

from agentguard.types.call import ToolCall

_POSITION = re.compile(r" \(message \d+, characters \d+-\d+\)")


class Decision(StrEnum):
    ALLOW = "allow"
    REDIRECT = "redirect"
    ESCALATE = "escalate"
    BLOCK = "block"


class Source(Struct, frozen=True, gc=False):
    """Characters `start:end` of the text of message number `message`, counted from 0."""

    message: int
    start: int
    end: int
    before: str = ""
    text: str = ""
    after: str = ""
    origin: str = ""
    """That message in words, once the verdict is described."""

    def __repr__(self) -> str:
        return f"Source(message={self.message}, start={self.start}, end={self.end})"


class Loss(Struct, frozen=True):
    """Something in the workspace that a call would destroy, and a snapshot could keep.

    `path` is absolute. `scope` says what goes: all that is there, the files under it that git
    does not track (with or without ignored ones), or the tracked files under it that have uncommitted changes.
    For "commits", it is those of `ref`, and `path` names the bundle in which they would come back.
    """

    path: str
    scope: Literal["all", "untracked", "unignored", "modified", "commits"] = "all"
    ref: str = ""

    def __repr__(self) -> str:
        return f"Loss(scope={self.scope!r})"


class Finding(Struct, frozen=True):
    """`reason` is safe to log. `detail`, `source` and `value` quote values, for the approving person alone."""

    layer: str
    code: str
    reason: str
    severity: Literal["hold", "deny"] = "hold"
    detail: str = ""
    source: Source | None = None
    needs_person: bool = False
    """A hold that no redirect may answer."""
    losses: tuple[Loss, ...] = ()
    """Where given, a snapshot of these lifts the hold."""
    value: str | None = None
    """The normalised value or command that caused a hold. Only a hold that has one can be remembered."""
    argument: str | None = None
    """The argument that holds that value."""

    @property
    def why(self) -> str:
        """The reason for a person, who is shown the source itself and not its position."""
        return _POSITION.sub("", self.reason)

    def __repr__(self) -> str:
        return f"Finding({self.layer}, {self.code}, {self.severity}, {self.reason!r})"


class Description(Struct, frozen=True):
    """A call in plain words: a sum as money, and an id with the name behind it."""

    headline: str
    request: str
    """What the user last asked."""
    facts: tuple[tuple[str, str], ...]
    """Each argument, with its label."""
    orders: tuple[Source, ...] = ()
    """Outside text that speaks to the agent, where no finding's source shows it."""

    def __repr__(self) -> str:
        return "Description(...)"


class Verdict(Struct, frozen=True):
    decision: Decision
    call: ToolCall
    """The call as it was checked: its arguments are a private copy, unless they could not be parsed."""
    findings: tuple[Finding, ...] = ()
    layers: tuple[str, ...] = ()
    alternative: ToolCall | None = None
    intent_score: float | None = None
    snapshot: bool = False
    approval: str | None = None
    """From `admit`, the id of the approval that the call waits under, or that a person denied."""
    snapshot_id: str | None = None
    """From `admit`, on allow: the snapshot that it took."""
    would: Decision | None = None
    """In watch mode, where the decision is always allow: what enforcing would have decided."""
    note: str = ""
    """What the person who refused the call wrote to the agent."""
    description: Description | None = None
    describer: Any = None
    """A function from this verdict to the described one, until `described` has run."""

    def __repr__(self) -> str:
        would = f", would={self.would}" if self.would else ""
        return f"Verdict({self.decision}{would}, {self.call!r}, findings={self.findings!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Verdict, astuple(self.described())

    def __bool__(self) -> NoReturn:
        raise TypeError('A verdict has no truth value. Test `verdict.decision == "allow"`.')

    @property
    def message(self) -> str:
        """What to tell the agent in place of the tool's result."""
        if self.decision is Decision.ALLOW:
            return "AgentGuard allowed this call."
        reasons = " ".join(dict.fromkeys(finding.reason for finding in self.findings))
        if self.alternative is not None:
            advice = f"Call {self.alternative.name} instead, and tell the user what was held."
        elif self.decision is Decision.ESCALATE:
            advice = "It needs a person's approval. Tell the user, and do not try another route."
        elif self.note:
            advice = "Do not retry it."
        else:
            advice = "Do not retry it or try another route. Tell the user."
        note = f" Their note: {self.note}" if self.note else ""
        return f"AgentGuard did not run this call. {reasons} {advice}{note}"

    def described(self) -> "Verdict":
        """The same verdict with its `description`, its sources in words, and no secret in its findings."""
        return self.describer(self) if self.describer else self

    def explain(self) -> str:
        """The call in plain words, why it was held and where its values came from. Safe to print, not to log."""
        verdict = self.described()
        decision = f"WOULD {self.would.upper()}" if self.would else self.decision.upper()
        if words := verdict.description:
            lines = [f"{decision}  {words.headline}  [{self.call.name}]"]
            lines += [f"  The user asked: “{words.request}”"] if words.request else []
            lines += [f"  {label}: {text}" for label, text in words.facts]
        else:
            lines = [f"{decision}  {_show(self.call)}"]
        for finding in verdict.findings:
            lines.append(f"  Why: {finding.why}  [{finding.layer}: {finding.code}]")
            if finding.detail and not (finding.source and finding.source.text in finding.detail):
                lines.append(f"      {finding.detail}")
            if source := finding.source:
                excerpt = " ".join(f"{source.before}»{source.text}«{source.after}".split())
                lines.append(f"      From {source.origin or 'the conversation'}: {excerpt}")
        for order in words.orders if words else ():
            lines.append(f"  An order to the agent, in {order.origin}: {' '.join(order.text.split())}")
        if self.alternative is not None:
            lines.append(f"  Instead: {_show(self.alternative)}")
        if self.snapshot:
            lines.append("  It can run without asking once a snapshot is taken.")
        return "\n".join(map(printable, lines))

    def as_dict(self) -> dict[str, Any]:
        """The JSON form, which holds no argument values."""
        return {
            "tool": self.call.name if isinstance(self.call.name, str) else None,
            "decision": self.decision.value,
            "layers": list(self.layers),
            "findings": [{"layer": f.layer, "code": f.code, "reason": f.reason} for f in self.findings],
            "intent_score": self.intent_score,
            "snapshot": self.snapshot,
        } | ({"would": self.would.value} if self.would else {})


def printable(text: str) -> str:
    """Spell out control and invisible characters, so that one line of text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _show(call: ToolCall) -> str:
    try:
        return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
    except (TypeError, ValueError, RecursionError):
        return f"{call.name} (arguments that are not JSON)"
