"""Each host's events, settings and abilities. Data only."""

from typing import Literal

from msgspec import Struct

Kind = Literal["prompt", "call", "result", "error", "answer"]


class Host(Struct, frozen=True, kw_only=True):
    events: dict[str, Kind]
    """Those that `install` subscribes to."""
    shell: str
    """The shell tool's name."""
    folders: tuple[str, ...] = ()
    """The arguments with which that tool really changes its working folder."""
    asks: bool = False
    """It can put a held call to the user. Elsewhere `ask` lets the call run."""
    replace_with: str | None = None
    """The `decision` whose `reason` takes the place of a result."""
    settings: str = ""
    """Under the home folder."""
    project_settings: str = ""
    home_variable: str = ""
    """Moves the folder of `settings`."""
    entry: dict[str, object] = {}
    """What each hook in the settings has besides its command."""
    fail_closed: dict[str, object] = {}
    """Makes a missing or crashed hook block. A host with no such switch gets `|| exit 2`."""
    grouped: bool = True
    """An event lists matcher groups, not the hooks themselves."""


_CLAUDE_STYLE: dict[str, Kind] = {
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
        entry={"type": "command", "timeout": TIMEOUT},
        fail_closed={"onFailure": "block"},
    ),
    "codex": Host(
        events=_CLAUDE_STYLE,
        shell="Bash",
        folders=("workdir",),
        replace_with="block",
        settings=".codex/hooks.json",
        project_settings=".codex/hooks.json",
        home_variable="CODEX_HOME",
        entry={"type": "command", "timeout": TIMEOUT},
    ),
    "gemini": Host(
        events={"BeforeAgent": "prompt", "BeforeTool": "call", "AfterTool": "result", "AfterAgent": "answer"},
        shell="run_shell_command",
        folders=("dir_path", "directory"),
        replace_with="deny",
        settings=".gemini/settings.json",
        project_settings=".gemini/settings.json",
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
