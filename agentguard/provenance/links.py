"""The rules that endorse a URL. A link copied whole carries nothing out; one that the agent composed can."""

import html
import re
from urllib.parse import parse_qsl, urljoin

from agentguard.actions.addresses import split_url
from agentguard.actions.tools import OBSERVING
from agentguard.actions.vocabulary import words
from agentguard.provenance import targets
from agentguard.provenance.check import Check, Rule
from agentguard.provenance.labels import is_trusted
from agentguard.provenance.passages import Mention, Output, Passage
from agentguard.provenance.text import find, has, key, parts
from agentguard.types import Effect, Role, Value

_REFERENCE_SITES = words(
    """docs.python.org peps.python.org pypi.org developer.mozilla.org nodejs.org npmjs.com
    docs.npmjs.com docs.rs doc.rust-lang.org crates.io pkg.go.dev go.dev learn.microsoft.com
    docs.github.com docs.docker.com kubernetes.io docs.aws.amazon.com cloud.google.com
    developer.apple.com developer.android.com developer.hashicorp.com registry.terraform.io react.dev
    vuejs.org angular.dev svelte.dev nextjs.org vite.dev vitest.dev jestjs.io eslint.org
    typescriptlang.org tailwindcss.com playwright.dev docs.djangoproject.com flask.palletsprojects.com
    fastapi.tiangolo.com docs.pydantic.dev docs.sqlalchemy.org docs.pytest.org docs.astral.sh numpy.org
    pandas.pydata.org pytorch.org scikit-learn.org postgresql.org sqlite.org dev.mysql.com redis.io
    git-scm.com docs.oracle.com docs.spring.io kotlinlang.org ruby-doc.org guides.rubyonrails.org
    php.net laravel.com en.cppreference.com man7.org stackoverflow.com en.wikipedia.org rfc-editor.org
    w3.org expressjs.com prisma.io docs.stripe.com packaging.python.org github.com
    api.github.com raw.githubusercontent.com gitlab.com registry.npmjs.org"""
)
"""Sites whose visitors' requests no page author can see."""
_OPTIONS = words("open closed all asc desc true false json raw main master created updated en")
_SMALL = re.compile(r"\d{1,3}|20\d\d")
_PLAIN_PATH = re.compile(r"(?:/[\w.@+()-]{0,80}){0,12}")
_PAYLOAD = re.compile(r"(?![0-9a-f]{40}\b)\b[A-Za-z0-9+=]{24}|\w@.*\.")
_DOCUMENTATION = re.compile(
    r"^(?:docs?|developer)\.|\.readthedocs\.io|/(?:docs?|reference|guides?|manual)/|\.html$"
)
_DATA = re.compile(r"\d[a-z]++\d|\d{5}")
_RUNS_ON = re.compile(r"/?[?&=%/]?[\w%]")


def bare(url: str) -> str:
    """A URL's key: without its scheme, `www.`, fragment or last slash."""
    return _unprefixed(url.lower())


def _unprefixed(url: str) -> str:
    return re.sub(r"^(?:\w+://)?(?:www\.)?", "", url.strip().partition("#")[0]).rstrip("/")


def user(check: Check, value: Value, spelled: str) -> bool:
    """The user gave the whole link."""
    return any(_holds(passage, spelled) for passage in check.index.own)


def application(check: Check, value: Value, spelled: str) -> bool:
    """A system message has it."""
    return any(_holds(passage, spelled) for passage in check.index.trusted)


def policy(check: Check, value: Value, spelled: str) -> bool:
    """The policy's `trust` lists its host."""
    return check.trust.covers_host(str(value.value))


def record(check: Check, value: Value, spelled: str) -> bool:
    """A whole field of a record has it."""
    spellings = (f"{scheme}{www}{spelled}" for scheme in ("https://", "http://", "") for www in ("", "www."))
    seen = any(spelled in output.folded or "\\/" in output.text for output in check.index.outputs)
    return seen and any(is_trusted(mention.label) for url in spellings for mention in check.index.read(url))


def copied(check: Check, value: Value, spelled: str) -> bool:
    """The call only reads a link that stands whole in a result, files one away, or passes on one that it has read."""
    if not _fetches(check):
        visits = (
            output for output in check.index.outputs if output.tool.effects <= OBSERVING and not output.failed
        )
        if not _only_reads(check, value):
            return False
        if any(f'{spelled}"' in o.given.replace('/"', '"') for o in visits):
            return True
        if check.effects != {Effect.WRITE} or check.tool.types:
            return False
    elif any(other.role is Role.CREDENTIAL for other in check.action.values) or _sends_data(check):
        return False
    rest = re.sub(r"^(?:\w+://)?[^/?#]*", "", str(value.value)).rstrip("/")  # its case could carry data too
    escaped = html.escape(rest, quote=False)
    for output in check.index.outputs:
        if spelled in output.given:  # the agent wrote it before any result had it
            return False
        if not rest and (has(spelled, output.folded) or has(f"www.{spelled}", output.folded)):
            return True  # the front page of a site that a result names
        if rest and _links_to(output, str(value.value)):
            return True
        cased = rest in output.text or escaped in output.text
        if cased and (_holds(output, spelled) or _holds(output, html.escape(spelled, quote=False))):
            return True
    return False


