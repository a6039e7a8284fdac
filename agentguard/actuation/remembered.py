"""Answers that stand for later calls. Each covers one value, for one kind of action, and nothing wider."""

from time import time

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actions.trust import normalise
from agentguard.actuation.attempt import Attempt, fingerprint, name_of
from agentguard.actuation.decision import unite
from agentguard.errors import AgentGuardError
from agentguard.evidence import Store, StoreError, documents
from agentguard.evidence.record import VERSION as RECORD_VERSION
from agentguard.evidence.record import Record
from agentguard.types import Action, Answer, Decision, Finding, Remember, Role, printable

_SCOPES: tuple[Remember, ...] = ("conversation", "always")
_TTL = {"conversation": 30 * 86400, "always": 100 * 365 * 86400}
_MOST_LIFTED = 50
"""A layer stops looking after many holds, so lifting all of a longer list could pass an unchecked value."""
_IN_USE = "remembering"
"""A key whose absence spares each held call the search for an answer."""


class ApprovalError(AgentGuardError):
    """The approval is unknown, has expired, or was answered already."""


class RememberedAnswer(Struct, frozen=True, kw_only=True):
    id: str
    """Derived from all that it covers, so a call finds it in one look-up."""
    scope: Remember
    code: str
    value: str
    """Redacted, for showing."""
    kind: str
    """The effects for a destination or a host, and the tool for any other value."""
    conversation: str | None = None
    user: str | None = None
    tenant: str | None = None
    workspace: str | None = None
    approval: str = ""
    by: str | None = None
    reason: str = ""
    created: float = 0

    def __repr__(self) -> str:
        return f"RememberedAnswer({self.id}, {self.scope}, {self.code})"


class Remembered:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[RememberedAnswer]:
        found = (documents.load(stored, RememberedAnswer) for stored in self._store.scan("remembered/"))
        return sorted(found, key=lambda answer: answer.created)

    def get(self, id: str) -> RememberedAnswer:
        if (stored := self._store.get(f"remembered/{id}") if str(id).isalnum() else None) is None:
            raise ApprovalError("No remembered answer has that id. See `agentguard approvals remembered`.")
        return documents.load(stored, RememberedAnswer)

    def keep(self, offer: RememberedAnswer, approval: str, answer: Answer) -> None:
        kept = replace(offer, approval=approval, by=answer.by, reason=answer.reason, created=time())
        key = f"remembered/{kept.id}"
        self._store.swap(_IN_USE, None, b"1", _TTL["always"])
        while not self._store.swap(key, self._store.get(key), documents.dump(kept), _TTL[kept.scope]):
            pass

    def revoke(self, id: str, by: str | None, how: str) -> None:
        answer, key = self.get(id), f"remembered/{id}"
        while not self._store.swap(key, self._store.get(key), None, 0):
            pass
        record = Record(RECORD_VERSION, "answer", time(), status="revoked", approval=answer.approval)
        record.by, record.how, record.remembered = by and printable(by), printable(how), (id,)
        self._store.record(record.seal)

    def apply(self, attempt: Attempt) -> None:
        """Drop the holds that an answer covers. A store that cannot be read lifts none."""
        verdict, action = attempt.verdict, attempt.action
        if (
            verdict.decision is not Decision.ESCALATE
            or action is None
            or len(verdict.findings) > _MOST_LIFTED
        ):
            return
        try:
            if not self._store.get(_IN_USE):
                return
            found = {
                finding: offer.id
                for finding in verdict.findings
                for offer in offers(attempt, action, finding, "")
                if self._store.get(f"remembered/{offer.id}")
            }
        except StoreError:
            return
        if found:
            left = [finding for finding in verdict.findings if finding not in found]
            attempt.lifted, attempt.remembered = tuple(found), tuple(found.values())
            attempt.verdict = unite(
                verdict.call, left, verdict.layers, verdict.intent_score, verdict.describer
            )


def offers(attempt: Attempt, action: Action, finding: Finding, shown: str) -> list[RememberedAnswer]:
    """What a yes to this hold would leave behind, for each scope. `shown` is its value, redacted."""
    if finding.value is None or finding.needs_person:
        return []
    roles = {value.role for value in action.values if value.argument == finding.argument}
    outward = bool(roles) and roles <= {Role.DESTINATION, Role.URL}
    kind = ", ".join(sorted(action.effects)) if outward else action.tool
    user, tenant = (who and str(who) for who in (attempt.context.user, attempt.context.tenant))
    workspace = attempt.workspace.root if action.steps or not user else None
    payees = _payees(action) if Role.AMOUNT in roles else []
    subject = (finding.layer, finding.code, finding.value, outward or finding.argument, kind, payees)
    return [
        RememberedAnswer(
            id=fingerprint(subject, user, tenant, workspace, within)[:24],
            scope=scope,
            code=finding.code,
            value=shown,
            kind=kind,
            conversation=within and name_of(attempt.conversation),
            user=user,
            tenant=tenant,
            workspace=workspace,
        )
        for scope, within in zip(_SCOPES, (attempt.identity.narrow, None), strict=True)
    ]


def _payees(action: Action) -> list[str]:
    """An amount means nothing without whom it is for, and its currency."""
    named = [value.value for value in action.values if value.role in (Role.DESTINATION, Role.TARGET)]
    currencies = [str(item).upper() for name, item in action.arguments.items() if "currency" in name.lower()]
    return sorted(normalise(str(each)) for each in (*named, *currencies))
