"""Trying out an application on this machine, in a browser."""

import re

from agentguard.actions.addresses import LOOPBACK, split_url
from agentguard.provenance.check import Check
from agentguard.types import Value

_SHOWN = re.compile(r"Page URL: ([^\s\\]+)")


def local_page(check: Check, value: Value, spelled: str) -> bool:
    """It is typed or uploaded into a page that this machine serves, and whose host the policy trusts."""
    server, found, _ = check.action.tool.rpartition("browser_")
    if not (found and check.trust.hosts):
        return False
    urls: list[str] = []  # a page can print such a line too, so every one since the agent came here counts
    for output in reversed(check.index.outputs):
        if (call := output.exchange.call).name.startswith(server + found):
            urls += _SHOWN.findall(output.text)
            if call.name.endswith("navigate"):
                went = str(output.exchange.arguments.get("url"))
                return bool(urls) and not output.failed and all(_is_local(check, u) for u in (went, *urls))
    return False


def _is_local(check: Check, url: str) -> bool:
    return split_url(url)[0] in LOOPBACK and check.trust.covers_host(url)