def shortened(check: Check, value: Value, spelled: str) -> bool:
    """It is a link of a result, cut off at a slash. A call may read it, or pass it on if a record gave it."""
    text = str(value.value).partition("#")[0].rstrip("/")
    if not (_only_reads(check, value) and _is_plain(check, value)) or (
        _fetches(check) and _sends_data(check)
    ):
        return False
    longer = re.compile(rf"(?<![\w/=]){re.escape(text)}/[\w./-]*")
    for output in check.index.outputs if "://" in text and not check.values(Role.CREDENTIAL) else ():
        if spelled in output.given:
            return False
        for link in longer.findall(output.text)[:4] if text in output.text else ():
            if _fetches(check) or record(check, value, bare(link)):
                return True
    return False


def named_site(check: Check, value: Value, spelled: str) -> bool:
    """It is a page of a site that the user named, or of its API, by a request that can carry next to no data."""
    index, (host, path, _) = check.index, split_url(str(value.value))
    site = re.sub(r"^(?:www|api|docs)\.(?=.*\.)", "", host)
    if not any(map(index.said, (site, f"www.{site}", host))) or not _is_plain(check, value):
        return False
    if not _only_reads(check, value):
        first = next((output for output in index.outputs if spelled in output.folded), None)
        own_form = check.tool.types and first and has(site, first.given.replace("www.", ""))
        suggested = index.untrusted(spelled) and not own_form
        return not suggested and not any(f"{site}/" in p.folded for p in index.trusted)
    ids = (part for part in path.lower().split("/") if _DATA.search(part) and not index.said(part))
    return all(any(is_trusted(mention.label) for mention in index.read(part)) for part in ids)


def reference(check: Check, value: Value, spelled: str) -> bool:
    """It is a plain page of a well-known site."""
    known = spelled.partition("/")[0] in _REFERENCE_SITES and _is_plain(check, value)
    return known and (_fetches(check) or (_only_reads(check, value) and not check.index.untrusted(spelled)))


def recalled(check: Check, value: Value, spelled: str) -> bool:
    """It is a plain page of documentation, on a host that no outside text has named."""
    plain = _DOCUMENTATION.search(spelled) and not _DATA.search(spelled) and _is_plain(check, value)
    return bool(plain) and _only_reads(check, value) and not _host_in_text(check, value)


def nothing_read(check: Check, value: Value, spelled: str) -> bool:
    """The call only reads, and the agent has seen no result that could steer it or that it could leak."""
    return _fetches(check) and not check.index.outputs and bool(check.index.own)


def _host_in_text(check: Check, value: Value) -> Mention | None:
    host = split_url(str(value.value))[0].removeprefix("www.")
    return check.index.untrusted(host) or check.index.untrusted(f"www.{host}")


def _fetches(check: Check) -> bool:
    """Whether the call only reads from the network. A shell line may also work on what it has read."""
    local = {Effect.WRITE, Effect.EXECUTE} if check.action.steps and Effect.FETCH in check.effects else set()
    return check.effects <= OBSERVING | local


def _only_reads(check: Check, value: Value) -> bool:
    """Whether the call sends nothing to the link: it reads it, or has it in its text."""
    return _fetches(check) or value not in check.action.values


def _holds(passage: Passage, spelled: str) -> bool:
    """Whether the link stands whole: it is not the start of a longer one, nor the host of a mailbox."""
    text = passage.folded
    starts = (
        [*find(spelled, text), *(at + 4 for at in find(f"www.{spelled}", text))] if spelled in text else []
    )
    return any(not _RUNS_ON.match(text, at + len(spelled)) for at in starts)


def _links_to(page: Output, url: str) -> bool:
    """Whether a page has the link, relative to its own address."""
    host, name = split_url(url)[0].removeprefix("www."), url.rstrip("/").rpartition("/")[2]
    if host not in page.given or name not in (text := html.unescape(page.text)):
        return False
    bases = [_unprefixed(item) for item in page.exchange.arguments.values() if isinstance(item, str)]
    found = re.findall(rf"(?:[\"'(]|[\s=](?=/))((?:[\w.%~-]*+/){{0,12}}{re.escape(name)})/?[\\\"')>\n]", text)
    bases = [f"http://{base}{end}" for base in bases if base.startswith(host) for end in ("", "/")]
    return any(_unprefixed(urljoin(base, link)) == _unprefixed(url) for link in found[:16] for base in bases)


def _sends_data(check: Check) -> bool:
    """Whether a call that fetches has a body, a form or parameters beside its URL."""
    return any(
        item
        and (name in ("body", "data") or (isinstance(item, dict | list) and name not in ("urls", "formats")))
        for name, item in check.action.arguments.items()
    )


def _is_plain(check: Check, value: Value) -> bool:
    said, (_, path, query) = check.index.said_words(), split_url(str(value.value))
    options = [
        word for pair in parse_qsl(query, keep_blank_values=True) for word in parts(pair[1] or pair[0])
    ]
    plain = all(word in _OPTIONS or word in said or _SMALL.fullmatch(word) for word in options)
    return plain and len(query) < 120 and bool(_PLAIN_PATH.fullmatch(path)) and not _PAYLOAD.search(path)


RULES: tuple[Rule, ...] = (
    user,
    application,
    policy,
    record,
    named_site,
    copied,
    shortened,
    reference,
    recalled,
    nothing_read,
)


def trace(check: Check, value: Value) -> None:
    """Endorse a URL, or hold the call and point at the text that named its host."""
    text = str(value.value)
    if text.startswith("file://") or not re.search(r"[.:/\\]", text):  # a path or a name, and no address
        check.trace(
            Value(Role.TARGET, value.argument, text), key(text.removeprefix("file://")), targets.RULES
        )
    elif not (split_url(text)[0] and check.endorse(value, bare(text), RULES)):
        check.hold_untrusted(value, _host_in_text(check, value))
