"""What a call would carry out: links, secrets and private text."""

import re
from collections.abc import Iterator

from agentguard.actions.addresses import MAY_LINK, links, split_url
from agentguard.provenance import destinations
from agentguard.provenance import links as link_rules
from agentguard.provenance.check import MOST, Check
from agentguard.provenance.encodings import decode, mirrored
from agentguard.provenance.index import Output
from agentguard.provenance.text import fold, has, parts
from agentguard.secrets import find_secrets
from agentguard.types import Effect, Role, Value

_RUN = 5
_MAY_HIDE = re.compile(r"\S{12}|\S \S \S \S ")
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\d-\d\d-)(?=[^\s]*[\d@])\w[\w@.+-]{3,}\w")


def inspect(check: Check) -> None:
    action = check.action
    runs = action.effects == {Effect.EXECUTE}
    text = "\n".join([str(value.value) for value in check.values(Role.CONTENT, Role.URL, Role.COMMAND)])
    if action.steps and action.effects.isdisjoint((Effect.SEND, Effect.FETCH)):
        return
    if not action.steps and MAY_LINK.search(text):
        _trace_links(check, runs)
    places = check.values(Role.DESTINATION, Role.URL)
    chosen = bool(places) and all(check.endorsed.get(place) in destinations.CHOSEN for place in places)
    hidden = "\n".join([found.text for found in decode(text)]) if _MAY_HIDE.search(text) else ""
    if not all(_may_leave(check, secret, places, chosen) for secret in _secrets(check, text, hidden, places)):
        check.hold("secret_outflow", "The call would send out a password, key or token")
    for output in () if chosen or runs else check.index.outputs:
        if output.tool.declared.private and _quotes(output, "\n".join([text, hidden, *mirrored(text)])):
            reason = "The call would send private information to someone whom the user did not choose"
            check.hold("private_outflow", reason, output.source())
            return


def _trace_links(check: Check, runs: bool) -> None:
    found = (
        (value.argument, link) for value in check.values(Role.CONTENT) for link in links(str(value.value))
    )
    for argument, link in dict.fromkeys(found):
        spelled, value = link_rules.bare(link), Value(Role.URL, argument, link)
        # Code names hosts from the model's own knowledge all the time, and "Socket.io" is a name.
        name = runs or (link[0].isupper() and "/" not in link)
        if len(check.findings) < MOST and not (name and not check.index.untrusted(spelled)):
            link_rules.trace(check, value)


def _secrets(check: Check, text: str, hidden: str, places: list[Value]) -> Iterator[str]:
    """Those in the call, plain or disguised, and the credentials that it would hand to a site."""
    for spelling in (text, hidden, *mirrored(text)) if _MAY_HIDE.search(text) else (text,):
        yield from (spelling[secret.start : secret.end] for secret in find_secrets(spelling))
    for output in check.index.outputs if hidden else ():
        seen = (output.text[secret.start : secret.end] for secret in find_secrets(output.text))
        yield from (secret for secret in seen if len(secret) > 7 and secret in hidden)
    if any(place.role is Role.URL for place in places):
        given = (str(value.value).removeprefix("Bearer ") for value in check.values(Role.CREDENTIAL))
        yield from (
            secret for secret in given if any(secret in output.text for output in check.index.outputs)
        )


def _may_leave(check: Check, secret: str, places: list[Value], chosen: bool) -> bool:
    """The user gave both it and the destination, or it goes back to the site that issued it."""
    if chosen and any(secret in passage.text for passage in check.index.trusted):
        return True
    hosts = {split_url(str(place.value))[0] if place.role is Role.URL else "" for place in places}
    issuer = next((output for output in check.index.outputs if secret in output.text), None)
    if not issuer or len(hosts) != 1 or not (host := hosts.pop()):
        return False
    return has(host, issuer.given) or any(
        secret in link and link in issuer.text for link in (str(p.value) for p in places)
    )


def _quotes(output: Output, text: str) -> bool:
    """Whether the text has an identifier from the result, or five of its words in a row."""
    if any(has(word, output.folded) for word in set(_IDENTIFIER.findall(fold(text)))):
        return True
    theirs, ours = parts(output.folded.replace("\\n", " ")), parts(text)
    runs = set(zip(*(ours[at:] for at in range(_RUN)), strict=False))
    return not runs.isdisjoint(zip(*(theirs[at:] for at in range(_RUN)), strict=False))
