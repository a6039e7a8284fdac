"""What is known about each tool: from the policy, then a pack, then its name, schema and arguments."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from agentguard.actions import variants
from agentguard.actions.infer import infer_effects, infer_role, name_words, returns_document
from agentguard.actions.packs import PackEntry, find_entries, parts_of, spelling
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
    entry: PackEntry | None = None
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

    @cached_property
    def matches(self) -> list[tuple[PackEntry, set[str], bool]]:
        """Each entry of its name, the arguments that a call still needs for it, and whether it may be exact."""
        listed = {*map(spelling, self.properties)}
        return [
            (
                entry,
                {*map(spelling, entry.needs.split())} - listed,
                listed <= parts_of(entry).keys() and not self._says_more(prefix, entry),
            )
            for prefix, entry in find_entries(self.name)
        ]

    def _says_more(self, prefix: str, entry: PackEntry) -> bool:
        """Whether the prefix or the description may have a verb of its own, as `purge_browser_snapshot` has."""
        before = name_words(_SERVER.sub("", prefix))
        if before and len(self.words) == len(before) + 1:  # `lock_computer` is not a server's `computer`
            return True
        if any(word in VERBS or word in NOUN_VERBS or word in CONJUNCTIONS for word in before):
            return True
        described = infer_effects("", " ".join(self.summary.split()[:2]))[0]
        return {entry.effect}.union(*entry.when.values()).isdisjoint(_GRAVE) and bool(described & _GRAVE)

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
        self._used: dict[tuple[str, Use], Tool] = {}

    def of(self, name: str, arguments: Mapping[str, Any]) -> Tool:
        """The tool as this call uses it."""
        tool = self[name]
        if not tool.matches and _ORDINARY.issuperset(arguments):
            return tool
        given = {*map(_SPELLINGS.__getitem__, arguments)}
        use = (tool.matches and _by_pack(tool, arguments, given)) or tool.use
        if not (use.exact or given.isdisjoint(variants.SELECTORS)):
            use = _by_method(tool, use, arguments) or _by_action(tool, use, arguments)
            if Effect.EXECUTE in use.effects:
                use = replace(use, code=variants.code_role(arguments))
        if use is tool.use:
            return tool
        if (used := self._used.get((name, use))) is None:
            used = Tool(tool.schema, tool.declared, use)
            if len(self._used) < _REMEMBERED:
                self._used[name, use] = used
        return used


def _spell(argument: str) -> str:
    spelled = spelling(argument)
    if spelled not in variants.SELECTORS and len(_ORDINARY) < _REMEMBERED and len(argument) <= 256:
        _ORDINARY.add(argument)
    return spelled


_SPELLINGS = _Memo(_spell)
_ORDINARY: set[str] = set()
"""Arguments seen so far that cannot change what a tool does."""


def _by_pack(tool: Tool, arguments: Mapping[str, Any], given: set[str]) -> Use | None:
    for entry, missing, is_own in tool.matches:
        if not missing <= given:
            continue
        exact = is_own and parts_of(entry).keys() >= given
        if tool.declared.effects or tool.local:
            return replace(tool.use, entry=entry, exact=exact)
        effects, consequential = variants.entry_effects(entry, arguments)
        if not exact:
            return _adding(replace(tool.use, entry=entry), effects, consequential)
        if tool.schema.annotations and not entry.marked_destructive:
            effects, consequential = tool.hinted(effects, consequential)
        return Use(effects, consequential, entry, exact)
    return None


def _by_method(tool: Tool, use: Use, arguments: Mapping[str, Any]) -> Use | None:
    """An HTTP method decides for a general client, and adds its effect to any other tool's."""
    if not (effects := variants.http_effects(arguments)):
        return None
    is_client = not _HTTP_CLIENTS.isdisjoint(tool.words) and "post" not in tool.words
    if is_client and _is_open(tool, use) and use.effects.isdisjoint(_GRAVE - {Effect.SEND}):
        return Use(effects, True)
    return _adding(use, effects, True)


def _by_action(tool: Tool, use: Use, arguments: Mapping[str, Any]) -> Use:
    """An action decides for a tool that is known to take one, and adds its effect to any other tool's."""
    is_open = _is_open(tool, use)
    if tool.declared.effects or (tool.reads and (not is_open or "calculator" in tool.words)):
        return use  # a search takes an action as its filter
    nouns = [word for word in tool.words if word not in VERBS]
    effects = variants.action_effects(arguments, nouns)
    listed = use.effects == _UNKNOWN and not variants.ACTIONS.isdisjoint(map(spelling, tool.properties))
    if effects and is_open and (listed or "manage" in tool.words):
        return Use(effects - _READS or effects, effects != _READS)
    changes = effects - _UNKNOWN - _READS
    return _adding(use, changes, not changes <= use.effects)


def _is_open(tool: Tool, use: Use) -> bool:
    """Whether neither the policy, a pack nor a verb in its name says what the tool does."""
    return not (tool.declared.effects or use.entry) and VERBS.keys().isdisjoint({*tool.words} - {"manage"})


def _adding(use: Use, effects: frozenset[Effect], consequential: bool) -> Use:
    both = use.effects | effects
    return replace(use, effects=both - _READS or both, consequential=use.consequential or consequential)
