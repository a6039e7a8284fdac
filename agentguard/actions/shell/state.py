"""A shell that runs nothing: it follows variables and folders, and records steps."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actions.shell.words import TOKEN, UNKNOWN, is_known, shown
from agentguard.actions.workspace import Workspace
from agentguard.errors import Unreadable
from agentguard.files import state_folder
from agentguard.types import Effect, Loss, Step, Value
from agentguard.types.steps import Risk

MAX_LENGTH = 1_000_000
MAX_NESTING = 32
MAX_WORK = 50_000
MAX_WORDS = 160

Dialect = Literal["posix", "powershell", "cmd"]
Machine = Literal["local", "remote", "throwaway"]

_REACHING: dict[Risk | None, str] = {
    Risk.DATABASE_DESTROY: "destroy data in a database",
    Risk.TEARDOWN: "delete or stop a resource",
    Risk.DEPLOY: "deploy",
    Risk.PUBLISH: "publish",
    Risk.GRANT: "change who has access",
}
_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASS$|CREDENTIAL|(?:API|ACCESS|PRIVATE|_)KEY(?:_ID)?$|_PAT$|DATABASE_URL"
)
_NAMES_A_COMMAND = re.compile(r"\w*(?:PAGER|EDITOR|_COMMAND|ASKPASS|EXTERNAL_DIFF)|VISUAL")
_USUAL = {
    "USERPROFILE": "~", "HOMEPATH": "~", "HOMEDRIVE": "", "PROFILE": "~/profile.ps1",
    "APPDATA": "~/AppData/Roaming", "LOCALAPPDATA": "~/AppData/Local", "ONEDRIVE": "~/OneDrive",
    "XDG_CONFIG_HOME": "~/.config", "XDG_DATA_HOME": "~/.local/share", "XDG_STATE_HOME": "~/.local/state",
    "XDG_CACHE_HOME": "~/.cache", "HISTFILE": "~/.bash_history", "KUBECONFIG": "~/.kube/config",
    "TMPDIR": "/tmp", "TEMP": "/tmp", "TMP": "/tmp", "IFS": " ", "NULL": "/dev/null",
    "SYSTEMROOT": "C:/Windows", "WINDIR": "C:/Windows", "SYSTEMDRIVE": "C:", "PROGRAMDATA": "C:/ProgramData",
    "PROGRAMFILES": "C:/Program Files", "PUBLIC": "C:/Users/Public", "COMSPEC": "cmd", "SHELL": "sh",
    "BASH": "bash", "EDITOR": "vi", "VISUAL": "vi", "PAGER": "less", "CC": "cc", "CXX": "c++", "MAKE": "make",
    "PYTHON": "python", "PIP": "pip", "NODE": "node", "GO": "go", "CARGO": "cargo",
}  # fmt: skip


class SimpleCommand(Struct, frozen=True):
    """One simple command. `stdin` is None where nothing is piped in."""

    name: str
    args: list[str]
    stdin: str | None = None


Handler = Callable[["Shell", SimpleCommand], str | None]
"""Records a program's steps and returns its output. None means text derived from its input."""


class ShellReader(Struct, frozen=True):
    """How a shell follows source text and simple commands. Both call back into the shell."""

    script: Callable[["Shell", str, str | None], str]
    command: Callable[["Shell", list[str], str | None], str]


class LineEffects(Struct):
    """What the whole line does, shared by every shell in it."""

    reader: ShellReader
    steps: list[Step] = []
    values: list[Value] = []
    consequential: bool = False
    written: dict[str, str] = {}
    """The content of each path that the line has created or changed."""
    moved: dict[str, str] = {}
    """Each path that the line has moved part of the workspace to, with where that came from."""
    links: dict[str, str] = {}
    folders: set[str] = set()
    worktrees: list[str] = []
    """The folders and worktrees that the line has made."""
    unpacked: list[str] = []
    """Folders into which the line has unpacked a download."""
    mounted: list[str] = []
    """Where a container sees the workspace."""
    opened: list[str] = []
    """The file behind each `PROJECT` mark, oldest first."""
    aliases: dict[str, str] = {}
    """What else a program's name may stand for."""
    followed: set[str] = set()
    """Scripts and tasks on disk, each of which is read once."""
    ignored: dict[str, bool] = {}
    """What git has answered already."""
    work: int = 0
    depth: int = 0

    def spend(self, amount: int = 1) -> None:
        self.work += amount
        if self.work > MAX_WORK or self.depth > MAX_NESTING:
            raise too_complex()


def too_complex() -> Unreadable:
    limits = f"{MAX_LENGTH:,} characters, {MAX_WORK:,} steps or {MAX_NESTING} levels of nesting"
    return Unreadable("command_too_large", f"The command exceeds {limits}. Split it up.")


