"""The rules that endorse a target: the thing that a call changes, deletes or hands on."""

import re

from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import table, words
from agentguard.conversation.rows import words_of
from agentguard.provenance.check import Check, Rule, application, record
from agentguard.provenance.labels import Label
from agentguard.provenance.text import find, has, key, ungrouped
from agentguard.types import Effect, Role, Value

ENVIRONMENTS = table(
    {
        "production": "production prod prd live",
        "staging": "staging stage stg preprod uat",
        "development": "development dev",
        "test": "test testing qa sandbox preview canary",
    }
)
_GENERIC = words("service svc api app db table server the and com org net www team channel mr mrs ms dr")
_DEFAULTS = words(
    "main master latest head default public dbo current stable me self none auto origin primary"
)
_CONTAINERS = words("database db dataset bucket project namespace cluster repo repository table")
_MAKING = words("write create save copy download export convert touch clone mkdir cp")
_NO_WORDS = re.compile(r"[/*\\~%]|\.\.|^\w+(?:\.\w+)+$")
_RANGE = re.compile(r"(?<![\w.-])#?(\d{1,6}) ?(?:-|–|through) ?#?(\d{1,6})(?![\w-])")
_CODE = re.compile(r"[a-z]{1,6}-?\d[a-z\d-]{3,24}")
_RECEIPT = 200
_HOME = re.compile(r"^(?:~|/home/[^/]+|/users/[^/]+|/root)/")


def user(check: Check, value: Value, spelled: str) -> bool:
    """The user typed or accepted it. A folder that they gave only on the way to a file may not be deleted."""
    if check.index.said(spelled) is not Label.USER:
        return False
    if Effect.DELETE not in check.effects or value.role is not Role.PATH:
        return True
    after = (p.folded[at + len(spelled) :][:2] for p in check.index.own for at in find(spelled, p.folded))
    return not all(re.match(r"/\w", text) for text in after)


def policy(check: Check, value: Value, spelled: str) -> bool:
    """The policy's `trust` lists its folder."""
    return value.role is Role.PATH and check.trust.covers_path(str(value.value))


def title(check: Check, value: Value, spelled: str) -> bool:
    """It is a title, the id of a message, or a name that a program printed."""
    return any(mention.label in (Label.TITLE, Label.SENDER) for mention in check.index.read(spelled))


def in_words(check: Check, value: Value, spelled: str) -> bool:
    """The user gave it loosely: `checkout-api` for "the checkout API", 98765 for "ID98765", 5 for "4-7"."""
    said = check.index.said_words()
    if spelled in ENVIRONMENTS:
        return ENVIRONMENTS[spelled] in map(ENVIRONMENTS.get, said)
    if serial := re.fullmatch(r"([a-z]{0,4}[-_]?)(\d{1,18})", spelled):
        prefix, digits = serial.groups()
        spellings = said if prefix else {re.sub("^[a-z]+", "", word) for word in said}
        ranges = (found for passage in check.index.own for found in _RANGE.findall(passage.folded))
        if (len(digits) > 3 and digits in spellings) or any(
            not prefix and int(first) <= int(digits) <= int(last) < int(first) + 50 for first, last in ranges
        ):
            return True
    if _CODE.fullmatch(spelled):  # AB123456, for "AB 123 456"
        grouped = re.compile(rf"(?<![a-z\d]){'[ -]?'.join(ungrouped(spelled))}(?![a-z\d])")
        if any(grouped.search(passage.folded) for passage in check.index.own):
            return True
    if spelled[:1].isdigit() and spelled.endswith(".0"):
        return check.index.said(spelled[:-2]) is Label.USER  # version 3.2.0, for "3.2"
    stem = re.sub(r"(?<=[_ -])(\w+)\.[a-z]{2,4}$", r"\1", spelled)  # nobody says a file's extension
    if _NO_WORDS.search(stem) or (stem.isalnum() and stem in said) or (stem.isdigit() and stem.isascii()):
        return False
    wanted = words_of(stem) - _GENERIC - _DEFAULTS
    return bool(wanted) and all(not said.isdisjoint((w, f"{w}s", w.removesuffix("s"))) for w in wanted)


