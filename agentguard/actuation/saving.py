"""The gate's step that saves the workspace before a call may change it."""

from msgspec.structs import replace

from agentguard.actions.workspace import Workspace
from agentguard.policy.model import Snapshots
from agentguard.types import Action, Decision, Effect, Finding, Verdict

_READING = frozenset({Effect.READ, Effect.FETCH})


def save(
    verdict: Verdict,
    action: Action,
    workspace: Workspace,
    settings: Snapshots,
    lifted: tuple[Finding, ...] = (),
) -> Verdict:
    """The verdict with the snapshot's id, and allowed if that makes every hold harmless. A failure is a hold."""
    if action.effects <= _READING or any(finding.layer == "actuation" for finding in verdict.findings):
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
    decision = Decision.ALLOW if verdict.snapshot else verdict.decision
    return replace(verdict, decision=decision, snapshot=False, snapshot_id=taken)
