"""What a call's own arguments say that its tool will do this time."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentguard.actions.infer import infer_effects, name_words
from agentguard.actions.packs import PackEntry, spelling
from agentguard.actions.vocabulary import VERBS, table, words
from agentguard.types import Effect, Role

Arguments = Mapping[str, Any]

_HTTP = table(
    {Effect.FETCH: "get head options", Effect.SEND: "post put patch", Effect.DELETE: "delete purge"}
)
_METHODS = words("method httpmethod requestmethod verb httpverb requesttype xhttpmethodoverride xhttpmethod")
_ADDRESSES = words("url uri endpoint path route resource")
ACTIONS = words("action operation op method subcommand actiontype operationtype")
_LANGUAGES = words("language lang runtime interpreter")
_GROUPS = words("options init config params request requests headers actions operations ops steps")
CHOICES = _METHODS | ACTIONS | _LANGUAGES
"""Arguments that say what to do, and not what to do it to."""
SELECTORS = CHOICES | _GROUPS
"""A call with none of these arguments does what its tool always does."""

CODE = words("code script source")
DIALECTS = table(
    {
        "posix": "shell sh bash zsh shellscript console",
        "powershell": "powershell pwsh ps1",
        "cmd": "cmd bat batch",
    }
)
INTERPRETERS = table(
    {
        "python3 -c": "python python3 py",
        "node -e": "javascript js node nodejs",
        "ruby -e": "ruby",
        "perl -e": "perl",
    }
)
_SQL = words("sql postgres postgresql psql mysql sqlite tsql")
_ROUTINE = words("cancel clear empty discard forward")
"""On a page's button, these close a dialog, reset a form or turn the page."""
_MAX_WORD = 64


def http_effects(arguments: Arguments) -> frozenset[Effect]:
    """By the HTTP methods in a call that also says where the request goes."""
    found = list(_scalars(arguments, _GROUPS))
    if not any(key in _ADDRESSES or key.endswith("url") for key, _, _ in found):
        return frozenset()
    return frozenset(
        _HTTP[text.lower()] for key, text, _ in found if key in _METHODS and text.lower() in _HTTP
    )


def action_effects(arguments: Arguments, nouns: list[str]) -> frozenset[Effect]:
    """As if the tool were named for each action: `manage_user` with `delete` is `delete_user`."""
    effects: set[Effect] = set()
    for action in {text for key, text, _ in _scalars(arguments, _GROUPS) if key in ACTIONS and text}:
        known = infer_effects(action, "")[0] != {Effect.EXECUTE}
        effects |= infer_effects("_".join([action, *nouns]), "")[0] if known else {Effect.EXECUTE}
    return frozenset(effects)


def language_of(arguments: Arguments) -> str | None:
    for name, item in arguments.items():
        if spelling(name) in _LANGUAGES and (found := next(_scalars(item, frozenset(), depth=1), None)):
            return found[1].lower()
    return None


def code_role(arguments: Arguments) -> Role | None:
    """The role that a `language` gives to the `code` beside it."""
    language = language_of(arguments)
    return (
        Role.SQL
        if language in _SQL
        else Role.COMMAND
        if language in DIALECTS or language in INTERPRETERS
        else None
    )


def entry_effects(entry: PackEntry, arguments: Arguments) -> tuple[frozenset[Effect], bool]:
    """The effects that a pack's entry gives this call, and whether it is consequential."""
    if not (entry.when or entry.label):
        return frozenset({entry.effect}), not entry.harmless and entry.effect is not Effect.READ
    effects: set[Effect] = set()
    for argument, cases in entry.when.items():
        chosen = table(cases)
        for key, text, nested in _scalars(arguments, None):
            if key == spelling(argument):
                effects.add(chosen.get(text.lower()) or chosen.get("*") or entry.effect)
                if nested and effects <= {Effect.READ}:  # the server may not look there
                    effects.add(entry.effect)
    effects = effects - {Effect.READ} or effects or {entry.effect}
    harmless = entry.harmless and effects <= {Effect.READ, Effect.WRITE}
    if entry.label:
        label = name_words(str(arguments.get(entry.label) or "")[:256])
        verbs = [word for word in label if VERBS.get(word, Effect.READ) is not Effect.READ]
        harmless = bool(label) and not verbs
        effects |= {VERBS[word] for word in verbs[:1] if word not in _ROUTINE} - {
            Effect.FETCH,
            Effect.EXECUTE,
        }
    return frozenset(effects), not harmless and effects != {Effect.READ}


def _scalars(
    value: Any, groups: frozenset[str] | None, key: str = "", depth: int = 0
) -> Iterator[tuple[str, str, bool]]:
    """Each scalar as text, with its key and whether it is nested. Only `groups` are entered, if given."""
    if isinstance(value, Mapping):
        if not depth or groups is None or key in groups:
            for inner, item in value.items():
                yield from _scalars(item, groups, spelling(inner), depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _scalars(item, groups, key, depth)
    elif value is not None:
        yield key, str(value).strip()[:_MAX_WORD], depth > 1
