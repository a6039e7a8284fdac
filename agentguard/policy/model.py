"""The policy file, as types. docs/policy.md describes each key."""

import hashlib
import re
from math import isfinite
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from agentguard.actions.tools import Declared
from agentguard.actions.trust import Trust, host_rule
from agentguard.policy.patterns import compile_pattern
from agentguard.types import Effect, Role, ToolCall

Label = Literal["trusted", "untrusted"]
Mode = Literal["enforce", "watch"]
UserTrust = Literal["trusted", "untrusted", "unseen"]
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_CONTEXT = [f"context.{name}" for name in ("user", "role", "tenant", "agent", "state", "target")]


class Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class PathRule(Strict, frozen=True):
    root: str | None = None
    must_exist: bool = False
    no_doubling: bool = False


class Argument(Strict, frozen=True):
    role: Role | None = None
    min: int | float | None = None
    max: int | float | None = None
    one_of: tuple[str | int | float | bool, ...] | None = None
    pattern: str | None = None
    hosts: tuple[str, ...] | None = None
    email_domains: tuple[str, ...] | None = None
    path: PathRule | bool = False
    optional: bool = False
    on_fail: Literal["hold", "deny"] = "deny"

    def __post_init__(self) -> None:
        if not all(isfinite(bound) for bound in (self.min, self.max) if bound is not None):
            raise ValueError("`min` and `max` must be finite. Leave one out for no bound")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`, so nothing could pass. Swap them")
        if self.pattern is not None:
            compile_pattern(self.pattern)
        for rule in (*(self.hosts or ()), *(self.email_domains or ())):
            host_rule(rule)


class Alternative(Strict, frozen=True):
    tool: str
    arguments: dict[str, str] | None = None
    """The alternative's argument names, each with the held call's argument that fills it."""


class ToolPolicy(Strict, frozen=True):
    effect: Effect | tuple[Effect, ...] = ()
    arguments: dict[str, Argument] = {}
    alternative: str | Alternative | None = None
    forbidden: bool = False
    approval: bool = False
    local: bool = False
    results: Label | None = None
    fields: dict[str, Label] = {}
    private: bool = False

    def declared(self) -> Declared:
        effects = frozenset([self.effect] if isinstance(self.effect, Effect) else self.effect)
        roles = {name: argument.role for name, argument in self.arguments.items() if argument.role}
        # A role goes by the innermost key, wherever that stands, so a dotted one may only add to what is traced.
        roles = {name.rpartition(".")[2]: role for name, role in roles.items() if role != "content"} | roles
        return Declared(effects, roles, self.local, self.results, self.fields, self.private)

    def instead_of(self, call: ToolCall) -> ToolCall | None:
        if not isinstance(self.alternative, Alternative):
            return ToolCall(self.alternative, call.arguments, call.id) if self.alternative else None
        arguments, mapping = call.arguments, self.alternative.arguments
        if mapping is not None:
            arguments = {new: arguments[old] for new, old in mapping.items() if old in arguments}
        return ToolCall(self.alternative.tool, arguments, call.id)


class Commands(Strict, frozen=True):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Budgets(Strict, frozen=True):
    calls: Annotated[int, Meta(ge=0)] | None = None
    amount: Annotated[float, Meta(ge=0)] | None = None


class Limit(Strict, frozen=True):
    per: Literal["user", "agent", "tenant"]
    window: str
    tools: Annotated[tuple[str, ...], Meta(min_length=1)] = ("*",)
    calls: Annotated[int, Meta(ge=0)] | None = None
    amount: Annotated[float, Meta(ge=0, le=1e300)] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[1-9][0-9]{0,4}[smhdw]", self.window):
            raise ValueError(f"bad `window` {self.window!r}. Write it as 30s, 10m, 12h, 1d or 4w")
        if self.calls is None and self.amount is None:
            raise ValueError("a limit needs `calls` or `amount`")

    @property
    def seconds(self) -> int:
        return int(self.window[:-1]) * SECONDS[self.window[-1]]


class Bounds(Strict, frozen=True):
    above: int | float | None = None
    below: int | float | None = None

    def __post_init__(self) -> None:
        bounds = [bound for bound in (self.above, self.below) if bound is not None]
        if not bounds or not all(map(isfinite, bounds)) or (bounds[1:] and bounds[0] >= bounds[1]):
            raise ValueError("give a number as `above` or `below`, or both with room between them")


Condition = str | int | float | bool | tuple[str | int | float | bool, ...] | Bounds


class ConditionalRule(Strict, frozen=True):
    tools: Annotated[tuple[str, ...], Meta(min_length=1)]
    then: Literal["hold", "deny"]
    when: dict[str, Condition] = {}
    unless: dict[str, Condition] = {}
    reason: str = ""

    def __post_init__(self) -> None:
        for name in (*self.when, *self.unless):
            if name.startswith("context.") and name not in _CONTEXT:
                raise ValueError(f"unknown `{name}`. Use one of: {', '.join(_CONTEXT)}")


class Snapshots(Strict, frozen=True):
    enabled: bool = True
    days: Annotated[float, Meta(gt=0)] = 30
    max_bytes: Annotated[int, Meta(gt=0)] = 5 << 30
    per_call_bytes: Annotated[int, Meta(ge=0)] = 256 << 20


class Policy(Strict, frozen=True):
    """`Policy()` is the built-in policy."""

    version: Literal[1] = 1
    mode: Mode = "enforce"
    intent: str = "off"
    deny: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    default: Literal["allow", "escalate", "block"] | None = None
    states: dict[str, tuple[str, ...]] | None = None
    read_only: bool = False
    strict: bool = False
    user: UserTrust = "trusted"
    workspace: str | None = None
    dialect: Literal["posix", "powershell", "cmd"] = "posix"
    trust: Trust = Trust()
    commands: Commands = Commands()
    rules: tuple[ConditionalRule, ...] = ()
    limits: tuple[Limit, ...] = ()
    budgets: Budgets = Budgets()
    snapshots: Snapshots = Snapshots()
    redact: bool = True
    tools: dict[str, ToolPolicy] = {}

    def __post_init__(self) -> None:
        if pattern := next((name for name in self.tools if "*" in name), None):
            raise ValueError(
                f"`tools` takes exact names, not {pattern!r}. Use `deny` or `allow` for a pattern"
            )

    def without_snapshots(self) -> "Policy":
        """For tools that may run on another machine. A copy of this disk would not bring their files back."""
        return replace(self, snapshots=replace(self.snapshots, enabled=False))

    def digest(self) -> str:
        """Covers the content, not the layout or comments of the file."""
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()
