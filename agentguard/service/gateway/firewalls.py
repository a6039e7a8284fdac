"""The firewall for each client's tools and workspace. All share one policy, one store and one model."""

import json
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentguard.actions.schemas import list_tools
from agentguard.conversation import Recent
from agentguard.firewall import Firewall
from agentguard.integrations.hooks.events import find_root
from agentguard.integrations.hooks.tools import declare
from agentguard.policy import Policy


class Firewalls:
    """`local` says that the clients run on this machine. `options` are those of `Firewall`."""

    def __init__(
        self, policy: Policy, *, workspace: str | None = None, local: bool = True, **options: Any
    ) -> None:
        self._policy, self._options = policy, options
        self._workspace, self._local = workspace or policy.workspace, local
        self._at = lru_cache(64)(self._build)
        self._with = lru_cache(256)(self._equip)
        self.base = self._at(False, None)

    def get(self, host: str | None, folder: str | None, tools: Sequence[bytes]) -> tuple[Firewall, Recent]:
        """With the conversations that it has read. `folder` is where a coding agent says that it works."""
        stated = folder if self._local and folder and not self._workspace and os.path.isdir(folder) else None
        return self._with(host is not None, stated and find_root(stated), tuple(tools))

    def _build(self, coding: bool, root: str | None) -> Firewall:
        policy = declare(self._policy) if coding else self._policy
        if not (workspace := self._workspace or root):
            policy = policy.without_snapshots()
        return Firewall(policy=policy, workspace=workspace, **self._options)

    def _equip(self, coding: bool, root: str | None, tools: tuple[bytes, ...]) -> tuple[Firewall, Recent]:
        found = [tool for each in tools if each for tool in list_tools(json.loads(each))]
        firewall = self._at(coding, root).with_tools(found)
        return firewall, Recent(firewall.conversation)
