"""The narrowest policy lines that would quiet a finding. Nothing here applies them."""

import glob
import os
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from agentguard.actions.addresses import MAILBOX, recipients, split_url
from agentguard.errors import InputError
from agentguard.policy import load_policy
from agentguard.policy.arguments import select
from agentguard.report.calls import NOT_KEPT, ReportedCall
from agentguard.secrets import MARKER, redact
from agentguard.types import Finding, Role
from agentguard.types.steps import Risk

BY_NAME = frozenset({"denied_tool", "unlisted_tool", "forbidden_tool", "approval_required"})
_BY_VALUE = frozenset("above_max below_min not_one_of host_not_allowed domain_not_allowed".split())
OWN_RULES = frozenset(
    """read_only unknown_state wrong_state rule_denied rule_approval command_denied missing_argument wrong_type
    pattern_mismatch empty_path outside_workspace path_not_found doubled_path""".split()
).union(BY_NAME, _BY_VALUE)
"""The findings that only a line in the policy can cause."""
FROM_OUTSIDE = ("untrusted_", "encoded_", "sender_")
_OUTSIDE = frozenset({Risk.OUTSIDE_READ, Risk.OUTSIDE_WRITE, Risk.OUTSIDE_DELETE})
_BY_COMMAND = frozenset(Risk) - _OUTSIDE - {Risk.SECRET_READ, Risk.EXFILTRATION, Risk.DOWNLOAD_EXECUTE}
"""The danger of the rest lies in a file or a pipe, which the command does not name."""
_LONGEST = 500


class Lines(NamedTuple):
    """Add `setting` under `keys`: a list extends the one that is there."""

    keys: tuple[str, ...]
    setting: Any
    covers: str

    @property
    def policy(self) -> dict[str, Any]:
        nested = self.setting
        for key in reversed(self.keys):
            nested = {key: nested}
        return dict(nested)


def traced(finding: Finding) -> Role | None:
    """The role of a value that was held only for where it came from."""
    if finding.layer != "provenance" or not finding.code.startswith((*FROM_OUTSIDE, "unsourced_")):
        return None
    return Role(finding.code.partition("_")[2])


def value_of(call: ReportedCall, finding: Finding) -> str | None:
    if finding.code in _BY_VALUE:
        return ", ".join(map(str, _given(call, finding))) or None
    return finding.value


def narrowest(call: ReportedCall, finding: Finding) -> Lines | None:
    value = value_of(call, finding) or ""
    if MARKER in value or len(value) > _LONGEST or not value.isprintable():
        return None
    try:
        lines = _own_rule(call, finding) if finding.code in OWN_RULES else _for_value(finding, value)
    except ValueError:  # a URL or a command that cannot be split
        return None
    return lines if lines and loads(lines) else None


def advice(finding: Finding) -> str:
    """What to do where no line is narrow enough."""
    if finding.code in OWN_RULES:
        return "A rule in your policy causes this. Change that rule if it is wrong."
    if finding.reason == NOT_KEPT:
        return "Without its value, no policy line can be offered."
    if finding.layer == "intent" and finding.severity == "hold":
        return "No policy line quiets one doubt of the intent layer. See `agentguard probe calibrate`."
    if finding.severity == "deny":
        return "No line is offered for this block. Its reason says what to change."
    if finding.value and not finding.needs_person:
        return "No policy line is this narrow. When it is held, approve it for always: that covers this value alone."
    return "No policy line is this narrow, so each such call needs a person's answer."


def _for_value(finding: Finding, value: str) -> Lines | None:
    role = traced(finding)
    if not value or finding.severity == "deny":
        return None
    if role is Role.DESTINATION and "*" not in value and recipients(value) == [value]:
        return Lines(("trust", "destinations"), [value], "this destination alone, in any tool")
    if role is Role.URL:
        return _page(("trust", "hosts"), value)
    if finding.layer == "policy" and finding.code in _OUTSIDE:
        # A trusted path is a root, which nothing may delete.
        return trusting_path(os.path.dirname(value) if finding.code == Risk.OUTSIDE_DELETE else value)
    if finding.layer == "policy" and finding.code in _BY_COMMAND and not os.path.isabs(value):
        command, _, about = value.partition(" (")
        words = shlex.split(command)
        names_its_harm = not about or about.startswith("in /")  # else that came through a pipe or a file
        if names_its_harm and words[1:] and " ".join(words).split() == words:
            return Lines(
                ("commands", "allow"), [" ".join([*words, "$"])], "this exact command, in any folder"
            )
    return None


def _page(keys: tuple[str, ...], url: str) -> Lines | None:
    host, path, _ = split_url(url)
    parts, path = urlsplit(url if "//" in url[:12] else f"https://{url}"), unquote(path)
    if not host or "*" in host or ":" in host or parts.scheme not in ("http", "https") or {*"?#"} & {*path}:
        return None
    site = f"{parts.scheme}://{host}{f':{parts.port}' if parts.port else ''}"
    if (path := os.path.normpath(f"/{path.lstrip('/')}")) == "/":
        return Lines(keys, [site], "every page on this host")
    return Lines(keys, [site + glob.escape(path)], "this page alone, with any query")


def trusting_path(path: str) -> Lines | None:
    """Never a folder at the top, such as `/etc`, or a home folder."""
    parts = path.split(os.sep)
    if not os.path.isabs(path) or len(parts) < (4 if parts[1] in ("home", "Users") else 3):
        return None
    if (os.path.expanduser("~") + os.sep).startswith(path + os.sep):
        return None
    return Lines(("trust", "folders"), [path], "reading and changing this path, and all that is under it")


def _own_rule(call: ReportedCall, finding: Finding) -> Lines | None:
    tool, given = ("tools", call.tool), _given(call, finding) if finding.code in _BY_VALUE else []
    rule = (*tool, "arguments", finding.argument or "")
    numbers = [item for item in given if type(item) in (int, float)]
    match finding.code:
        case "unlisted_tool":
            return Lines(("allow",), [glob.escape(call.tool)], "this tool, whose calls are still checked")
        case "wrong_state" if call.state:
            return Lines(("states", call.state), [glob.escape(call.tool)], "this tool, in this state")
        case "approval_required":
            return Lines((*tool, "approval"), False, "this tool, whose calls are still checked")
        case "forbidden_tool":
            return Lines((*tool, "forbidden"), False, "this tool, whose calls are still checked")
        case "missing_argument" if finding.argument:
            return Lines((*rule, "optional"), True, "calls that leave this argument out")
        case "above_max" if numbers:
            return Lines((*rule, "max"), max(numbers), "every number up to this one")
        case "below_min" if numbers:
            return Lines((*rule, "min"), min(numbers), "every number down to this one")
        case "not_one_of" if given:
            return Lines((*rule, "one_of"), given, "this value alone")
        case "host_not_allowed" if len(given) == 1:
            return _page((*rule, "hosts"), str(given[0]))
        case "domain_not_allowed" if given:
            boxes = [box for item in given for box in recipients(str(item))]
            domains = [*{box.rpartition("@")[2].lower(): None for box in boxes}]
            if all(map(MAILBOX.fullmatch, boxes)):
                return Lines((*rule, "email_domains"), domains, "every mailbox there, which is still traced")
    return None


def _given(call: ReportedCall, finding: Finding) -> Sequence[Any]:
    arguments = call.verdict.call.arguments if call.verdict is not None else None
    if not (finding.argument and isinstance(arguments, dict)):
        return []
    return [item for item in select(finding.argument, redact(arguments)) if item is not None]


def loads(lines: Lines) -> bool:
    try:
        load_policy(lines.policy)
    except InputError:
        return False
    return True
