"""Each host's events, settings and abilities. Data only."""

from typing import Literal

from msgspec import Struct

Kind = Literal["start", "prompt", "call", "result", "error", "answer"]


class Host(Struct, frozen=True, kw_only=True):
    events: dict[str, Kind]
    """Those that `install` subscribes to."""
    shell: str
    """The shell tool's name."""
    folders: tuple[str, ...] = ()
    """The arguments with which that tool really changes its working folder."""
    asks: bool = False
    """It can put a held call to the user. Elsewhere `ask` lets the call run."""
    shows_notices: bool = True
    """A hook can tell the user something that the model does not see."""
    roams: bool = False
    """An event's `cwd` is the folder that the agent chose for that call."""
    hides_typing: bool = False
    """The agent can type into a running command, and no hook sees it."""
    replaces_output: bool = True
    """A hook can replace a command's output."""
    replaces_failures: bool = True
    """That holds also when the command fails, or is still running."""
    added_folders: tuple[str, ...] = ()
    """The section and key under which its settings list more folders to work in."""
    settings: str = ""
    """Under the home folder."""
    project_settings: str = ""
    home_variable: str = ""
    """Moves `settings`."""
    moved_settings: str = ""
    """Under that variable's folder."""
    entry: dict[str, object] = {}
    """What each hook in the settings has besides its command."""
    fail_closed: dict[str, object] = {}
    """Makes a missing or crashed hook block. A host with no such switch gets `|| exit 2`."""
    grouped: bool = True
    """An event lists matcher groups, not the hooks themselves."""


_CLAUDE_STYLE: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PostToolUse": "result",
    "Stop": "answer",
}
TIMEOUT = 60
"""Seconds that an installed hook is given. Its own deadline comes well before."""

HOSTS = {
    "claude-code": Host(
        events=_CLAUDE_STYLE | {"PostToolUseFailure": "error"},
        shell="Bash",
        asks=True,
        settings=".claude/settings.json",
        project_settings=".claude/settings.local.json",
        home_variable="CLAUDE_CONFIG_DIR",
        moved_settings="settings.json",
        replaces_failures=False,
        added_folders=("permissions", "additionalDirectories"),
        entry={"type": "command", "timeout": TIMEOUT},
        fail_closed={"onFailure": "block"},
    ),
    "codex": Host(
        events=_CLAUDE_STYLE,
        shell="Bash",
        folders=("workdir",),
        shows_notices=False,  # `codex exec` drops them
        roams=True,
        hides_typing=True,
        replaces_failures=False,
        settings=".codex/hooks.json",
        project_settings=".codex/hooks.json",
        home_variable="CODEX_HOME",
        moved_settings="hooks.json",
        entry={"type": "command", "timeout": TIMEOUT},
    ),
    "gemini": Host(
        events={
            "SessionStart": "start",
            "BeforeAgent": "prompt",
            "BeforeTool": "call",
            "AfterTool": "result",
            "AfterAgent": "answer",
        },
        shell="run_shell_command",
        folders=("dir_path", "directory"),
        added_folders=("context", "includeDirectories"),
        settings=".gemini/settings.json",
        project_settings=".gemini/settings.json",
        home_variable="GEMINI_CLI_HOME",
        moved_settings=".gemini/settings.json",
        entry={"type": "command", "name": "agentguard", "timeout": TIMEOUT * 1000},
    ),
    "cursor": Host(
        events={
            "beforeSubmitPrompt": "prompt",
            "preToolUse": "call",
            "postToolUse": "result",
            "postToolUseFailure": "error",
            "afterAgentResponse": "answer",
        },
        shell="Shell",
        replaces_output=False,
        folders=("working_directory", "cwd"),
        settings=".cursor/hooks.json",
        project_settings=".cursor/hooks.json",
        entry={"timeout": TIMEOUT},
        fail_closed={"failClosed": True},
        grouped=False,
    ),
    # Our own plugin writes these events.
    "deepseek": Host(
        events=_CLAUDE_STYLE | {"PostToolUseFailure": "error"}, shell="bash", folders=("workdir",), asks=True
    ),
}
INSTALLABLE = [name for name, host in HOSTS.items() if host.settings]
