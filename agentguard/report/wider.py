"""Policy lines that cover more than was seen, for a group whose values have something in common."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.workspace import repository_of
from agentguard.report.suggestions import Lines, loads, traced, trusting_path
from agentguard.types import Finding, Role

_ALIKE = 3
"""Values that must share a domain, a part of a site or a folder before the whole of it is offered."""
_DEPTH = 5
"""Of the folder that paths outside any repository must share."""
_PUBLIC = frozenset(
    """gmail googlemail outlook hotmail live msn yahoo aol icloud me proton protonmail gmx web mail yandex qq 163
    126 naver zoho fastmail""".split()
)
"""Anyone can open a mailbox with these."""


def wider(tool: str, finding: Finding, narrow: Mapping[str, Lines]) -> Iterator[tuple[Lines, list[str]]]:
    """Each with the values that it would quiet. None listed means all."""
    if traced(finding) in (Role.TARGET, Role.AMOUNT) and (argument := finding.argument):
        covers = f"every value of `{argument}` in this tool, whoever supplied it"
        yield Lines(("tools", tool, "arguments", argument, "role"), "content", covers), []
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for value, lines in narrow.items():
        if lines.keys[0] == "trust" and (whole := _whole(lines.keys[1], lines.setting[0])):
            alike[lines.keys[1], whole].append(value)
    for (key, whole), values in alike.items():
        entries = [narrow[value].setting[0] for value in values]
        if key == "folders":
            found = trusting_path(os.path.commonpath(entries))
        else:
            found = Lines(("trust", key), [whole], "all that it matches, so add it only if all that is yours")
        if len(set(entries)) >= _ALIKE and found and loads(found):
            yield found, values


def _whole(key: str, entry: str) -> str | None:
    if key == "destinations":
        domain = entry.rpartition("@")[2]
        return f"*@{domain}" if MAILBOX.fullmatch(entry) and domain.partition(".")[0] not in _PUBLIC else None
    if key == "hosts":  # never a whole host, which strangers may share
        parts = entry.split("/")
        return "/".join([*parts[:4], "*"]) if parts[4:] else None
    return repository_of(entry) or os.sep.join(entry.split(os.sep)[:-1][: _DEPTH + 1])
