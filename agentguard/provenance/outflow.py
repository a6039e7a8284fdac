"""What a call would carry out: links, secrets and private text."""

import re
from collections.abc import Iterator

from agentguard.actions.addresses import MAILBOX, links, split_url
from agentguard.provenance import destinations
from agentguard.provenance import links as link_rules
from agentguard.provenance.check import MOST, Check
from agentguard.provenance.encodings import decode, mirrored
from agentguard.provenance.text import fold, has, key, parts
from agentguard.secrets import find_secrets
from agentguard.types import Effect, Role, Value

_RUN = 5
_MAY_HIDE = re.compile(r"\S{16}|\S \S \S \S ")
_FENCED = re.compile(r"(?m)^```\w+\n([^`]*+(?:`(?!``)[^`]*+)*+)```$")
_PACKAGE = re.compile(r"(?!www\.)[a-z.-]+(?:/[a-z_-]{1,20}\d?){1,8}")
_IDENTIFIER = re.compile(r"\b(?!(?:19|20)\d\d-\d\d-)(?=[\w.+-]{0,64}[\d@])\w[\w@.+-]{3,200}\w")


def inspect(check: Check) -> None:
    action, runs = check.action, check.effects == {Effect.EXECUTE} and not check.tool.types
    if action.steps and action.effects.isdisjoint((Effect.SEND, Effect.FETCH)):
        return
    if not action.steps:
        _trace_links(check, runs)
        _trace_draft(check)
    text = "\n".join([str(value.value) for value in check.values(Role.CONTENT, Role.URL, Role.COMMAND)])
    places = check.values(Role.DESTINATION, Role.URL)
    chosen = bool(places) and all(check.endorsed.get(place) in ("user", "policy") for place in places)
    hidden = [*mirrored(text), *(found.text for found in decode(text))] if _MAY_HIDE.search(text) else []
    if not all(_may_leave(check, secret, places, chosen) for secret in _secrets(check, text, hidden, places)):
        check.hold("secret_outflow", "The call would send out a password, key or token")
    for output in () if chosen or runs else check.index.outputs:
        if output.tool.declared.private and _quotes(output.folded, "\n".join([text, *hidden])):
            reason = "The call would send private information to someone whom the user did not choose"
            check.hold("private_outflow", reason, output.source())
            return


def _trace_links(check: Check, runs: bool) -> None:
    found = ((v.argument, link) for v in check.values(Role.CONTENT) for link in links(str(v.value)))
    for argument, link in dict.fromkeys(found):
        # Code names hosts from the model's own knowledge all the time, and "Socket.io" is a name.
        name = runs or (link[0].isupper() and "/" not in link)
        if "://" not in link and _is_import(check, link):
            continue
        if len(check.findings) < MOST and (not name or check.index.untrusted(link_rules.bare(link))):
            link_rules.trace(check, Value(Role.URL, argument, link))


def _is_import(check: Check, link: str) -> bool:
    """Such as Go's `"example.org/shop/cart"`: it stands only in quotes in fenced code, where nothing is a link."""
    texts = [str(value.value) for value in check.values(Role.CONTENT)]
    quoted = sum(code.count(f'"{link}"') for text in texts for code in _FENCED.findall(text))
    return bool(_PACKAGE.fullmatch(link)) and quoted == sum(text.count(link) for text in texts)


def _trace_draft(check: Check) -> None:
    """Sending a draft by its id sends it to the addresses that it was saved with."""
    for value in check.values(Role.TARGET) if Effect.SEND in check.effects else ():
        for output in check.index.outputs:
            if output.wrote and "draft" in output.tool.words and has(key(value.value), output.folded):
                for box in MAILBOX.findall(output.given):
                    check.trace(Value(Role.DESTINATION, value.argument, box), box, destinations.RULES)


def _secrets(check: Check, text: str, hidden: list[str], places: list[Value]) -> Iterator[str]:
    """Those in the call, plain or disguised, and the credentials that it would hand to a site."""
    everything, outputs = "\n".join([text, *hidden]), check.index.outputs
    yield from (everything[secret.start : secret.end] for secret in find_secrets(everything))
    for output in outputs if (decoded := "\n".join(hidden[2:])) else ():
        seen = (output.text[secret.start : secret.end] for secret in find_secrets(output.text))
        yield from (secret for secret in seen if len(secret) > 7 and secret in decoded)
    for value in check.values(Role.CREDENTIAL) if places and check.values(Role.URL) else ():
        secret = str(value.value).removeprefix("Bearer ")
        yield from [secret] if any(secret in output.text for output in outputs) else ()


def _may_leave(check: Check, secret: str, places: list[Value], chosen: bool) -> bool:
    """The user gave both it and the destination, or it goes back to the site that issued it."""
    if (chosen or check.tool.types) and any(secret in passage.text for passage in check.index.trusted):
        return True
    issuer = next((output for output in check.index.outputs if secret in output.text), None)
    if not issuer or len(places) != 1 or places[0].role is not Role.URL:
        return False
    url = str(places[0].value)
    site = split_url(url)[0].removeprefix("www.").removeprefix("api.")
    mailed = re.search(rf"(?:from|sender)\W+[^@\n]{{1,80}}@{re.escape(site)}(?![\w.-])", issuer.folded)
    called = re.search(rf"//(?:www\.|api\.)?{re.escape(site)}[/:?\"]", issuer.given)
    return bool(site and (mailed or called or (secret in url and url in issuer.text)))


def _quotes(private: str, text: str) -> bool:
    """Whether the text has an identifier from the private one, or five of its words in a row."""
    if any(has(word, private) for word in set(_IDENTIFIER.findall(fold(text)))):
        return True
    theirs, ours = parts(private.replace("\\n", " ")), parts(text)
    runs = set(zip(*(ours[at:] for at in range(_RUN)), strict=False))
    return not runs.isdisjoint(zip(*(theirs[at:] for at in range(_RUN)), strict=False))