class Shell(Struct):
    workspace: Workspace
    dialect: Dialect
    cwd: str
    trace: LineEffects
    variables: dict[str, str] = {}
    machine: Machine = "local"
    sure: bool = True
    """False once the folder or a variable depends on how an earlier command turned out."""
    command: tuple[str, ...] = ()
    wrappers: tuple[str, ...] = ()

    def child(self, dialect: Dialect | None = None) -> "Shell":
        return Shell(
            self.workspace, dialect or self.dialect, self.cwd, self.trace, dict(self.variables),
            self.machine, self.sure, self.command, self.wrappers,
        )  # fmt: skip

    def elsewhere(self, machine: Machine = "remote") -> "Shell":
        """A shell on another host, or in a container."""
        machine = "remote" if self.machine == "remote" else machine
        return Shell(self.workspace, "posix", UNKNOWN, self.trace, {}, machine, False, self.command)

    def script(self, text: str, stdin: str | None = None) -> str:
        """Follow source text in this shell's dialect, and return its output."""
        self.trace.depth += 1
        self.trace.spend(1 + len(text) // 1000)
        outer = self.command, self.wrappers
        self.command = self.wrappers = ()
        output = self.trace.reader.script(self, text, stdin)
        self.command, self.wrappers = outer
        self.trace.depth -= 1
        return output

    def run(self, words: Sequence[str], stdin: str | None = None) -> str:
        """Follow one simple command, and return its output."""
        if not words:
            return ""
        trace, command = self.trace, tuple(words)
        trace.depth += 1
        trace.spend()
        outer = self.command, self.wrappers
        wrapped = self.command and self.command[-len(words) :] == command
        self.wrappers = self.wrappers + self.command[: -len(words)] if wrapped else ()
        self.command = command
        trace.steps.append(
            Step(Effect.READ, None, "", (), command, self.wrappers)
        )  # for the user's command rules
        output = trace.reader.command(self, list(words), stdin)
        self.command, self.wrappers = outer
        trace.depth -= 1
        return output

    def note(
        self, effect: Effect, risk: Risk | None = None, subject: str = "", losses: tuple[Loss, ...] = ()
    ) -> None:
        reaches = (
            shown(f"{_REACHING[risk]}: {' '.join(self.command)}"[:MAX_WORDS]) if risk in _REACHING else ""
        )
        self.add(Step(effect, risk, subject, losses, reaches=reaches))

    def reach(self, words: str, risk: Risk | None = None, *, effect: Effect = Effect.SEND) -> None:
        """Record a step that reaches other people, with a few plain words that say what it would do."""
        self.add(Step(effect, risk, reaches=shown(" ".join(words.split())[:MAX_WORDS])))
        self.trace.consequential = True

    def add(self, step: Step) -> None:
        """Record a step of the command that is being followed."""
        remote = self.machine != "local"
        folder = self.workspace.cwd if remote else self.cwd
        self.trace.steps.append(
            replace(step, command=self.command, wrappers=self.wrappers, folder=folder, remote=remote)
        )

    def clear(self, start: int, harmless: Callable[[Step], bool]) -> None:
        """Take the risk off those steps since `start` that turned out to be harmless."""
        for index, step in enumerate(self.trace.steps[start:], start):
            if harmless(step):
                self.trace.steps[index] = replace(step, risk=None, losses=())

    def unusual(self, effect: Effect) -> None:
        """A step that no rule stops, but that is not everyday work either."""
        self.note(effect)
        self.trace.consequential = True

    def home(self) -> str:
        return self.workspace.home if self.machine == "local" else "/home/" + UNKNOWN

    def get(self, name: str) -> str:
        key = self._key(name)
        if key in self.variables:
            self.trace.spend(len(self.variables[key]) // 1000)
            return self.variables[key]
        if key == "PWD" or (key == "CD" and self.dialect == "cmd"):
            return self.cwd
        if key == "AGENTGUARD_HOME":
            return str(state_folder())
        if key == "HOME":
            return self.home()
        if key in _USUAL:
            self.sure = False
            return _USUAL[key].replace("~", self.home())
        return TOKEN if _SECRET_NAME.search(key.upper()) else UNKNOWN

    def set(self, name: str, value: str) -> None:
        self.sure &= name not in ("IFS", "CDPATH", "GLOBIGNORE")
        self.variables[self._key(name)] = value

    def assign(self, name: str, value: str) -> None:
        """Set a variable that other programs may see."""
        if name == "PATH" or name.startswith(("LD_", "DYLD_")):
            self.note(Effect.EXECUTE)  # the next program may not be what its name says
        elif _NAMES_A_COMMAND.fullmatch(name) and is_known(value):
            self.child().script(value)
        self.set(name, value)

    def set_arguments(self, args: Sequence[str]) -> None:
        for number in range(1, 10):
            self.variables.pop(str(number), None)
        self.variables |= {str(number): word for number, word in enumerate(args[:9], 1)}
        self.variables |= dict.fromkeys("@*", "\n".join(args))

    def _key(self, name: str) -> str:
        return name if self.dialect == "posix" else name.upper()

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """Commands that may or may not run."""
        cwd, variables = self.cwd, dict(self.variables)
        yield
        self.doubt(cwd, variables)

    def doubt(self, cwd: str, variables: dict[str, str]) -> None:
        """The shell may as well still be in this earlier state."""
        if (cwd, variables) == (self.cwd, self.variables):
            return
        self.sure = False
        for name, old in variables.items() - self.variables.items():
            if old and name not in ("OLDPWD", "DIRSTACK") and (new := self.variables.get(name)):
                self.trace.aliases[new] = old
