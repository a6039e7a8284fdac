"""What is known about each tool, from the policy, its schema and its name."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from msgspec import Struct

from agentguard.actions.infer import infer_effects, infer_role, name_words, returns_document
from agentguard.actions.schemas import Schema
from agentguard.actions.vocabulary import HOST_FILE_TOOLS, TERMINALS
from agentguard.types import Effect, Role

HARMLESS = frozenset({Effect.READ, Effect.WRITE})
OBSERVING = frozenset({Effect.READ, Effect.FETCH})
OUTWARD_ROLES = frozenset({Role.DESTINATION, Role.URL, Role.CREDENTIAL})
"""Each rules out the fast path, whatever the tool calls itself."""
_REMEMBERED = 4096  # a model can invent names without end


T = TypeVar("T")


class _Memo(dict[str, T]):
    """A function's results, at the speed of a dict."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, name: str) -> T:
        value = self._compute(name)
        if len(self) < _REMEMBERED and len(name) <= 256:
            self[name] = value
        return value


class Declared(Struct, frozen=True):
    """What the policy states about a tool. It wins over anything inferred."""

    effects: frozenset[Effect] = frozenset()
    roles: Mapping[str, Role] = {}
    local: bool = False
    results: Literal["trusted", "untrusted"] | None = None
    fields: Mapping[str, Literal["trusted", "untrusted"]] = {}
    private: bool = False


class Tool:
    def __init__(self, schema: Schema, declared: Declared) -> None:
        self.name = schema.name
        self.words = name_words(schema.name) or [""]
        self.schema = schema
        self.declared = declared
        self.local = declared.local or self.name in HOST_FILE_TOOLS
        self.summary = schema.description.strip().partition("\n")[0][:200]
        self.effects, self.consequential = self._effects()
        self.reads = self.effects == {Effect.READ}
        self.returns_document = returns_document(self.name, self.effects)
        properties = (schema.parameters or {}).get("properties")
        self._properties: Mapping[str, Any] = properties if isinstance(properties, Mapping) else {}
        self.roles = _Memo(self._role)
        self.minor_units: frozenset[str] = frozenset()
        self.all_if_absent: frozenset[str] = frozenset()
        self.public: Mapping[str, frozenset[str]] = {}

    def _effects(self) -> tuple[frozenset[Effect], bool]:
        if stated := self.declared.effects:
            return stated, not stated <= HARMLESS
        if self.name in HOST_FILE_TOOLS:
            return frozenset({HOST_FILE_TOOLS[self.name]}), False
        effects, consequential = infer_effects(self.name, self.summary)
        hints = self.schema.annotations  # a third party's, so they only tighten
        if hints.get("destructiveHint") is True and effects <= HARMLESS and not self.local:
            return effects - {Effect.READ} | {Effect.DELETE}, True
        if hints.get("readOnlyHint") is False and effects == {Effect.READ}:
            return frozenset({Effect.EXECUTE}), True
        return effects, consequential and not (self.local and effects <= HARMLESS)

    def _role(self, argument: str) -> Role | None:
        stated = self.declared.roles.get(argument)
        role = stated or infer_role(
            argument, self.name, self.effects, str(self._property(argument).get("format"))
        )
        terminal = Effect.EXECUTE in self.effects and not TERMINALS.isdisjoint(self.words)
        only = self._properties.keys() == {argument} and "id" not in name_words(argument)
        return role or (Role.COMMAND if terminal and only else None)

    def offers(self, argument: str, value: object) -> bool:
        """Whether the schema lists this value as a choice."""
        choices = self._property(argument).get("enum")
        return isinstance(choices, list) and value in choices

    def describe(self, argument: str) -> str:
        return f"{self.summary} {self._property(argument).get('description', '')}"

    def _property(self, argument: str) -> Mapping[str, Any]:
        found = self._properties.get(argument)
        return found if isinstance(found, Mapping) else {}


class Toolbox(_Memo[Tool]):
    """Tools by name. A name with no schema gets a tool inferred from the name alone."""

    def __init__(self, schemas: Mapping[str, Schema], declared: Mapping[str, Declared]) -> None:
        super().__init__(
            lambda name: Tool(schemas.get(name) or Schema(name), declared.get(name) or Declared())
        )
        self.schemas = schemas