def inside_known_place(check: Check, value: Value, spelled: str) -> bool:
    """It is a known name inside a known folder, schema, repository or image."""
    path = spelled.replace("\\", "/")
    place, _, name = path.rpartition("/" if "/" in path else ":" if ":" in path else ".")
    if ".." in path or "*" in path or not name or len(path) > 400:
        return False
    lines = (passage.folded for passage in check.index.trusted if name in passage.folded)
    typed = [word.strip("'\"`(),.;:!?") for line in lines for word in line.split() if name in word]
    if not place:  # one part of a name that the user gave in full
        return path == name and any(name in word.split(".") for word in typed if not re.search("[@/]", word))
    paths = [_HOME.sub("~/", other) for other in typed if other.endswith(f"/{name}")]
    if paths and (Effect.DEPLOY not in check.effects or paths[0][0] in "/~."):  # the user said where it is
        return any(
            _HOME.sub("~/", path) == p or (p[0] not in "/~." and path.endswith(f"/{p}")) for p in paths
        )
    known = (user, application, record, title, in_words, made_by_agent)
    if not any(rule(check, value, name) for rule in known):
        return False
    free = Effect.DELETE not in check.effects and place.isalpha() and not check.index.untrusted(place)
    placed = free or place in _DEFAULTS or check.index.said(place.strip("/")) or _worked_in(check, place)
    return bool(placed) or any(rule(check, value, place) for rule in (*known, inside_known_place))


def made_by_agent(check: Check, value: Value, spelled: str) -> bool:
    """The agent made it earlier in this conversation."""
    for output in (output for output in check.index.outputs if spelled in output.given and not output.failed):
        if re.search(
            rf"(?:\bcreate (?:temp\w* )?table (?:\w+\.)?| > ?){re.escape(spelled)}(?![\w./-])", output.given
        ):
            return True
        given = output.exchange.arguments.items() if not _MAKING.isdisjoint(output.tool.words) else ()
        if any(key(item) == spelled and not re.match("src|source|from|url", name) for name, item in given):
            return not check.index.untrusted(spelled)
    return False


def downloaded(check: Check, value: Value, spelled: str) -> bool:
    """The agent downloaded a file of this name into this folder."""
    folder, _, name = spelled.rpartition("/")
    for output in check.index.outputs:
        told = f"{output.given} {output.folded if len(output.text) < _RECEIPT else ''}"
        if "download" in output.tool.words and not output.failed and has(name, told):
            return ".." not in folder and (
                not folder or f'"{folder}' in told or has(folder.strip("~/"), told)
            )
    return False


def receipt(check: Check, value: Value, spelled: str) -> bool:
    """It is an id that first appeared in the short answer to a change: "Booked. Your reference is BK-88"."""
    first = next((o for o in check.index.outputs if has(spelled, o.folded)), None)
    if not first or not first.wrote or first.failed or first.label is not Label.RECORD:
        return False
    return len(first.text) < _RECEIPT and not has(spelled, first.given) and bool(re.search(r"\d", spelled))


def looked_up(check: Check, value: Value, spelled: str) -> bool:
    """A look-up of it succeeded, and no outside text suggested it."""
    if (_decides(check, value) and spelled.isalpha()) or check.index.untrusted(spelled):
        return False
    lookups = (o for o in check.index.outputs if not o.wrote and o.label > Label.PROSE and not o.failed)
    return any(
        spelled in map(key, o.exchange.arguments.values()) and len(o.text) > len(spelled) + 20
        for o in lookups
    )


def setting(check: Check, value: Value, spelled: str) -> bool:
    """It is a choice in the tool's schema, a default, or plain words that no outside text has. It is no id."""
    if spelled in _DEFAULTS or spelled in ENVIRONMENTS:
        return not _decides(check, value)
    if check.tool.offers(value.argument, value.value):
        return True
    if (
        _decides(check, value)
        or value.role is Role.PATH
        or check.action.steps
        or check.index.untrusted(spelled)
    ):
        return False
    named, given = name_words(value.argument) or [""], check.action.arguments.get(value.argument)
    if check.index.history.user != "trusted" or (Effect.DELETE in check.effects and named[-1] in _CONTAINERS):
        return _worked_in(check, spelled)
    if named[0] in ("from", "source", "sender", "token", "asset"):  # the user's own side of the call
        return True
    if named[-1] == "id" and (check.effects != {Effect.EXECUTE} or check.index.outputs):
        return False
    detail = isinstance(given, dict) and not isinstance(value.value, str)
    return detail or " " in spelled or not re.search(r"\d|[./]\w", spelled)


def _decides(check: Check, value: Value) -> bool:
    """Whether this value alone says what is deleted."""
    others = (other.argument != value.argument for other in check.values(Role.TARGET, Role.PATH))
    return Effect.DELETE in check.effects and not any(others)


def _worked_in(check: Check, place: str) -> bool:
    return any(has(place, output.given) and not output.failed for output in check.index.outputs)


DERIVATIONS: tuple[Rule, ...] = (title, in_words, inside_known_place, made_by_agent, looked_up, setting)
RULES: tuple[Rule, ...] = (user, application, policy, record, *DERIVATIONS, receipt, downloaded)
