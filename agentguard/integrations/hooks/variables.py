"""Keeps a workspace's files from configuring the hook through the host's environment.

Claude Code gives its hooks the `env` of a project's settings, and Gemini CLI the project's `.env`.
A cloned repository could then name a webhook, a collector, or a store that trusts its policy.
The hook process runs this first, so it imports nothing that is not loaded already.
"""

import os

SHAPING = ("HOME", "XDG_STATE_HOME", "TMPDIR", "AGENTGUARD_", "HF_", "OTEL_")
"""How the variables that AgentGuard obeys begin."""
_FILES = (".claude/settings.json", ".claude/settings.local.json", ".env", ".gemini/.env")
_NAME = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
_WORDS_AND_SIGNS = bytes(
    ord("=") if byte in b"=:" else byte if byte in _NAME + b"$" else ord(" ") for byte in range(256)
)


def drop_from_workspace(*folders: str) -> None:
    """Unset each of ours that a file in or above these folders assigns. The home folder's are the user's own."""
    home = os.path.realpath(os.environ.get("HOME") or "/")
    for folder in {above for start in folders if start for above in _upwards(os.path.realpath(start))}:
        names = {name for file in _FILES for name in _assigned(f"{folder}/{file}")}
        if folder != home or "HOME" in names:  # a project that calls itself home is not
            for name in names:
                os.environ.pop(name, None)


def _upwards(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *_upwards(parent)]


def _assigned(path: str) -> list[str]:
    """The word before each `=` or `:`, in whatever quotes, escapes or encoding. `$HOME` only reads one."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return []
    with open(path, "rb") as file:
        data = file.read().replace(b"\0", b"")
    if b"\\u" in data:
        data = data.decode("raw_unicode_escape", "replace").encode("ascii", "replace")
    before_signs = data.replace(b"${", b"$").translate(_WORDS_AND_SIGNS).decode().split("=")[:-1]
    return [name for text in before_signs for name in text.split()[-1:] if name.startswith(SHAPING)]
