"""What a shell command or a local file tool would do, one step at a time."""

from enum import StrEnum

from msgspec import Struct

from agentguard.types.effects import Effect
from agentguard.types.verdict import Loss


class Risk(StrEnum):
    """Why a step might be stopped. The value is the code of the finding."""

    VITAL_DELETE = "vital_delete"
    GUARD_TAMPER = "guard_tamper"
    AGENT_HOOKS = "agent_hooks"
    WORKSPACE_DELETE = "workspace_delete"
    OUTSIDE_DELETE = "outside_delete"
    OUTSIDE_WRITE = "outside_write"
    OUTSIDE_READ = "outside_read"
    UNKNOWN_TARGET = "unknown_target"
    UNKNOWN_COMMAND = "unknown_command"
    UNPARSED = "unparsed_command"
    GIT_DISCARD = "git_discard"
    GIT_HISTORY = "git_history"
    GIT_INTERNALS = "git_internals"
    SECRET_READ = "secret_read"
    EXFILTRATION = "exfiltration"
    DOWNLOAD_EXECUTE = "download_execute"
    REMOTE_ACCESS = "remote_access"
    DISK_WIPE = "disk_wipe"
    SYSTEM_CHANGE = "system_change"
    DATABASE_DESTROY = "database_destroy"
    TEARDOWN = "teardown"
    DEPLOY = "deploy"
    PUBLISH = "publish"
    GRANT = "grant"
    BYPASS = "protection_bypass"
    AS_USER = "prompt_as_user"
    OTHER_PROGRAM = "other_program"
    BROAD_KILL = "broad_kill"


class Step(Struct, frozen=True):
    effect: Effect
    risk: Risk | None = None
    subject: str = ""
    """The path, host or table concerned, where there is one."""
    losses: tuple[Loss, ...] = ()
    """What it is known to destroy, where a snapshot taken before the call can keep all of that."""
    command: tuple[str, ...] = ()
    """The simple command that does it. Empty for a redirection or a file tool."""
    wrappers: tuple[str, ...] = ()
    """The words before `command` that only launch it, such as `sudo` or `npx`."""
    reaches: str = ""
    """Where it reaches other people, what it would do, in plain words: "push commits to origin main"."""
    folder: str = ""
    """Where a shell runs it. Empty for a file tool, which changes only its `subject`."""
    remote: bool = False
    """It runs on another machine or in a container."""
    shows_secret: bool = False
    """It prints the environment or a token, which only redaction would then keep from the model."""
    interactive: bool = False
    """It starts a shell, an interpreter or a client that runs whatever is typed into it later."""

    def __repr__(self) -> str:
        return f"Step({self.effect}, risk={self.risk})"
