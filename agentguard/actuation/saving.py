"""The gate's step that saves the workspace before a call may change it."""

from msgspec.structs import replace

from agentguard.actions.workspace import Workspace
from agentguard.policy.model import Snapshots
from agentguard.types import Action, Decision, Effect, Finding, Verdict

CHANGES_NO_FILE = frozenset({Effect.READ, Effect.FETCH, Effect.SEND, Effect.PAY})


def save(
    verdict: Verdict,
    action: Action,
    workspace: Workspace,
    settings: Snapshots,
    lifted: tuple[Finding, ...] = (),
) -> Verdict:
    """The verdict with the snapshot's id, and allowed if that makes every hold harmless. A failure is a hold."""
    if any(finding.layer == "actuation" for finding in verdict.findings):  # it was tried, and failed
        return verdict
    from agentguard.actuation.snapshots import SnapshotError, save_before

    try:
        taken = save_before(action, (*verdict.findings, *lifted), workspace, settings)
    except SnapshotError as error:
        decision = Decision.ESCALATE if verdict.decision is Decision.ALLOW else verdict.decision
        findings = (*verdict.findings, Finding("actuation", error.code, str(error)))
        return replace(verdict, decision=decision, findings=findings, snapshot=False)
    if not (taken or verdict.snapshot):
        return verdict
    after = Decision.ALLOW if verdict.snapshot else verdict.decision
    return replace(verdict, decision=after, snapshot=False, snapshot_id=taken)
