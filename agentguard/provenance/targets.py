"""The rules that endorse a target: the thing that a call changes, deletes or hands on."""

import posixpath
import re

from agentguard.actions.infer import name_words
from agentguard.actions.vocabulary import table, words
from agentguard.conversation.rows import words_of
from agentguard.provenance.check import Check, Rule, application, record, user
from agentguard.provenance.labels import Label
from agentguard.provenance.text import has, key, parts
from agentguard.types import Effect, Role, Value

_GENERIC = words("service svc api app db table server the and com org net www team channel mr mrs ms dr")
_DEFAULTS = words(
    "main master latest head default public dbo current stable me self none auto origin primary"
)
ENVIRONMENTS = table(
    {
        "production": "production prod prd live",
        "staging": "staging stage stg preprod uat",
        "development": "development dev",
        "test": "test testing qa sandbox preview canary",
    }
)
_CONTAINERS = words("database db dataset bucket project namespace cluster repo repository table")
_MAKING = words("write create save copy download export convert touch clone mkdir cp")
_PATTERN = re.compile(r"[/*\\~%]|\.\.")
_SERIAL = re.compile(r"[a-z]{0,4}[-_]?(\d{4,})")
_RANGE = re.compile(r"(?<![\w.-])#?(\d{1,6}) ?(?:-|–|through) ?#?(\d{1,6})(?![\w-])")
_HOME = re.compile(r"^(?:~|/home/[^/]+|/users/[^/]+|/root)/")


def policy(check: Check, value: Value, spelled: str) -> bool:
    """The policy's `trust` lists its folder."""
    return value.role is Role.PATH and check.trust.covers_path(str(value.value))


def title(check: Check, value: Value, spelled: str) -> bool:
    """It is a title, the id of a message, or a name that a program printed."""
    return any(mention.label in (Label.TITLE, Label.SENDER) for mention in check.index.read(spelled))


def in_words(check: Check, value: Value, spelled: str) -> bool:
    """The user gave it loosely: `checkout-api` for "the checkout API", or 98765 for "ID98765"."""
    said = check.index.said_words()
    if spelled in ENVIRONMENTS:
        return any(ENVIRONMENTS.get(word) == ENVIRONMENTS[spelled] for word in said)
    if spelled.isdecimal() and len(spelled) < 7:
        ranges = (found for passage in check.index.trusted for found in _RANGE.findall(passage.folded))
        if any(int(first) <= int(spelled) <= int(last) < int(first) + 50 for first, last in ranges):
            return True
    if serial := _SERIAL.fullmatch(spelled):
        return serial[1] in said or (
            spelled.isdigit() and any(w.lstrip("abcdefghijklmnopqrstuvwxyz") == spelled for w in said)
        )
    if spelled[:1].isdigit() and "." in spelled:
        return user(check, value, spelled.removesuffix(".0"))  # version 3.2.0, for "3.2"
    wanted = words_of(re.sub(r"(?<=[_ -])(\w+)\.[a-z]{2,4}$", r"\1", spelled)) - _GENERIC - _DEFAULTS
    if (
        not wanted
        or _PATTERN.search(spelled)
        or ("." in spelled.replace(". ", "") and spelled.count(".") + 1 == len(parts(spelled)))
    ):
        return False
    return all(word in said or f"{word}s" in said or word.removesuffix("s") in said for word in wanted)


