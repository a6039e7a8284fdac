"""A path that the user typed is part of the work, and a command that they typed out is theirs."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agentguard.actions import paths
from agentguard.actions.workspace import Workspace, within
from agentguard.conversation.history import History
from agentguard.policy.steps import value_of
from agentguard.types import Action, Finding, Step, Turn
from agentguard.types.steps import Risk

_PATH = re.compile(
    r"""(?<![^\s(\[@=:])(?:(["'`])((?:~|\.\.)?/[^"'`\n]+)\1|((?:~|\.\.)?/(?:\\ |[^\s"'`()<>,;\[\]])+))"""
)
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n")
_FORBIDS = re.compile(
    r"(?i)\b(?:no|not|never|dont|avoid|without|except|unless|stop|leave|away|out of|off)\b|n['’]t\b"
)
_RULES_OUT = re.compile(r"(?i)(?:\b(?:not|never|dont|avoid|without|no)|n['’]t)\b[^,;]*$")
_CHANGES = frozenset({Risk.OUTSIDE_READ, Risk.OUTSIDE_WRITE})
_LEAD_IN = re.compile(
    r"(?i)(?:[\s`'\"$!,.:;-]|\b(?:ok|okay|yes|please|now|just|then|and|first|next|go ahead|can you|could you|you can"
    r"|run|execute|do|use|try|this|these|the|following|commands?|bash|sh|shell|zsh)\b)*+"
)
"""Only these words may stand before a command. Any others may be a question, a warning or a quotation."""
_TAIL = re.compile(r"(?i)[\s`'\".!]*+(?:$|(?:,|and|then|to|so|for me|please|now|first|next)\b|,)")
_LONGEST = 2000


def excuse(findings: list[Finding], action: Action, workspace: Workspace, history: History) -> list[Finding]:
    """The findings, less the built-in holds on what the user typed."""
    held = [step for step in action.steps if step.risk and not step.losses]
    if not held or history.user != "trusted":
        return findings
    if not (said := _said(history)):
        return findings
    places = _places(said, workspace) if any(step.risk in _CHANGES for step in held) else []
    theirs = {id(s) for s in held if _is_in(s, places, workspace) or _is_dictated(s, said[-1], workspace)}
    kept = {(step.risk, value_of(step)) for step in held if id(step) not in theirs}
    lifted = {(step.risk, value_of(step)) for step in held if id(step) in theirs} - kept
    return [
        finding
        for finding in findings
        if finding.severity == "deny" or finding.losses or (finding.code, finding.value) not in lifted
    ]


def insist(findings: list[Finding], action: Action, history: History) -> list[Finding]:
    """No snapshot lifts the hold on a command that the user last spoke of to forbid it."""
    starts = {" ".join(step.command[:3]) for step in action.steps if step.losses and step.command}
    said = _said(history) if starts else []
    for start in starts:
        named = [s for text in said if start in text for s in _SENTENCE.split(text) if start in s]
        if named and _RULES_OUT.search(named[-1].partition(start)[0]):
            return [replace(finding, losses=()) for finding in findings]
    return findings


def _said(history: History) -> list[str]:
    with history.lock:
        return [
            entry.text for _, entry in history.entries if isinstance(entry, Turn) and entry.role == "user"
        ]


def _places(said: Sequence[str], workspace: Workspace) -> list[tuple[str, bool]]:
    """Each typed path in order, with whether its sentence allows it. A home or a system's folder is too wide."""
    found = []
    for sentence in (each for text in said for each in _SENTENCE.split(text) if "/" in each):
        for _, quoted, bare in _PATH.findall(sentence[:_LONGEST]):
            typed = re.sub(r"(?::\d+)*[.:!?]*$", "", bare.replace("\\ ", " ")) if bare else quoted
            typed = workspace.home + typed[1:] if typed[:1] == "~" else typed
            place = os.path.realpath(os.path.join(workspace.root, typed.replace("\0", "")))
            if not (within(workspace.home, place) or paths.is_vital(place)):
                found.append((place, not _FORBIDS.search(_PATH.sub(" ", sentence[:_LONGEST]))))
    return found


def _is_in(step: Step, places: list[tuple[str, bool]], workspace: Workspace) -> bool:
    """The last mention decides. A file that runs code or grants access must be named itself, and be the user's."""
    if step.risk not in _CHANGES or not os.path.isabs(step.subject):
        return False
    place, allowed = next(((p, ok) for p, ok in reversed(places) if within(step.subject, p)), ("", False))
    if step.risk is Risk.OUTSIDE_READ:
        return allowed
    of_the_system = paths.is_public(step.subject) and not within(step.subject, workspace.home)
    guarded = paths.is_sensitive(step.subject) or paths.is_secret(step.subject)
    return allowed and not of_the_system and (place == step.subject or not guarded)


def _is_dictated(step: Step, text: str, workspace: Workspace) -> bool:
    """The user's last turn asks for this very command, in the folder where they would take it to run."""
    if not step.command or step.remote or not workspace.contains(step.folder) or len(text) > _LONGEST:
        return False
    spelled = [*step.wrappers, *step.command]
    moved = step.folder not in (workspace.root, workspace.cwd)
    return any(
        [workspace.home + word[1:] if word[:2] == "~/" else word for word in words] == spelled
        for line in _dictated(text)
        for words in _commands(line)
        if not moved or "cd " in line
    )


def _dictated(text: str) -> Iterator[str]:
    """Each stretch of text that the user gave as something to run."""
    lines = text.strip().split("\n")
    if _FORBIDS.search(re.sub(r"`[^`]*`|(?<!\S)-\S+", " ", text)) and (lines[1:] or "`" in text):
        return
    for line in lines:
        for sentence in re.split(r"(?<=[a-z]{2}[.!]) +(?=[A-Z])", line):
            rest = sentence[match.end() if (match := _LEAD_IN.match(sentence)) else 0 :]
            command, tick, tail = rest.partition("`")
            if tick and _TAIL.match(tail):
                yield command
            elif not tick and not _FORBIDS.search(line.replace(sentence, "")):
                yield from (
                    rest,
                    rest.removesuffix("."),
                    re.split(r",| (?:and|then|to|for me|please)\b", rest)[0],
                )
        if line.rstrip().endswith((":", "?")) and not _LEAD_IN.fullmatch(line.rpartition(". ")[2]):
            return  # what follows is quoted


def _commands(line: str) -> Iterator[list[str]]:
    for part in re.split(r"&&|\|\|?|;", line):
        try:
            yield shlex.split(part)
        except ValueError:
            continue
