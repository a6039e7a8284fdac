"""A rule for a misspelt tool would never apply, so it must not load in silence."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from agentguard.errors import InputError, warn_once
from agentguard.policy.model import Policy


def check_spelling(policy: Policy, tools: Collection[str], strict: bool) -> None:
    """With `strict`, a near miss is an error and any other unknown name a warning. Else a near miss is a warning."""
    ruled = {
        *policy.tools,
        *policy.deny,
        *(name for rule in policy.rules for name in rule.tools),
        *(name for limit in policy.limits for name in limit.tools),
    }
    unruled = tuple(name for name in tools if name not in ruled)
    for name in sorted(ruled) if tools else ():
        if name in tools or set(name) & set("*?["):
            continue
        problem = f"The policy has a rule for `{name}`, but there is no such tool."
        if close := _closest(name, unruled):
            problem += f" Did you mean `{close}`? If both exist, list `{close}: {{}}` under `tools` too."
            if strict:
                raise InputError(problem)
        if close or strict:
            warn_once(problem)


@lru_cache(1024)
def _closest(name: str, tools: tuple[str, ...]) -> str | None:
    folded = {tool.lower(): tool for tool in tools}
    return next((folded[close] for close in get_close_matches(name.lower(), folded, 1, 0.88)), None)
