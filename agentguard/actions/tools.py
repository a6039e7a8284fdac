"""What is known about each tool: from the policy, then a pack, then its name, schema and arguments."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actions import variants
from agentguard.actions.infer import infer_effects, infer_role, name_words, returns_document
from agentguard.actions.packs import Entry, find_entries, parts_of, spelling
from agentguard.actions.schemas import Schema
from agentguard.actions.vocabulary import CONJUNCTIONS, HOST_FILE_TOOLS, NOUN_VERBS, TERMINALS, VERBS, words
from agentguard.types import Effect, Role

HARMLESS = frozenset({Effect.READ, Effect.WRITE})
OBSERVING = frozenset({Effect.READ, Effect.FETCH})
OUTWARD_ROLES = frozenset({Role.DESTINATION, Role.URL, Role.CREDENTIAL})
"""Each rules out the fast path, whatever the tool calls itself."""
_REMEMBERED = 4096  # a model can invent names without end
_READS, _UNKNOWN = frozenset({Effect.READ}), frozenset({Effect.EXECUTE})
_GRAVE = frozenset({Effect.SEND, Effect.PAY, Effect.GRANT, Effect.DELETE, Effect.DEPLOY})
_HTTP_CLIENTS = words("http api request rest")
_SERVER = re.compile(r".*(?:__|[./:])")
_TYPING = words("type fill input keyboard")
_TYPED = words("text value input key keys")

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


class Use(Struct, frozen=True):
    """What a pack or a call's arguments make of a tool."""

    effects: frozenset[Effect]
    consequential: bool
    entry: Entry | None = None
    exact: bool = False
    """The tool is the entry's own. One that only resembles it is made no looser."""
    code: Role | None = None


class Tool:
    """A tool as its name and schema describe it or, given a `use`, as one call uses it."""

    def __init__(self, schema: Schema, declared: Declared, use: Use | None = None) -> None:
        self.name = schema.name
        self.words = name_words(schema.name) or [""]
        self.schema = schema
        self.declared = declared
        self.local = declared.local or self.name in HOST_FILE_TOOLS
        self.summary = schema.description.strip().partition("\n")[0][:200]
        properties = (schema.parameters or {}).get("properties")
        self.properties: Mapping[str, Any] = properties if isinstance(properties, Mapping) else {}
        self.use = use = use or Use(*self._inferred())
        self.effects, self.consequential = use.effects, use.consequential
        self.reads = self.effects == _READS
        entry = use.entry
        self._parts = parts_of(entry) if entry else {}
        self.returns_document = returns_document(self.name, self.effects) or bool(entry and entry.prose)
        self.roles = _Memo(self._role)
        self.types = "typed" in self._parts.values() or (
            not (use.exact or self.effects <= OBSERVING) and not _TYPING.isdisjoint(self.words)
        )
        """It enters text into a page."""
        self.minor_units = words(entry.minor_units if entry and use.exact else "")
        """Amounts that are in the currency's smallest unit."""
        self.all_if_absent = words(entry.all_if_absent if entry else "")
        """Amounts whose absence means all that there is."""
        self.public = {argument: words(values) for argument, values in entry.public.items()} if entry else {}
        """For an argument, the values that open something to everyone, in lower case."""

    def is_typed(self, argument: str) -> bool:
        part = self._parts.get(spelling(argument))
        return part == "typed" or (part is None and argument in _TYPED)

    def offers(self, argument: str, value: object) -> bool:
        """Whether the schema lists this value as a choice."""
        choices = self._property(argument).get("enum")
        return isinstance(choices, list) and value in choices

    def describe(self, argument: str) -> str:
        return f"{self.summary} {self._property(argument).get('description', '')}"

    def hinted(self, effects: frozenset[Effect], consequential: bool) -> tuple[frozenset[Effect], bool]:
        """The schema's annotations are a third party's, so they only tighten."""
        hints = self.schema.annotations
        if hints.get("destructiveHint") is True and effects <= HARMLESS and not self.local:
            return effects - _READS | {Effect.DELETE}, True
        if hints.get("readOnlyHint") is False and effects == _READS:
            return _UNKNOWN, True
        return effects, consequential and not (self.local and effects <= HARMLESS)

    def _inferred(self) -> tuple[frozenset[Effect], bool]:
        if stated := self.declared.effects:
            return stated, not stated <= HARMLESS
        if self.name in HOST_FILE_TOOLS:
            return frozenset({HOST_FILE_TOOLS[self.name]}), False
        return self.hinted(*infer_effects(self.name, self.summary))

    def _role(self, argument: str) -> Role | None:
        if stated := self.declared.roles.get(argument):
            return stated
        if self.use.code and argument in variants.CODE:
            return self.use.code
        part = self._parts.get(spelling(argument))
        role = None if part is None else Role.CONTENT if part in ("typed", "setting") else Role(part)
        if self.use.exact:
            return role
        inferred = self._inferred_role(argument)
        return inferred if inferred in OUTWARD_ROLES or role in (None, Role.CONTENT, Role.PATH) else role

    def _inferred_role(self, argument: str) -> Role | None:
        if spelling(argument) in variants.CHOICES:
            return None
        role = infer_role(argument, self.name, self.effects, str(self._property(argument).get("format")))
        terminal = Effect.EXECUTE in self.effects and not TERMINALS.isdisjoint(self.words)
        only = self.properties.keys() == {argument} and "id" not in name_words(argument)
        return role or (Role.COMMAND if terminal and only else None)

    def _property(self, argument: str) -> Mapping[str, Any]:
        found = self.properties.get(argument)
        return found if isinstance(found, Mapping) else {}


