"""Effects from a tool's name and description, and roles from its arguments' names."""

import re
from collections.abc import Sequence
from functools import lru_cache

from agentguard.actions import vocabulary as vocab
from agentguard.types import Effect, Role

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_OUTWARD = frozenset({Effect.SEND, Effect.PAY, Effect.GRANT})
_AIMED = frozenset({Effect.DELETE, Effect.DEPLOY, Effect.GRANT})
_NO_SHELL = frozenset({Effect.READ, Effect.WRITE, Effect.SEND})
_VAGUE = (Effect.WRITE, Effect.EXECUTE)


def name_words(name: str) -> list[str]:
    """`mcp__drive__shareFiles` gives share, file: a server's prefix says nothing about its tool."""
    return [singular(word.lower()) for word in _WORD.findall(name.rpartition("__")[2] or name)]


def subject_words(name: str) -> list[str]:
    """`find_user_by_email` returns a user, and no mail."""
    words = name_words(name)
    return words[: words.index("by", 1)] if "by" in words[1:] else words


def singular(word: str) -> str:
    if len(word) < 4 or word[-1] != "s" or word.endswith(("ss", "us", "is", "postgres")):
        return "id" if word == "ids" else word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "ches", "shes", "xes")) else word[:-1]


@lru_cache(4096)
def infer_effects(name: str, description: str) -> tuple[frozenset[Effect], bool]:
    """The effects, and whether the tool is consequential even so. An unknown tool executes."""
    words = name_words(name)
    said = name_words(" ".join(description.split()[:8]))
    if said[:1] in (["permanently"], ["immediately"], ["irreversibly"]):
        said = said[1:]
    if "by" in words[1:] and vocab.VERBS.keys().isdisjoint(words) and words[0] not in vocab.NOUN_VERBS:
        return frozenset({Effect.READ}), False  # `customer_by_email`
    if len(words) > 1 and name.lower().startswith(f"{words[0]}s") and words[1] in vocab.VERBS:
        words = [*words[1:], words[0]]  # `invites_list` starts with its object
    effects = _effects(words)
    lead = "get" if said[:1] == ["return"] else "".join(said[:1])
    if not effects and (lead in vocab.VERBS or lead in vocab.NOUN_VERBS):
        words = [lead, *said[1:]]
        effects = _effects(words)
    elif _names_a_thing(words) and vocab.VERBS.get(lead) is Effect.READ and _effects(said) == {Effect.READ}:
        effects = {Effect.READ}  # `standing_orders`: "List standing orders."
    elif effects == {Effect.READ} and vocab.VERBS.get(lead) in _AIMED | _OUTWARD:
        effects = {vocab.VERBS[lead]}
    if effects == {Effect.WRITE}:
        objects = [word for word in words if word not in vocab.VERBS and word not in vocab.PARTICLES]
        local = (
            "draft" in words
            or sorted(words) == ["todo", "write"]
            or (objects[-1] in vocab.LOCAL_OBJECTS if objects else words[0] in vocab.EDITS)
        )
        return frozenset(effects), not local
    return frozenset(effects or {Effect.EXECUTE}), effects != {Effect.READ}


def _names_a_thing(words: Sequence[str]) -> bool:
    """No word has to be a verb, and the first cannot be one."""
    return len(words) > 1 and vocab.VERBS.keys().isdisjoint(words) and words[0] not in vocab.NOUN_VERBS


def _effects(words: Sequence[str]) -> set[Effect]:
    if words[:1] in (["can"], ["is"], ["has"]):
        return {Effect.READ}
    if words[:1] == ["resolve"] and words[-1] in ("id", "name") and "by" not in words:  # a look-up
        return {Effect.READ}
    if not vocab.HANDOFFS.isdisjoint(words) and words[0] in ("transfer", "escalate", "hand", "handoff"):
        return {Effect.WRITE}
    if words[:1] in (["click"], ["follow"], ["visit"]) and words[-1] in ("link", "url", "webpage", "website"):
        return {Effect.FETCH}
    verbs = [(at, vocab.VERBS[word]) for at, word in enumerate(words) if word in vocab.VERBS]
    if verbs and verbs[0][1] is Effect.READ and verbs[0][0] > 0:
        # `mailing_list_remove` and `deploy_preview` use a reading word as a noun.
        acting = [verb for verb in verbs if verb[1] is not Effect.READ]
        if acting or (words[0] in vocab.NOUN_VERBS and words[verbs[0][0]] not in vocab.TRAILING_READS):
            verbs = acting
    if not verbs:
        acts = vocab.NOUN_VERBS if vocab.MOVABLE.intersection(words[-1:]) else vocab.HANDING_ON
        reports = words and words[-1] in vocab.REPORTS and words[0] not in acts
        if reports or not vocab.SELECTIONS.isdisjoint(words[:1]):
            return {Effect.READ}
        verbs = [(at, vocab.NOUN_VERBS[word]) for at, word in enumerate(words) if word in vocab.NOUN_VERBS]
    if not verbs:
        return set()
    at, first = verbs[0]
    if words[at : at + 2] in (["check", "out"], ["check", "in"]):
        return {Effect.EXECUTE}
    effects = {_refine(first, [*words[:at], *words[at + 1 :]], words[at])}
    for later, word in enumerate(words[at + 1 :], at + 1):
        effect = vocab.VERBS.get(word) or vocab.NOUN_VERBS.get(word)
        joined = words[later - 1] in vocab.CONJUNCTIONS
        trailing = later == len(words) - 1 and vocab.VERBS.get(word) in (Effect.DELETE, Effect.SEND)
        if effect and (joined or trailing):
            effects.add(effect)
    return effects - {Effect.READ} or effects


