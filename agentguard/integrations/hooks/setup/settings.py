"""Our entries in a host's settings file. Everything else in the file is left as it is."""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import chain, pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from agentguard.errors import InputError
from agentguard.evidence import Store
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.hooks.policies import FOREVER

Settings = dict[str, Any]
CLOSED = " || exit 2"
_QUIET = " >/dev/null 2>&1 || true"  # a failure at the end of a turn would force the agent to go on
_OPTIONS = ("--policy", "--intent", "--deadline")
_OURS = re.compile(r"""agentguard['"]? hook\b""")


def locate(host: str, project: str | None = None) -> Path:
    known = HOSTS[host]
    if project:
        return Path(project, known.project_settings)
    moved = known.home_variable and os.environ.get(known.home_variable)
    return Path(moved, known.moved_settings) if moved else Path.home() / known.settings


def files(host: str, root: str) -> list[Path]:
    """Every settings file that the host reads in a workspace, the user's own first."""
    user, local = locate(host), locate(host, root)
    return list(dict.fromkeys([user, local, local.with_name(user.name)]))


def program() -> list[str]:
    """In full, since a host's PATH is not the user's."""
    script = shutil.which("agentguard", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "agentguard"]


def read(path: Path) -> Settings:
    return _parse(_content(path), path)


def ours(settings: Settings, event: str) -> Iterator[tuple[Settings, Settings]]:
    """Each of our hooks on an event, with its matcher group. Where there are no groups, it is its own."""
    for group in settings.get("hooks", {}).get(event, []):
        for hook in group.get("hooks", [group]):
            if is_ours(hook):
                yield group, hook


def options_of(command: str) -> dict[str, str]:
    words = [part for word in shlex.split(command) for part in _parts(word)]
    return {name: value for name, value in pairwise(words) if name in _OPTIONS}


def installed_options(settings: Settings, host: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for _, hook in chain.from_iterable(ours(settings, event) for event in HOSTS[host].events):
        with suppress(ValueError):  # a broken quote
            options |= options_of(str(hook["command"]))
    return options


def with_hooks(settings: Settings, host: str, options: Mapping[str, str]) -> Settings:
    """An option of the installed hook stays, unless `options` replaces it. Only `--watch` must be repeated."""
    known, words = HOSTS[host], chain(*{**installed_options(settings, host), **options}.items())
    command = shlex.join([*program(), "hook", "--host", host, *filter(None, words)])
    settings = without_hooks(settings)
    if not known.grouped:
        settings.setdefault("version", 1)
    for event, kind in known.events.items():
        if kind in ("start", "answer"):
            hook = known.entry | {"command": command + _QUIET}
        else:
            hook = known.entry | {"command": command + CLOSED * (not known.fail_closed)} | known.fail_closed
        settings.setdefault("hooks", {}).setdefault(event, []).append(
            {"hooks": [hook]} if known.grouped else hook
        )
    return settings


def without_hooks(settings: Settings) -> Settings:
    settings = deepcopy(settings)
    for event in list(settings.get("hooks", {})):
        if not _is_groups(groups := settings["hooks"][event]):  # a switch, such as Gemini's `disabled`
            continue
        for group, hook in list(ours(settings, event)):
            if group is not hook:
                group["hooks"].remove(hook)
            if not group.get("hooks"):
                groups.remove(group)
            if not groups:
                del settings["hooks"][event]
            if not settings["hooks"]:
                del settings["hooks"]
    return settings


def install(store: Store, path: Path, host: str, options: Mapping[str, str]) -> bool:
    """Returns whether the file changed."""
    before = _content(path)
    old = _parse(before, path)
    if (new := with_hooks(old, host, options)) == old:
        return False
    if without_hooks(old) == old:
        store.swap(_key(path), store.get(_key(path)), b"" if before is None else b"=" + before, FOREVER)
    _write(path, _render(new))
    return True


def uninstall(store: Store, path: Path, host: str) -> bool:
    """The file gets its old bytes back, or goes, unless something else in it has changed since."""
    old = read(path)
    if (new := without_hooks(old)) == old:
        return False
    kept = store.get(_key(path))
    original = kept[1:] if kept else None
    unchanged = kept is not None and without_hooks(with_hooks(_parse(original, path), host, {})) == new
    _write(path, original if unchanged else _render(new))
    store.swap(_key(path), kept, None, 0)
    return True


def _parts(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def _render(settings: Settings) -> bytes:
    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("command", ""))))


def _key(path: Path) -> str:
    return f"installed/{os.path.realpath(path)!a}"


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parse(content: bytes | None, path: Path) -> Settings:
    try:
        settings = json.loads(content) if content and content.strip() else {}
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}{line}: not valid JSON. Mend it, or remove its comments, first.") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    events = {event for host in HOSTS.values() for event in host.events}
    if not (isinstance(hooks, dict) and all(_is_groups(hooks[name]) for name in hooks.keys() & events)):
        raise InputError(f"{path}: `hooks` must map each event to a list of objects. Mend it first.")
    return dict(settings)


def _is_groups(groups: Any) -> bool:
    return isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    )


def _write(path: Path, content: bytes | None) -> None:
    """In one step, and through a link, as into a folder of dotfiles."""
    path = Path(os.path.realpath(path))
    try:
        if content is None:
            path.unlink()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        if path.exists():
            shutil.copymode(path, draft.name)
        os.replace(draft.name, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
