"""Put an origin into words. A reason names the place; only the detail and the source quote values."""

from functools import lru_cache

from agentguard.provenance.index import Index
from agentguard.provenance.origins import ENDORSED, Origin
from agentguard.types import Finding, Role, Source, Value

_MOST = 64  # one is enough to hold the call
_CAUSES = {
    "sender": "is known only as the sender of an inbound message, and this is no reply that the user asked for",
    "contradicted": "goes against what the user said",
    "untrusted": "came from untrusted text",
    "encoded": "came from encoded text in an untrusted source",
    "unsourced": "came neither from the user nor from a record",
}


def report(findings: list[Finding], value: Value, origin: Origin, index: Index) -> None:
    who = origin.who
    if who in ENDORSED or len(findings) >= _MOST or (who == "unsourced" and index.user == "unseen"):
        return
    code, reason, shown = _wording(who, value.role, value.argument)
    detail = f"{value.argument} = {str(value.value)[:300]}" if shown else ""
    findings.append(hold(code, reason, origin.source, detail))


def hold(code: str, reason: str, source: Source | None, detail: str = "") -> Finding:
    place = f" (message {source.message}, characters {source.start}-{source.end})" if source else ""
    return Finding("provenance", code, f"{reason}{place}.", "hold", detail, source)


def _argument_name(argument: str) -> str:
    """The model chooses argument names too, so an odd one is not repeated."""
    plain = len(argument) <= 32 and argument.replace("_", "").replace("-", "").isalpha()
    return f"`{argument}`" if plain else "an argument"


@lru_cache(1024)
def _wording(who: str, role: Role, argument: str) -> tuple[str, str, bool]:
    noun = Role.TARGET if role is Role.PATH else role
    reason = f"The {'URL' if role is Role.URL else noun} in {_argument_name(argument)} {_CAUSES[who]}"
    return f"{who}_{noun}", reason, role is not Role.CREDENTIAL
