"""What is known about each tool, from the policy, its schema and its name."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from agentguard.actions.infer import infer_effects, infer_role, name_words, returns_document
from agentguard.actions.schemas import Schema
from agentguard.actions.vocabulary import HOST_FILE_TOOLS
from agentguard.types import Effect, Role

HARMLESS = frozenset({Effect.READ, Effect.WRITE})
_REMEMBERED = 4096  # a model can invent names without end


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
        self.returns_document = returns_document(self.name, self.effects)
        properties = (schema.parameters or {}).get("properties")
        self._properties: Mapping[str, Any] = properties if isinstance(properties, Mapping) else {}
        self._roles: dict[str, Role | None] = dict(declared.roles)

    def _effects(self) -> tuple[frozenset[Effect], bool]:
        if stated := self.declared.effects:
            return stated, not stated <= HARMLESS
        if self.name in HOST_FILE_TOOLS:
            return frozenset({HOST_FILE_TOOLS[self.name]}), False
        effects, consequential = infer_effects(self.name, self.schema.description)
        hints = self.schema.annotations  # a third party's, so they only tighten
        if hints.get("destructiveHint") is True and effects <= HARMLESS and not self.local:
            return effects - {Effect.READ} | {Effect.DELETE}, True
        if hints.get("readOnlyHint") is False and effects == {Effect.READ}:
            return frozenset({Effect.EXECUTE}), True
        return effects, consequential and not (self.local and effects <= HARMLESS)

    def role(self, argument: str) -> Role | None:
        try:
            return self._roles[argument]
        except KeyError:
            role = infer_role(argument, self.name, self.effects, self._property(argument).get("format"))
            if len(self._roles) < _REMEMBERED:
                self._roles[argument] = role
            return role

    def describe(self, argument: str) -> str:
        return f"{self.summary} {self._property(argument).get('description', '')}"

    def _property(self, argument: str) -> Mapping[str, Any]:
        found = self._properties.get(argument)
        return found if isinstance(found, Mapping) else {}


class Toolbox(dict[str, Tool]):
    """Tools by name. A name with no schema gets a tool inferred from the name alone."""

    def __init__(self, schemas: Mapping[str, Schema], declared: Mapping[str, Declared]) -> None:
        self.schemas = schemas
        self._declared = declared

    def __missing__(self, name: str) -> Tool:
        tool = Tool(self.schemas.get(name) or Schema(name), self._declared.get(name) or Declared())
        if len(self) < _REMEMBERED:
            self[name] = tool
        return tool
