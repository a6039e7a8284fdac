"""Which servers to guard: a command, a URL, or the entries of an `mcpServers` file."""

import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self

import httpx2
import msgspec
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agentguard.errors import InputError
from agentguard.files import Ambiguous, parse_json

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".jar")
_SCHEMES = ("http://", "https://")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_LONGEST_EVENT = 256 << 20


@dataclass(frozen=True)
class Target:
    address: str = field(repr=False)
    """Stands for the server from one run to the next, so that its pins are found. It may hold a secret."""
    open: Callable[[], Any] = field(repr=False)
    """Gives what `mcp.Client` connects to, anew for each connection."""
    name: str = ""
    """Where given, the server's tools and prompts are called `NAME__TOOL`."""

    @classmethod
    def command(
        cls,
        words: Sequence[str],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        name: str = "",
    ) -> Self:
        """With no `env`, the server gets this process's environment, less AgentGuard's own variables."""
        if env is None:
            env = {key: value for key, value in os.environ.items() if not key.startswith("AGENTGUARD_")}
        server = StdioServerParameters(command=words[0], args=list(words[1:]), env=dict(env), cwd=cwd)
        # `python server.py` is another server in another folder.
        placed = [os.path.abspath(Path(cwd or "", w)) if w.endswith(_SCRIPTS) else w for w in words]
        return cls(ascii(placed), lambda: server, name)

    @classmethod
    def url(
        cls, url: str, headers: Mapping[str, str] | None = None, name: str = "", sse: bool = False
    ) -> Self:
        if not url.lower().startswith(_SCHEMES):
            raise InputError("A server's URL must start with http:// or https://.")
        sent = dict(headers or {})
        return cls(url, lambda: sse_client(url, sent) if sse else _http(url, sent), name)

    @property
    def key(self) -> str:
        return sha256(self.address.encode()).hexdigest()[:24]

    @property
    def is_url(self) -> bool:
        return self.address.lower().startswith(_SCHEMES)

    @property
    def prefix(self) -> str:
        return self.name and f"{self.name}__"

    def __str__(self) -> str:
        return f"the server `{self.name}`" if self.name else "the server"


@asynccontextmanager
async def _http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    last: httpx2.Response | None = None

    async def note(response: httpx2.Response) -> None:
        nonlocal last
        last = response

    timeout = httpx2.Timeout(30, read=None)
    try:
        async with (
            httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [note]}) as http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=_LONGEST_EVENT, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams
    except Exception:
        if last is not None and last.is_error:
            last.raise_for_status()  # the SDK reports it as an internal error, without the status
        raise


class _Entry(msgspec.Struct):
    """Each client adds keys of its own to this format, so unknown ones are ignored."""

    command: str = ""
    args: list[str | int] = []
    env: dict[str, str | int] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    disabled: bool = False

    def target(self, name: str, folder: Path) -> Target:
        if bool(self.command) == bool(self.url):
            raise InputError("Give either `command` or `url`.")
        if self.url:
            headers = {key: expand(value) for key, value in self.headers.items()}
            return Target.url(expand(self.url), headers, name, sse=self.type == "sse")
        words = [expand(str(word)) for word in (self.command, *self.args)]
        env = {key: expand(str(value)) for key, value in self.env.items()}
        return Target.command(words, env, str(folder / os.path.expanduser(expand(self.cwd or ""))), name)


def read_targets(path: str | os.PathLike[str]) -> list[Target]:
    """Commands start in the file's own folder, unless an entry gives `cwd`."""
    try:
        document = parse_json(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON in UTF-8: {error}.") from None
    entries = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise InputError(f'{path} lists no servers. Write {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.')
    if isinstance(entries, Ambiguous):
        raise InputError(f"{path} gives two servers one name. Rename one.")
    targets: dict[str, Target] = {}
    for given, raw in entries.items():
        name = re.sub(r"[^A-Za-z0-9-]+", "_", given).strip("_")  # never `__`, which ends a prefix
        try:
            entry = msgspec.convert(raw, _Entry)
            if entry.disabled:
                continue
            if not name or name in targets:
                raise InputError("Give it a name of its own, in letters and digits.")
            targets[name] = entry.target(name, Path(path).absolute().parent)
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"{path}, server {given!r}: {error}") from None
    if not targets:
        raise InputError(f"{path} has no server that is enabled. Add one.")
    return list(targets.values())


def expand(text: str) -> str:
    """Fill in `${NAME}` and `${NAME:-default}` from the environment."""

    def value(match: re.Match[str]) -> str:
        if (found := os.environ.get(match[1], match[2])) is None:
            raise InputError(
                f"The variable {match[1]} is not set. Set it, or write ${{{match[1]}:-default}}."
            )
        return found

    return _VARIABLE.sub(value, text)
