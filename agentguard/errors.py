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
        super().__init__(
            f'This needs the "{extra}" extra. In your AgentGuard checkout, run: pip install ".[{extra}]"'
        )
        self.extra = extra
