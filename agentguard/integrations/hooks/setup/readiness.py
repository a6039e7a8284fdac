"""Whether the host itself will run a hook that its settings name."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Any

from agentguard.actions.workspace import within
from agentguard.errors import AgentGuardError
from agentguard.integrations.hooks.setup import settings

_PATIENCE = 20


class Unprotected(AgentGuardError):
    """Its message says why, and what to do."""


def check(host: str, root: str, cwd: str) -> None:
    """Raises if the host would skip the hook in this folder."""
    for path in settings.files(host, root):
        if _switched_off(settings.read(path)):
            raise Unprotected(f"{path} turns hooks off. Remove that setting.")
    if host == "codex":
        _check_codex(cwd)
    elif host == "gemini" and not _gemini_trusts(cwd):
        raise Unprotected(
            "Gemini CLI runs no hook in a folder that it does not trust. Start it here, and trust it."
        )


def _switched_off(found: settings.Settings) -> bool:
    switches = [part for name in ("hooksConfig", "hooks") if isinstance(part := found.get(name), dict)]
    return found.get("disableAllHooks") is True or any(
        part.get("enabled") is False or "agentguard" in str(part.get("disabled")) for part in switches
    )


def codex_hooks(cwd: str) -> list[dict[str, Any]]:
    """Our hooks as Codex lists them, each with its `trustStatus`."""
    if (codex := shutil.which("codex")) is None:
        raise Unprotected("`codex` is not on the PATH, so it cannot be asked whether it trusts the hook.")
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "agentguard", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [cwd]}},
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [codex, "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdin and server.stdout
        (timer := threading.Timer(_PATIENCE, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(message) + "\n" for message in messages).encode())
            server.stdin.flush()
            reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
            return [
                hook for entry in reply["result"]["data"] for hook in entry["hooks"] if settings.is_ours(hook)
            ]
        except (OSError, ValueError, LookupError, StopIteration):
            raise Unprotected(
                "Codex did not list its hooks. See that `codex` starts, and is up to date."
            ) from None
        finally:
            timer.cancel()
            server.terminate()


def _check_codex(cwd: str) -> None:
    hooks = codex_hooks(cwd)
    if not hooks:
        raise Unprotected(
            "Codex does not load the hook. Remove `hooks = false` from its config.toml, or trust the project."
        )
    running = {
        hook["eventName"]
        for hook in hooks
        if hook["enabled"] and hook["trustStatus"] in ("trusted", "managed")
    }
    if running != {hook["eventName"] for hook in hooks}:
        raise Unprotected(
            "Codex skips the hook until you trust it, also after a change. Start Codex, and use /hooks."
        )


def _gemini_trusts(cwd: str) -> bool:
    """As Gemini CLI decides it: by its variables, its setting, and then the longest rule that covers the folder."""
    stated = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
    if stated == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
        return False
    own = settings.locate("gemini")
    if (
        stated == "true"
        or settings.read(own).get("security", {}).get("folderTrust", {}).get("enabled") is False
    ):
        return True
    rules = settings.read(
        Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or own.with_name("trustedFolders.json"))
    )
    for path in sorted(rules, key=len, reverse=True):
        folder = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if within(os.path.realpath(cwd), os.path.realpath(folder)):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False
