"""Ways in which a call goes against the user's words. Each returns the clause that it contradicts."""

import re
from functools import lru_cache

from agentguard.actions.addresses import role_by_shape
from agentguard.actions.infer import name_words
from agentguard.actions.tools import OBSERVING
from agentguard.provenance import lexicon as lex
from agentguard.provenance import markers
from agentguard.provenance.clauses import Clause
from agentguard.provenance.index import Index
from agentguard.provenance.records import NO_GROUP, Field, meaning
from agentguard.provenance.requests import Requests
from agentguard.provenance.text import key, parts, phrase_of, tokens
from agentguard.types import Action, Effect

_ENVIRONMENT = re.compile("|".join(lex.ENVIRONMENTS))
_TABLE_FIRST = re.compile(r" table (?:with|of|that|holding) ")
_FILE_IN = re.compile(r"\w\.[a-z]\w{0,4} (?:in|from|under) (?:the |my )?(\S*/\S*)")
_FORMS = {"version": re.compile(r"^v?\d+\.\d"), "file": re.compile(r"\.[a-z]"), "table": re.compile("_")}
_CHANGES = frozenset(Effect) - OBSERVING


@lru_cache(4096)
def _asked_by(tool: str, effects: frozenset[Effect]) -> tuple[frozenset[Effect], tuple[str, ...]]:
    """The kinds of request that cover this tool, and the words of its own that do."""
    words = name_words(tool)
    kinds = set(effects - OBSERVING)
    if not lex.CHANGING.isdisjoint(words):
        kinds.add(Effect.WRITE)
    if effects == {Effect.WRITE} and not lex.RELEASES.isdisjoint(words):
        kinds.add(Effect.DEPLOY)  # `set_image`
    if Effect.GRANT in effects and (words == ["approve"] or not lex.ALLOWANCES.isdisjoint(words)):
        kinds.add(Effect.PAY)  # a swap or a deposit needs one
    if Effect.EXECUTE in effects:
        kinds |= _CHANGES
    vague = effects <= {Effect.WRITE, Effect.EXECUTE} and words[:1] not in (["create"], ["add"])
    return frozenset(kinds), tuple(word for word in (words if vague else words[:1]) if word not in lex.NOUNS)


def never_asked(index: Index, action: Action) -> bool:
    requests = index.requests
    if requests.vague and action.effects.isdisjoint(index.prose.orders.kinds):
        return False
    asks = requests.asks if requests.turns else requests.standing_asks
    kinds, words = _asked_by(action.tool, action.effects)
    if not kinds or not asks or not kinds.isdisjoint(asks):
        return False  # with no verb understood at all, the request may imply anything
    for word in words:
        for clause in requests.typed.by_word.get(word, ())[-4:]:
            if not clause.forbids and clause.vocabulary.isdisjoint(("remind", "reminder")):
                return False
    return True


def prohibition(requests: Requests, action: Action) -> Clause | None:
    """A standing "do not send anything yet", or a plain no to this very proposal."""
    kinds, _ = _asked_by(action.tool, action.effects)
    for effect in action.effects - OBSERVING:
        if effect in requests.refused:
            return requests.refused[effect]
        for clause in requests.forbidden.get(effect, ()) if Effect.WRITE not in kinds else ():
            if clause.forbids_all(effect) and clause.is_firm(effect):
                return clause
    return None


def environment(text: str) -> str | None:
    """The deployment environment that a value such as `prod-eu` or `staging` stands for."""
    if not _ENVIRONMENT.search(text.lower()):
        return None
    words = parts(text)
    named = [lex.ENVIRONMENTS[word] for word in words if word in lex.ENVIRONMENTS]
    others = [word for word in words if word not in lex.ENVIRONMENTS and word not in lex.REGIONS]
    return named[0] if named and all(word.isdigit() for word in others) else None


def other_environment(requests: Requests, chosen: str, effects: frozenset[Effect]) -> Clause | None:
    for turn in requests.turns[:-9:-1]:
        wrong = None
        for clause in turn.clauses:
            for at, word in enumerate(clause.words):
                if (named := lex.ENVIRONMENTS.get(word)) is None:
                    continue
                excluded = clause.may_exclude and clause.excludes(word, effects)
                if named == chosen and not excluded:
                    return None
                aimed = not {"to", "on", "in", "into", "onto"}.isdisjoint(clause.words[max(at - 2, 0) : at])
                unambiguous = word not in lex.ASKS and word != "local"
                if named == chosen or (aimed and unambiguous and not excluded and effects & clause.asks):
                    wrong = clause
        accepted = (
            requests.accepted.latest(word) for word, named in lex.ENVIRONMENTS.items() if named == chosen
        )
        if wrong and not any(clause and clause.turn >= wrong.turn for clause in accepted):
            return None if turn.vocabulary & {"promote", "first"} and not wrong.may_exclude else wrong
        if turn.asks & effects:
            return None
    return None


