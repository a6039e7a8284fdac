"""Rules on single arguments. A missing value or a wrong type never passes one."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from agentguard.actions.addresses import MAILBOX, recipients
from agentguard.actions.trust import host_rule
from agentguard.actions.workspace import Workspace
from agentguard.policy.model import Argument, PathRule
from agentguard.policy.patterns import compile_pattern
from agentguard.types import Finding

Failure = tuple[str, str]


def judge_argument(
    name: str, rule: Argument, arguments: dict[str, Any], workspace: Workspace
) -> list[Finding]:
    """Every element of a list must pass."""
    failures = dict.fromkeys(
        failure
        for element in select(name, arguments)
        if element is not None or not rule.optional
        for failure in _failures(rule, element, workspace)
    )
    return [
        Finding("policy", code, f"`{name}` {problem}.", rule.on_fail, argument=name)
        for code, problem in failures
    ]


def select(name: str, arguments: dict[str, Any]) -> list[Any]:
    """The values under a name, which may be dotted to reach into objects. A missing one is None."""
    keys = name.split(".")
    values = [arguments[name]] if name in arguments else []
    if not values or (keys[1:] and keys[0] in arguments):  # a key that spells the dots out hides nothing
        values += _select(arguments, keys)
    return [each for value in values for each in ((value or [None]) if isinstance(value, list) else [value])]


def _select(value: Any, keys: list[str]) -> Iterator[Any]:
    if not keys:
        yield value
    elif isinstance(value, list) and value:
        for element in value:
            yield from _select(element, keys)
    else:
        yield from _select(value.get(keys[0]) if isinstance(value, dict) else None, keys[1:])


def _failures(rule: Argument, value: Any, workspace: Workspace) -> Iterator[Failure]:
    numeric = rule.min is not None or rule.max is not None
    textual = rule.path or any(r is not None for r in (rule.pattern, rule.hosts, rule.email_domains))
    if value is None:
        if numeric or textual or rule.one_of is not None:
            yield "missing_argument", "is missing, so its rule cannot pass"
        return
    if (numeric and type(value) not in (int, float)) or (textual and type(value) is not str):
        yield "wrong_type", f"must be {'a number' if numeric else 'text'}"
        return
    if rule.min is not None and value < rule.min:
        yield "below_min", f"is below the minimum of {rule.min}"
    if rule.max is not None and value > rule.max:
        yield "above_max", f"is above the maximum of {rule.max}"
    if rule.one_of is not None and not any(_same(value, choice) for choice in rule.one_of):
        yield "not_one_of", "is not one of the allowed values"
    if rule.pattern is not None and not compile_pattern(rule.pattern).fullmatch(value):
        yield "pattern_mismatch", "does not match the required pattern"
    if rule.hosts is not None and not any(host_rule(host).admits(value) for host in rule.hosts):
        yield "host_not_allowed", "is not a URL on an allowed host"
    if rule.email_domains is not None and not all(
        _in_domains(a, rule.email_domains) for a in recipients(value)
    ):
        yield "domain_not_allowed", "is not an address in an allowed domain"
    if rule.path:
        yield from _path_failures(PathRule() if rule.path is True else rule.path, value, workspace)


def _same(value: Any, choice: Any) -> bool:
    return bool(value == choice) and isinstance(value, bool) == isinstance(choice, bool)


def _in_domains(address: str, domains: tuple[str, ...]) -> bool:
    host = address.rpartition("@")[2].lower()
    return bool(MAILBOX.fullmatch(address)) and any(host_rule(domain).admits_host(host) for domain in domains)


def _path_failures(rule: PathRule, path: str, workspace: Workspace) -> Iterator[Failure]:
    if not path.strip() or "\0" in path:
        yield "empty_path", "is not a path"
        return
    resolved = workspace.resolve(path)  # from the folder where the tool starts, whatever the rule's root
    if rule.root is not None:
        workspace = Workspace.find(os.path.join(workspace.root, os.path.expanduser(rule.root)))
    if not workspace.contains(resolved):
        yield "outside_workspace", "is outside the workspace"
        return
    if rule.must_exist and not os.path.exists(resolved):
        yield "path_not_found", "does not exist"
    if rule.no_doubling:
        parts = os.path.relpath(resolved, os.path.dirname(workspace.root)).split(os.sep)
        for depth, (parent, child) in enumerate(pairwise(parts), 2):
            if parent == child and not os.path.exists(os.path.join(workspace.root, *parts[1:depth])):
                yield "doubled_path", "repeats a folder's name, which looks like an accident"
