"""Filters that leave no secret in a list of `NAME=value` settings."""

import re

from agentguard.actions.dotenv import is_plain_name
from agentguard.actions.shell.state import SimpleCommand
from agentguard.actions.shell.words import Options, names

_DROPS_VALUE = re.compile(r"s(.)(?:=\.\*\$?\1|(?:\^?\\?\([^()]*\[[^()]*\\?\))=\.\*\$?\1\\1)[^&\\]*\1[gp]*")
_PRINTS_NAME = re.compile(r"(?s)[^{}]*\{ *print +\$1(?: *,? *\"[^\"]*\")? *;? *\} *")
_MATCHES_NAME = re.compile(r"\^?(?:[\w|()]|\[(?:[\w-]+|\^#?=#?)\](?:[*+]|\\\+)?|\\w[*+])+=?")
_SEARCH = names("-e --regexp -m")
_HARMLESS_FLAGS = names("-E -i -n -h -H -s -e -m -F -w -P -o --only-matching --regexp")


def shows_no_value(call: SimpleCommand) -> bool:
    """It prints only names, or only settings whose names are no secret's."""
    if call.name == "cut":
        options = Options(call.args, ("-d", "-f"))
        return options.last("-d") == "=" and options.last("-f") == "1" and not options.has("--complement")
    if call.name == "sed":
        options = Options(call.args, ("-e",))
        scripts = options.all("-e") or options.operands[:1]
        return len(scripts) == 1 and bool(_DROPS_VALUE.fullmatch(scripts[0]))
    if call.name == "awk":
        options = Options(call.args, ("-F",))
        return options.last("-F") == "=" and bool(_PRINTS_NAME.fullmatch("".join(options.operands[:1])))
    return call.name in ("grep", "egrep", "rg") and _finds_no_value(Options(call.args, _SEARCH))


def _finds_no_value(options: Options) -> bool:
    patterns = options.all("-e", "--regexp") or options.operands[:1]
    if not patterns or not _HARMLESS_FLAGS.issuperset(name for name, _ in options.pairs):
        return False
    if options.has("-o", "--only-matching"):
        return all(pattern[:1] == "^" and _MATCHES_NAME.fullmatch(pattern) for pattern in patterns)
    whole_names = r"\^?\([\w|]+\)=|\^?\w+=(?:\\?\|\^?\w+=)*"
    return all(
        re.fullmatch(whole_names, p) and all(map(is_plain_name, re.findall(r"\w+", p))) for p in patterns
    )