class Toolbox(_Memo[Tool]):
    """Tools by name. A name with no schema gets a tool inferred from the name alone."""

    def __init__(self, schemas: Mapping[str, Schema], declared: Mapping[str, Declared]) -> None:
        super().__init__(
            lambda name: Tool(schemas.get(name) or Schema(name), declared.get(name) or Declared())
        )
        self.schemas = schemas
        self._entries = _Memo(lambda name: [*find_entries(name)])
        self._selects = _Memo(lambda argument: spelling(argument) in variants.SELECTORS)
        self._used = lru_cache(_REMEMBERED)(lambda tool, use: Tool(tool.schema, tool.declared, use))

    def of(self, name: str, arguments: Mapping[str, Any]) -> Tool:
        """The tool as this call uses it."""
        tool, entries = self[name], self._entries[name]
        if not entries and not any(map(self._selects.__getitem__, arguments)):
            return tool
        use = _by_pack(tool, entries, arguments) or tool.use
        if not use.exact:
            use = _by_arguments(tool, use, arguments)
        return tool if use == tool.use else self._used(tool, use)


def _by_pack(tool: Tool, entries: list[tuple[str, Entry]], arguments: Mapping[str, Any]) -> Use | None:
    given = {*map(spelling, arguments), *map(spelling, tool.properties)}
    for prefix, entry in entries:
        if not given.issuperset(map(spelling, entry.needs.split())):
            continue
        effects, consequential = variants.entry_effects(entry, arguments)
        exact = given <= parts_of(entry).keys() and not _claims_more(tool, prefix, entry)
        if tool.declared.effects or tool.local:
            return replace(tool.use, entry=entry, exact=exact)
        if not exact:
            both = effects | tool.effects
            return Use(both - _READS or both, consequential or tool.consequential, entry)
        if not entry.marked_destructive:
            effects, consequential = tool.hinted(effects, consequential)
        return Use(effects, consequential, entry, exact)
    return None


def _claims_more(tool: Tool, prefix: str, entry: Entry) -> bool:
    """Whether the prefix or the description has a verb of its own, as `purge_browser_snapshot` does."""
    own = {entry.effect, Effect.READ, *(effect for cases in entry.when.values() for effect in cases)}
    in_name = name_words(_SERVER.sub("", prefix))
    if any(word in VERBS or word in NOUN_VERBS or word in CONJUNCTIONS for word in in_name):
        return True
    described = infer_effects("", tool.summary)[0] - own
    return bool(described & _GRAVE) and own <= HARMLESS | OBSERVING


def _by_arguments(tool: Tool, use: Use, arguments: Mapping[str, Any]) -> Use:
    """An argument adds an effect. It replaces one only where the name left the effect open."""
    chosen = variants.http_effects(arguments)
    open_ended = (
        not tool.declared.effects and not use.entry and VERBS.keys().isdisjoint({*tool.words} - {"manage"})
    )
    if chosen:
        replaces = open_ended and use.effects.isdisjoint(_GRAVE - {Effect.SEND})
        replaces = replaces and not _HTTP_CLIENTS.isdisjoint(tool.words) and "post" not in tool.words
    elif tool.declared.effects or (tool.reads and not open_ended):
        return use  # a search takes an action as its filter
    else:
        nouns = [word for word in tool.words if word not in VERBS]
        for action in variants.chosen_actions(arguments):
            chosen |= variants.action_effects(action, nouns)
        if tool.reads and (chosen == _UNKNOWN or "calculator" in tool.words):
            return use
        expected = "manage" in tool.words or variants.chosen_actions(dict.fromkeys(tool.properties, "any"))
        replaces = (
            open_ended and (use.effects == _UNKNOWN or "manage" in tool.words) and bool(chosen and expected)
        )
        chosen -= set() if replaces else _UNKNOWN
    effects = frozenset(chosen if replaces else chosen | use.effects)
    effects = effects - _READS or effects
    consequential = (use.consequential and effects != _READS) or not effects <= use.effects | _READS
    code = variants.code_role(arguments) if Effect.EXECUTE in effects else None
    return Use(effects, consequential, use.entry, code=code)