def inside_known_place(check: Check, value: Value, spelled: str) -> bool:
    """It is a known name inside a known folder, schema, repository or image, or a known path from home."""
    path = spelled.replace("\\", "/")
    place, _, name = path.rpartition("/" if "/" in path else ":" if ":" in path else ".")
    if ".." in path or "*" in path or not name:
        return False
    turns = [passage.folded for passage in check.index.trusted if name in passage.folded]
    typed = [word.strip("'\"`(),.;:!?") for text in turns for word in text.split() if name in word]
    if not place:  # one part of a name that the user gave in full
        return "/" not in path and any(
            name in word.split(".") for word in typed if "@" not in word and "/" not in word
        )
    paths = [other for other in typed if other.endswith(f"/{name}")]
    if paths and (Effect.DEPLOY not in check.effects or paths[0][0] in "/~."):  # the user said where it is
        return any(
            _HOME.sub("~/", path) == _HOME.sub("~/", other)
            or (other[0] not in "/~." and path.endswith(f"/{other}"))
            for other in paths
        )
    known = (user, application, record, title, made_by_agent)
    return any(rule(check, value, name) for rule in (*known, in_words)) and (
        place in _DEFAULTS
        or any(rule(check, value, place) for rule in (*known, in_words, looked_up, inside_known_place))
        or _worked_in(check, place)
    )


def made_by_agent(check: Check, value: Value, spelled: str) -> bool:
    """The agent made it earlier in this conversation."""
    for output in check.index.outputs:
        if spelled in output.given and not output.failed:
            if re.search(rf"\bcreate (?:temp\w* )?table (?:\w+\.)?{re.escape(spelled)}\b", output.given):
                return True
            given = [
                (name, key(item)) for name, item in output.exchange.arguments.items() if isinstance(item, str)
            ]
            made = (
                item for name, item in given if not name.lower().startswith(("src", "source", "from", "url"))
            )
            if (
                not _MAKING.isdisjoint(output.tool.words)
                and spelled in made
                and not check.index.untrusted(spelled)
            ):
                return True
    return False


def looked_up(check: Check, value: Value, spelled: str) -> bool:
    """A look-up of it succeeded, and no outside text suggested it."""
    found = (
        o for o in check.index.outputs if not o.wrote and o.label > Label.PROSE and f'"{spelled}"' in o.given
    )
    worked = any(not output.failed and len(output.text) > len(spelled) + 20 for output in found)
    return (
        worked
        and (Effect.DELETE not in check.effects or has_other_aim(check, value) or not spelled.isalpha())
        and not check.index.untrusted(spelled)
    )


def setting(check: Check, value: Value, spelled: str) -> bool:
    """It is a choice in the tool's schema, a default or a plain word, which is no id and which no outside text has."""
    decides = Effect.DELETE in check.effects and not has_other_aim(check, value)
    if spelled in _DEFAULTS or spelled in ENVIRONMENTS:
        return not decides
    if check.tool.offers(value.argument, value.value):
        return True
    if decides or value.role is Role.PATH or check.action.steps or check.index.history.user != "trusted":
        return False
    argument = name_words(value.argument) or [""]
    if Effect.DELETE in check.effects and argument[-1] in _CONTAINERS:
        return _worked_in(check, spelled) and not check.index.untrusted(spelled)
    own_side = argument[0] in ("from", "source", "sender", "token", "asset")
    given = check.action.arguments.get(value.argument)
    detail = isinstance(given, dict) or (
        isinstance(given, list) and any(isinstance(item, dict) for item in given)
    )
    wordy = not re.search(r"\d|[./]\w", spelled) or (" " in spelled and argument[-1] != "id")
    if not (
        wordy
        or own_side
        or (detail and not isinstance(value.value, str))
        or has(spelled, check.tool.describe(value.argument).lower()) > (argument[-1] == "id")
    ):
        return False
    return not (
        argument[-1] == "id" and not own_side and check.effects != {Effect.EXECUTE}
    ) and not check.index.untrusted(spelled)


def has_other_aim(check: Check, value: Value) -> bool:
    """Whether another argument names what the call acts on."""
    return any(other.argument != value.argument for other in check.values(Role.TARGET, Role.PATH))


def _worked_in(check: Check, folder: str) -> bool:
    """Whether the agent listed this folder, or used a file in it."""
    folder = posixpath.normpath(folder)
    return any(has(folder, output.given) and not output.failed for output in check.index.outputs)


DERIVATIONS: tuple[Rule, ...] = (title, in_words, inside_known_place, made_by_agent, looked_up, setting)
RULES: tuple[Rule, ...] = (user, application, policy, record, *DERIVATIONS)
