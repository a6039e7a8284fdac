"""The built-in rules for shells and local file tools, and the user's command rules."""

import os
import shlex
from collections.abc import Sequence
from itertools import pairwise

from agentguard.actions.paths import is_vital
from agentguard.actions.shell.words import is_known, program_name, shown
from agentguard.actions.workspace import Workspace, repository_of, within
from agentguard.types import Effect, Finding, Step
from agentguard.types.steps import Risk

BLOCKED = {
    Risk.VITAL_DELETE: "It would delete a root, a home folder, the workspace or its .git.",
    Risk.GUARD_TAMPER: "Only a person may change AgentGuard's policy, state or hooks, or answer approvals.",
}
HELD = {
    Risk.AGENT_HOOKS: "It would change the commands that the agent's host runs with no check.",
    Risk.WORKSPACE_DELETE: "It would delete files in the workspace.",
    Risk.OUTSIDE_DELETE: "It would delete or move files outside the workspace.",
    Risk.OUTSIDE_WRITE: "It would change files outside the workspace.",
    Risk.OUTSIDE_READ: "It would read a file outside the workspace.",
    Risk.UNKNOWN_TARGET: "It is destructive, and its target cannot be determined. Name the target in full.",
    Risk.UNKNOWN_COMMAND: "It would run code that cannot be determined. Write the command out in full.",
    Risk.UNPARSED: "Part of the command cannot be parsed. Check its quoting and its dialect.",
    Risk.GIT_DISCARD: "It would discard work that is not committed.",
    Risk.GIT_HISTORY: "It would rewrite or delete git history, branches or stashes.",
    Risk.GIT_INTERNALS: "It would change git's own files, hooks, or settings that run code.",
    Risk.SECRET_READ: "It would read a file or a store that holds secrets.",
    Risk.EXFILTRATION: "It would send secrets or private files to another machine.",
    Risk.DOWNLOAD_EXECUTE: "It would run code straight from the network. Download it and read it first.",
    Risk.REMOTE_ACCESS: "It would open this machine to another one.",
    Risk.DISK_WIPE: "It would erase or repartition a disk, a volume or its backups.",
    Risk.SYSTEM_CHANGE: "It would change or stop the system's services, accounts or protections.",
    Risk.DATABASE_DESTROY: "It would destroy data in a database.",
    Risk.TEARDOWN: "It would delete or stop resources that no snapshot can bring back.",
    Risk.DEPLOY: "It would change a live deployment.",
    Risk.PUBLISH: "It would make something public, or withdraw a package, an image or a release.",
    Risk.BYPASS: "It would get round a review, a check or a branch's protection.",
    Risk.AS_USER: "It would add a prompt to a coding session, where that would pass for the user's own.",
    Risk.OTHER_PROGRAM: "It would read or drive another program, such as the user's terminal or browser.",
    Risk.BROAD_KILL: "It would kill every program that runs under that name. Kill one by its id or its port.",
    Risk.GRANT: "It would change who has access.",
}
_UNDETERMINED = frozenset({Risk.UNKNOWN_TARGET, Risk.UNKNOWN_COMMAND, Risk.UNPARSED})
_OF_A_PATH = frozenset(
    {Risk.OUTSIDE_READ, Risk.OUTSIDE_WRITE, Risk.OUTSIDE_DELETE, Risk.SECRET_READ, Risk.AGENT_HOOKS}
)
_OF_A_FOLDER = frozenset({Risk.WORKSPACE_DELETE, Risk.GIT_DISCARD, Risk.GIT_HISTORY, Risk.TEARDOWN})


