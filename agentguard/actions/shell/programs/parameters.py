"""A cmdlet's arguments, bound as PowerShell would bind them."""

import re

from agentguard.actions.shell.state import SimpleCommand
from agentguard.actions.shell.words import PROJECT, UNKNOWN, names

_VALUED = names(
    """path literalpath lp pspath filepath destination destinationpath filter include exclude value itemtype
    name newname uri method body infile outfile headers contenttype form query inputfile argumentlist args
    pattern erroraction ea encoding depth totalcount tail head first last inputobject command childpath
    source target attachments scope workingdirectory verb windowstyle serverinstance database credential
    timeoutsec context warningaction width delimiter errorvariable outvariable stream"""
)
_SWITCHES = names("recurse force whatif confirm file directory append wait raw verbose passthru")
_BY_PRECEDENCE = ("recurse", "force", "whatif", "path", "destination", *sorted(_VALUED), *sorted(_SWITCHES))


def _full_name(given: str) -> str:
    if given in _VALUED or given in _SWITCHES:
        return given
    return next((name for name in _BY_PRECEDENCE if name.startswith(given)), given)


class Parameters:
    """Names may be cut short, and an array is one word with an item on each line."""

    def __init__(self, call: SimpleCommand) -> None:
        self.stdin = call.stdin
        self.named: dict[str, str] = {}
        self.positional: list[str] = []
        words = iter(call.args)
        for word in words:
            if re.match(r"-[a-zA-Z]", word):
                given, colon, value = word[1:].partition(":")
                name = _full_name(given.lower())
                self.named[name] = value if colon else next(words, "") if name in _VALUED else "$true"
            elif word != "--":
                self.positional.append(word)

    def on(self, switch: str) -> bool:
        return self.named.get(switch, "$false").lower() not in ("$false", "0")

    def take(self, *parameters: str) -> str:
        """The value of one of these, else the next positional argument."""
        given = next((self.named[name] for name in parameters if name in self.named), None)
        return given if given is not None else self.positional.pop(0) if self.positional else ""

    def paths(self, piped: bool = True) -> list[str]:
        text = self.take("path", "literalpath", "lp", "pspath", "filepath") or (piped and self.stdin) or ""
        return [path.strip() for path in text.replace(PROJECT, UNKNOWN).split("\n") if path.strip()]
