"""The root error, and those that every part of the package shares."""


class AgentGuardError(Exception):
    """Its message names the cause and the next step, and holds no argument, result or secret."""


class InputError(AgentGuardError):
    """A policy, tool schema, message or data file cannot be read."""


class Unreadable(AgentGuardError):
    """A call cannot be understood, so it is blocked under `code`."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class MissingExtra(AgentGuardError, ImportError):
    """A feature needs packages that the base install leaves out."""

    def __init__(self, extra: str) -> None:
        super().__init__(f'This needs the "{extra}" extra. {_how_to_install(extra)}')
        self.extra = extra


_warned: set[str] = set()


def warn_once(problem: str) -> None:
    """Log a warning, the first time that this process meets it."""
    if problem not in _warned:
        import logging

        _warned.add(problem)
        logging.getLogger("agentguard").warning("%s", problem)


def _how_to_install(extra: str) -> str:
    """From where this copy came. The bare name would find a stranger's package on PyPI."""
    import json
    from pathlib import Path

    for record in Path(__file__).parents[1].glob("agentguard-*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if vcs := origin.get("vcs_info"):
            return f'Run: pip install "agentguard[{extra}] @ {vcs["vcs"]}+{origin["url"]}@{vcs["commit_id"]}"'
        if "archive_info" in origin:
            return f'Run: pip install "agentguard[{extra}] @ {origin["url"]}"'
    return f'In your AgentGuard checkout, run: pip install ".[{extra}]"'