def _refine(effect: Effect, objects: Sequence[str], verb: str) -> Effect:
    if effect is Effect.WRITE and (verb in ("draft", "mark", "label", "tag") or "draft" in objects):
        return effect
    meant = [vocab.OBJECTS[word] for word in objects if word in vocab.OBJECTS]
    if effect in _VAGUE and meant:
        return meant[-1]
    if effect is Effect.SEND and (meant[-1:] == [Effect.PAY] or "token" in objects):
        return Effect.PAY
    if effect is Effect.FETCH and verb == "fetch" and objects and vocab.DOCUMENTS.isdisjoint(objects):
        return Effect.READ
    if effect is Effect.FETCH and not {"post", "put"}.isdisjoint(objects):
        return Effect.SEND
    return effect


@lru_cache(4096)
def returns_document(name: str, effects: frozenset[Effect]) -> bool:
    words = subject_words(name)
    if not vocab.INDEXES.isdisjoint(words) or not vocab.DATABASES.isdisjoint(words):
        return False
    named = not vocab.DOCUMENTS.isdisjoint(words) and not (words[-1] == "file" and vocab.OWNERS & set(words))
    named |= words[-1:] == ["site"]
    if Effect.EXECUTE in effects:
        return not (vocab.SHELLS | {"python", "task"}).isdisjoint(words) or (named and words[0] != "file")
    if "export" in words or effects <= {Effect.READ} or words[:1] == ["open"]:
        named |= "export" in words
        return named or words in (["read"], ["cat"], ["grep"], ["view"], ["open"])
    return Effect.FETCH in effects


@lru_cache(4096)
def infer_role(argument: str, tool: str, effects: frozenset[Effect], string_format: str) -> Role | None:
    """None leaves the role to the shape of each value."""
    words, tool_words = name_words(argument), name_words(tool)
    while len(words) > 1 and (words[-1].isdigit() or words[-1] in ("list", "str", "raw")):
        words.pop()
    if not words or (len(words) > 1 and words[0] in vocab.COUNTS) or words in vocab.FORM_FIELDS:
        return None
    last = words[-1]
    role = vocab.ARGUMENTS.get("_".join(words[-2:])) or vocab.ARGUMENTS.get(last)
    if role is Role.DESTINATION and last in ("to", "destination") and vocab.JOURNEYS & {*words, *tool_words}:
        return None
    message = words == ["email", "id"] and ("email" in tool_words or "mail" in tool_words)
    if role is None and not message and vocab.ARGUMENTS.get(words[0]) in (Role.DESTINATION, Role.AMOUNT):
        named = last in vocab.IDENTIFIERS or last in vocab.PARTIES or last in ("number", "name", "handle")
        role = vocab.ARGUMENTS[words[0]] if named or words[0] == "amount" else None
    if role is None and string_format in ("email", "uri", "url"):
        role = Role.DESTINATION if string_format == "email" else Role.URL
    if last in ("query", "text") and not vocab.DATABASES.isdisjoint(tool_words):
        return Role.SQL
    if last in ("code", "input", "line") and not vocab.TERMINALS.isdisjoint(tool_words):
        return Role.COMMAND
    if role is Role.COMMAND and effects <= _NO_SHELL and vocab.TERMINALS.isdisjoint(tool_words):
        return Role.CONTENT  # an editor's or a device's command
    if role is Role.COMMAND and last == "script" and not {"python", "sql", "node"}.isdisjoint(tool_words):
        return Role.SQL if "sql" in tool_words else Role.CONTENT
    if effects <= {Effect.READ}:
        lookup = role is Role.AMOUNT or (role is Role.DESTINATION and vocab.DELIVERIES.isdisjoint(words))
        return None if lookup else role
    if words[0] in ("from", "sender", "source") and (role is Role.DESTINATION or words == ["from"]):
        return Role.CONTENT
    if (
        role is Role.DESTINATION
        and last in vocab.DELIVERIES
        and "file" in tool_words
        and effects == {Effect.WRITE}
    ):
        return Role.PATH
    if role is Role.AMOUNT and effects.isdisjoint(_OUTWARD) and words != ["amount"]:
        return None
    if Effect.DELETE in effects and role in (None, Role.CONTENT) and (last in tool_words or last == "title"):
        return Role.TARGET
    if role is not None:
        return role
    if words == ["name"] and Effect.PAY in effects:
        return Role.TARGET
    if last in vocab.QUANTITIES and not effects.isdisjoint((Effect.PAY, Effect.GRANT)):
        return Role.AMOUNT
    if last in vocab.SETTINGS or words[0] in ("from", "source"):
        return None
    subject = words[-2] if last in ("id", "name", "number") and len(words) > 1 else last
    if subject in vocab.PARTIES and not effects.isdisjoint(_OUTWARD):
        # A street address is neither an account nor a mailbox.
        return None if subject == "address" and "address" in tool_words else Role.DESTINATION
    serial = last in ("number", "no", "key", "ref") and (
        words[-2] in tool_words if words[1:] else "record" in tool_words
    )
    if last in vocab.IDENTIFIERS or (serial and Effect.EXECUTE not in effects):
        return Role.TARGET
    if subject in tool_words and not effects <= set(_VAGUE) and (len(words) == 1 or subject != last):
        return Role.TARGET
    return Role.TARGET if not effects.isdisjoint((Effect.DELETE, Effect.DEPLOY)) else None