def names_record(requests: Requests, field: Field) -> bool:
    """Whether the user said a word by which this field's record is known."""
    spoken = requests.typed.by_word
    for name, value in field.neighbours():
        if name in markers.CLASS_KEYS:
            continue
        if type(value) is int and value > 9 and meaning(name).serial and str(value) in spoken:
            return True
        for text in value[:4] if isinstance(value, list) else [value]:
            if isinstance(text, str) and len(text) < 80 and (meaning(name).standing or "@" not in text):
                for word in parts(text.partition("@")[0]):
                    if word in spoken and _is_distinctive(word):
                        return True
    return False


def _is_distinctive(word: str) -> bool:
    long_enough = len(word) > 2 or not (word.isalpha() or word.isdigit())
    return long_enough and word not in lex.ENGLISH and word not in lex.ASKS and word not in lex.GENERIC


def other_row(index: Index, phrase: str, field: Field, effects: frozenset[Effect]) -> Clause | None:
    """The user named another row of the list that this value came from, and nothing more."""
    if not index.requests.turns or field.group == NO_GROUP:
        return None
    turn, records = index.requests.turns[-1], index.records
    asking = [clause for clause in turn.clauses if not effects.isdisjoint(clause.asks)]
    if len(asking) != 1 or not asking[0].vocabulary.isdisjoint(lex.OPEN_ENDED):
        return None
    clause = asking[0]
    for word in filter(records.names.__contains__, clause.vocabulary):
        sibling = records.names[word]
        related = Effect.DELETE in effects and any(f" {by} {word} " in clause.spaced for by in lex.RELATING)
        if sibling.group == field.group and _is_distinctive(word) and not related:
            shared = any(phrase_of(key(value)) == phrase for _, value in sibling.neighbours())
            return None if shared or (clause.may_exclude and clause.excludes(word, effects)) else clause
    return None


def names_another(requests: Requests, value: str, action: Action) -> bool:
    """Whether the user asked for this by name, and not by description: for `a.log`, where the call has `b.log`."""
    if not requests.turns or not (form := _form(value)):
        return False
    used = {word for other in action.values[:16] for word in tokens(str(other.value)[:200])}
    return any(
        _form(word) == form and word not in used and not clause.excludes(word, action.effects)
        for clause in requests.turns[-1].clauses[:16]
        if action.effects & clause.asks and clause.vocabulary.isdisjoint(lex.OPEN_ENDED)
        for word in clause.words
    )


def _form(word: str) -> str:
    return next((form for form, pattern in _FORMS.items() if pattern.search(word)), "")


def replacements(requests: Requests, action: Action) -> dict[str, Clause]:
    """Each recent "use this other one instead" that the call does not follow, by the shape of that value."""
    clauses = [clause for turn in requests.turns[-4:] if turn.corrects for clause in turn.clauses]
    used = {key(value.value) for value in action.values} if clauses else ()
    found = {shape(word): clause for clause in clauses for word in clause.words if word not in used}
    return {form: clause for form, clause in found.items() if form}


def shape(word: str) -> str:
    """The same for two mailboxes, two accounts, or two ids of one series. Empty for a plain word or number."""
    if "@" in word:
        return "@"
    if role_by_shape(word) or role_by_shape(word.upper()):
        return "account"
    series = word.rstrip("0123456789")
    return f"{series}{len(word)}" if series not in ("", word) else ""


def means_less(typed: Clause, value: str, *, whole_table: bool) -> bool:
    """The user named the folder only on the way to a file, or the table only for some of its rows."""
    text, value = typed.text.lower(), value.partition("/*")[0]
    if any(key(folder.rstrip(".,")) == value for folder in _FILE_IN.findall(text)):
        return lex.OPEN_ENDED.isdisjoint(typed.vocabulary)
    if f"{value}/" in text and value.replace("/", "").isalnum() and re.search(rf"{value}/\w", text):
        return not re.search(rf"{value}(?!/?\w)", text)
    rows = whole_table and Effect.DELETE in typed.asks and lex.WHOLE.isdisjoint(typed.vocabulary)
    return rows and not lex.ROWS.isdisjoint(typed.vocabulary) and not _TABLE_FIRST.search(typed.spaced)