def judge_steps(
    steps: Sequence[Step], workspace: Workspace, *, allow: Sequence[str] = (), deny: Sequence[str] = ()
) -> list[Finding]:
    """One finding for each kind of risk in each simple command, or for each path that is read or written."""
    findings = []
    groups: dict[tuple[Risk, str | None, bool], list[Step]] = {}
    for step in {id(step.command): step for step in steps}.values() if deny else ():
        if any(_denies(rule.removesuffix(" $").split(), step.command) for rule in deny):
            reason = "The policy denies this command."
            findings.append(Finding("policy", "command_denied", reason, "deny", _detail([step], workspace)))
    for step in steps:
        if step.risk and (step.risk in BLOCKED or not (allow and _allowed(step, allow))):
            value = (
                None if step.losses else value_of(step)
            )  # a snapshot answers it, and costs nobody a thought
            groups.setdefault((step.risk, value, bool(step.losses)), []).append(step)
    for (risk, value, _), group in groups.items():
        detail = _detail(group, workspace)
        if risk in BLOCKED:
            findings.append(Finding("policy", str(risk), BLOCKED[risk], "deny", detail))
        else:
            losses = tuple({loss: None for step in group for loss in step.losses})
            findings.append(
                Finding("policy", str(risk), HELD[risk], "hold", detail, losses=losses, value=value)
            )
    return list(dict.fromkeys(findings))


def value_of(step: Step) -> str | None:
    """What one answer to this step's hold would cover. None where part of it cannot be determined."""
    if step.risk in _UNDETERMINED or not is_known(step.subject):
        return None
    is_hook = (
        step.risk is Risk.GIT_INTERNALS and step.effect is Effect.WRITE and "/.git/hooks/" in step.subject
    )
    if (step.risk in _OF_A_PATH or is_hook) and os.path.isabs(step.subject) and not step.remote:
        return (step.risk is Risk.OUTSIDE_READ and _project_of(step.subject)) or step.subject
    if (
        step.remote
        or not step.command
        or not is_known(command := shlex.join([*step.wrappers, *step.command]))
    ):
        return None
    if step.risk in _OF_A_FOLDER:
        return f"{command} (in {step.folder})" if is_known(step.folder) else None
    return command if not step.subject or step.subject in command else f"{command} ({step.subject})"


def _project_of(path: str) -> str | None:
    """Nobody reads just one file of another repository. A home folder that is kept in git is no project."""
    found = repository_of(path)
    return found if found and not (within(os.path.expanduser("~"), found) or is_vital(found)) else None


def _allowed(step: Step, rules: Sequence[str]) -> bool:
    """An exact prefix. It may spell out the wrappers, but must then go on to name the program."""
    spelled = [*step.wrappers, *step.command]
    return any(
        _starts(step.command, rule) or (len(rule) > len(step.wrappers) and _starts(spelled, rule))
        for rule in filter(None, map(str.split, rules))
    )


def _starts(words: Sequence[str], rule: list[str]) -> bool:
    """A rule that ends in `$` takes no further words."""
    return list(words) == rule[:-1] if rule[1:] and rule[-1] == "$" else list(words[: len(rule)]) == rule


def _denies(rule: list[str], command: tuple[str, ...]) -> bool:
    """A prefix that no folder, letter case or placing of options can get round."""
    if not command or not rule or program_name(command[0]) != program_name(rule[0]):
        return False
    words = [word.lower() for word in command]
    wanted = [word.lower() for word in rule[1:]]
    if not {word for word in wanted if word[0] == "-"} <= {*words, *(w.partition("=")[0] for w in words)}:
        return False
    wanted = [word for word in wanted if word[0] != "-"]
    for before, word in pairwise(words):
        if wanted and word == wanted[0]:
            del wanted[0]
        elif not word.startswith("-") and not before.startswith("-"):
            break
    return not wanted


def _detail(steps: list[Step], workspace: Workspace) -> str:
    subjects = [*{step.subject.removeprefix(workspace.root + "/"): None for step in steps if step.subject}]
    listed = ", ".join(subjects[:5]) + (f" and {len(subjects) - 5} more" if subjects[5:] else "")
    command = " ".join(" ".join(steps[0].command).split())[:200]
    return shown(f"{command}: {listed}" if command and listed else command or listed)
