"""Which policy a hook obeys. One that came with the workspace may only tighten, until the user trusts it."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from agentguard.actions.workspace import within
from agentguard.errors import InputError
from agentguard.evidence import Store
from agentguard.policy import Policy
from agentguard.policy.load import parse_policy
from agentguard.policy.model import Commands, ToolPolicy

NAME = "agentguard.yaml"
FOREVER = 100 * 365 * 86400
_MAX_BYTES = 1 << 20
_parse = lru_cache(32)(parse_policy)


class Chosen(NamedTuple):
    policy: Policy
    path: str | None = None
    notice: str = ""
    """For the user, where a part of the file is not obeyed."""


def find(root: str, cwd: str) -> str | None:
    """The outermost policy between the two, so that a subfolder's cannot hide the workspace's."""
    parts = os.path.relpath(cwd, root).split(os.sep) if within(cwd, root) else []
    paths = (os.path.join(root, *parts[:depth], NAME) for depth in range(len(parts) + 1))
    return next((os.path.normpath(path) for path in paths if os.path.lexists(path)), None)


def read(path: str) -> Policy:
    """A workspace's file, which must not lead the guard to any other."""
    if os.path.islink(path) or not os.path.isfile(path) or os.path.getsize(path) > _MAX_BYTES:
        raise InputError(f"{path} is not a plain file of up to 1 MiB. Replace it, or name it with --policy.")
    return _load(path)


def choose(store: Store, root: str, cwd: str, named: str = "") -> Chosen:
    """It reads the file each time, so that an edit applies to the very next call."""
    if named:
        return Chosen(_load(named), named)
    if (path := find(root, cwd)) is None:
        return Chosen(Policy())
    policy = read(path)
    safe = tightened(policy)
    if safe == policy or store.get(_key(path)) == policy.digest().encode():
        return Chosen(policy, path)
    ignored = sorted(set(_differences(msgspec.to_builtins(policy), msgspec.to_builtins(safe))))
    notice = (
        f"AgentGuard ignores what could loosen its protection in {path}: {', '.join(ignored)}."
        " If you agree with the file, run `agentguard install --trust` in its folder."
    )
    return Chosen(safe, path, notice)


def reader(policy: Policy, option: str) -> str:
    """The hook's `--intent`, except that "default" gives way to a reader that the policy names."""
    return policy.intent if not option or (option == "default" and policy.intent != "off") else option


def trust(store: Store, path: str, policy: Policy | None) -> None:
    """Until the content changes. None withdraws the trust."""
    store.swap(_key(path), store.get(_key(path)), policy.digest().encode() if policy else None, FOREVER)


def tightened(policy: Policy) -> Policy:
    """Built from the keys that are known to be safe, so that a new key is left out."""
    return Policy(
        deny=policy.deny,
        allow=policy.allow,
        default=policy.default,
        states=policy.states,
        read_only=policy.read_only,
        strict=policy.strict,
        user="untrusted" if policy.user == "untrusted" else "trusted",
        commands=Commands(deny=policy.commands.deny),
        budgets=policy.budgets,
        rules=policy.rules,
        limits=policy.limits,
        tools={
            name: ToolPolicy(
                arguments={key: replace(rule, role=None) for key, rule in tool.arguments.items()},
                forbidden=tool.forbidden,
                approval=tool.approval,
                results="untrusted" if tool.results == "untrusted" else None,
                private=tool.private,
            )
            for name, tool in policy.tools.items()
        },
    )


def _load(path: str) -> Policy:
    try:
        return _parse(Path(path).read_bytes(), Path(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _differences(stated: dict[str, Any], kept: dict[str, Any], prefix: str = "") -> list[str]:
    """The keys that were dropped. Names that the file chose become `*`."""
    found = []
    for key, value in stated.items():
        name = prefix + ("*" if prefix.endswith(("tools.", "arguments.", "fields.")) else key)
        if isinstance(value, dict):
            found += _differences(value, kept.get(key, {}), name + ".")
        elif value != kept.get(key):
            found.append(name)
    return found


def _key(path: str) -> str:
    return f"trusted/{path!a}"
