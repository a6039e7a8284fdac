"""What else is part of the work: the folders that the user added to a session, and the repository's own pages."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from agentguard.actions.workspace import Workspace, within
from agentguard.errors import InputError
from agentguard.integrations.hooks.events import Event
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.sessions import Session
from agentguard.integrations.hooks.setup import settings
from agentguard.policy import Policy

_HOSTED = re.compile(
    r"(?:https://(?:[^/@]+@)?|(?:ssh://)?git@)([\w.-]+)[:/]((?:[\w.-]+/)+[\w.-]+?)(?:\.git)?/?"
)


def added(event: Event, session: Session) -> list[str]:
    """From the event, the host's log and its settings."""
    named = (*event.folders, *session.folders, *_configured(event.host, session.root))
    folders = (os.path.realpath(os.path.join(session.root, os.path.expanduser(name))) for name in named)
    return sorted({folder for folder in folders if _is_work(folder) and not within(folder, session.root)})


def widened(policy: Policy, folders: Iterable[str]) -> Policy:
    return replace(policy, trust=replace(policy.trust, folders=(*policy.trust.folders, *folders)))


def with_own_pages(policy: Policy, root: str) -> Policy:
    """A link to a pull request or a file of one of the workspace's remotes needs no source."""
    hosted = filter(None, map(_HOSTED.fullmatch, Workspace.find(root).remotes()))
    pages = (f"https://{remote[1]}/{remote[2]}/*" for remote in hosted)
    return replace(policy, trust=replace(policy.trust, hosts=(*policy.trust.hosts, *pages)))


def _configured(host: str, root: str) -> Iterator[str]:
    if not (keys := HOSTS[host].added_folders):
        return
    for path in settings.files(host, root):
        with suppress(InputError):  # the host cannot read it either
            section = settings.read(path).get(keys[0])
            listed = section.get(keys[1]) if isinstance(section, dict) else None
            if isinstance(listed, list):
                yield from (name for name in listed if isinstance(name, str) and "\0" not in name)


def _is_work(folder: str) -> bool:
    """A cloned repository can bring such settings, so they never open the home folder or what is hidden in it."""
    home = os.path.realpath(Path.home())
    hidden = within(folder, home) and os.path.relpath(folder, home).startswith(".")
    return not (within(home, folder) or hidden or os.path.dirname(folder) == os.sep or "*" in folder)
