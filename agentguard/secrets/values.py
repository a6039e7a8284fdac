"""Whether a value is a secret, judged by its name and its look."""

import re
from functools import lru_cache
from typing import Literal

Style = Literal["env", "quoted", "code", "bare"]
"""`NAME=value` in capitals; a string in data; a string in code; or unquoted text, which may be code."""
Hint = Literal["password", "key", "maybe"]
LONGEST = 700
"""A longer value is judged by this much of it."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PASSWORDS = ("password", "passwd", "passphrase")
_SECRET_KEYS = _words(
    """access account admin api app application auth client consumer deploy encryption hmac jwt licence
    license master private secret service role session shared signing subscription webhook"""
)
_HARMLESS = _words(
    """public pub publishable anon site page next prev previous pagination continuation cursor sync delta
    resume csrf xsrf idempotency request cache partition sort primary foreign object gpg"""
)
_SUFFIXES = _words(
    "base prod production live staging stage dev test old new value data string b64 base64 hex ro rw"
)
_STAND_INS = _words(
    """your yours here example sample dummy fake placeholder changeme change changethis changeit replace
    replaceme insert enter todo tbd fixme redacted masked hidden removed omitted xxx"""
)
_FILLER = _words(
    """a an the my some no not is set new old current confirm default test testing dev local demo mock user
    username admin root guest anonymous postgres mysql redis db database app api apikey access auth client
    private key token secret pass passwd password pw pwd mypassword mysecret value string str text foo bar
    none null nil undefined empty unset true false yes on off required optional enabled disabled invalid
    missing incorrect wrong include omit same origin bearer basic prompt"""
)
_NOT_LIVE = _words("test tests testing dev development local mock stub fixture demo ci unused insecure")
_KINDS = _words("secret key token password session")
_MESSAGES = _words(
    """must should cannot please enter invalid incorrect wrong required missing expired failed error denied
    forgot reset confirm again provided characters"""
)
_GRAMMAR = _words("a an the of to for or and if is are be not no in with")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TEMPLATE = re.compile(
    r"""^\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d|env:\w+)(?:$|[.\[/:$-])  # variables
    | ^\$[{(][\w{!#] | \$\{\w+[}:] | \$\([\w\ ./-]{3,}\) | ^%(?:[srd]|\w+%)$ | %\(\w+\)
    | ^\$?\{\{ | \{\{\ ?[\w.]+\ ?\}\} | \{[A-Za-z_.]{2,}+[\[\]'"()\w]*(?:![rs])?\}  # templates
    | ^[#]?\{.*\}$ | <[A-Za-z_\ |/-]{3,}> | ^<.*>$ | ^<[a-z-]{3,}$ | ^\[.*\]$ | ^__\w+__$ | ^@\w+@$
    | \[(?:\^|a-z|A-Z|0-9|\\w)  # regular expressions
    | \*{3} | \.{3} | […•] | x{5} | X{5} | [_-]x{3,4}$ | EXAMPLE | ^[x0*#?_-]+$ | ^\[agentguard  # masks
    | ^(?:ENC\[|ENC\(|encrypted:)""",
    re.VERBOSE,
)
_REFERENCE = re.compile(
    r"""(?:~|\.\.?)/ | /[a-z]+(?:/[\w.@+-]*)+$ | /(?:Users|Library|Volumes)/ | [A-Za-z]:\\  # files
    | [\w./-]+\.(?:pem|key|json|txt|p12|crt|ya?ml)$
    | [a-z][a-z0-9+]*:// | arn: | projects/ | (?:env|file|vault|secret|ssm):  # secret stores
    | [A-Z]{2,}[0-9]*(?:_[A-Z]+[0-9]*)+$  # a variable's name
    | (?:os|process|env|self|this|settings|config|secrets|vars?|import)\.[A-Za-z_]
    | \d{4}-\d\d-\d\d(?:T|$)  # a time
    | (?:workspace:|npm:|[~^<>=v]*)\d+\.[\dx]+\.[\dx]+(?:$|[-+\ ]) | [~^<>=]+\d+(?:\.\d+)?$  # a version
    | [a-z_]+(?::[\w,.]+)?(?:\|[a-z_]+(?::[^|]+)?)+$ | (?:min|max|size):\d+$  # validation rules
    | \#(?:[0-9a-f]{6}|[0-9A-F]{6})$  # a colour
    | 0x[0-9a-fA-F]{40}$ | pk_(?:live|test)_  # public by design""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"[*&!@:$-]{0,2}\w+[?!]?|[a-z]+(?:-[a-z]+)+(?:-v\d+)?")
_CODE = re.compile(r"[*&!@:$-]{0,2}(?:([A-Za-z_][\w$]*)(?:[?!]?\.[A-Za-z_]|::|->|[!?]?[(\[<|])|[(\[{])")
_LOOKUP = re.compile(r"[a-z_]+(?:\.[A-Za-z_]+)*(?:[(\[]\w*$|\.[A-Za-z_]+$)")
_PLAIN_WORD = re.compile(r"[A-Za-z]{1,16}|[a-z]\d[a-z]|v?\d{1,3}")
_VOWEL = re.compile("[aeiouyAEIOUY]")


@lru_cache(maxsize=4096)
def hint(name: str) -> Hint | None:
    """What a name says of its value. The last word decides: `token_type` names no secret."""
    words = [word.lower() for word in _PIECE.findall(name)]
    while words and (words[-1] in _SUFFIXES or words[-1].isdigit() or words[-1] == "v"):
        words.pop()
    *before, last = words or [""]
    if before and before[-1] in (_HARMLESS if last in ("key", "token") else ("hashed", "encrypted")):
        return None
    if last.endswith(_PASSWORDS) or (before and last in ("pwd", "pw")):
        return "password"
    if last in ("pass", "pwd"):
        return "password" if name.isupper() or not before or before[-1] in _FILLER else "maybe"
    if last.endswith("secret"):
        return "key"
    if last.endswith("token"):
        return "key" if name.isupper() or (before and before[-1] in (*_SECRET_KEYS, "refresh")) else "maybe"
    if last.endswith("key"):
        if "".join(words).removesuffix("key").endswith(tuple(_SECRET_KEYS)):
            return "key"
        return "maybe" if name.isupper() or name.startswith("client-key") else None
    if last in (
        "auth",
        "authorization",
        "credential",
        "credentials",
        "cookie",
        "sessionid",
        "phpsessid",
        "jsessionid",
    ):
        return "maybe"
    if (
        (last == "sid" and name.lower().endswith((".sid", "-sid")))
        or name == "sid"
        or name.endswith("_session")
    ):
        return "maybe"  # a cookie
    return "maybe" if last in ("salt", "pat") and name.isupper() else None


def holds_secret(name: str, value: str, style: Style) -> bool:
    """Whether a value is a secret, given the name that it stands under."""
    said, value = hint(name[-64:]), value[:LONGEST]
    if style == "bare" and re.search("[a-z][A-Z]", name) and value.isidentifier() and said != "password":
        said = said and "maybe"  # a type or a variable, unless it looks random
    return said is not None and is_secret(said, value, style) and not _echoes(name, value)


def is_secret(hint: Hint, value: str, style: Style) -> bool:
    if len(value) < (4 if hint == "password" else 8) or is_placeholder(value) or _REFERENCE.match(value):
        return False
    if " " in value:
        return hint != "maybe" and _is_passphrase(hint, value, style)
    if (style == "bare" and _is_code(value)) or (style == "env" and _LOOKUP.match(value)):
        return False
    if style == "bare" and re.match(r"\w+(?:Key|Token|Secret|Password|Types?)\(?$", value):
        return False  # a class
    if _describes_itself(value):
        return False
    if len(value) >= 16 and looks_random(value) and (style != "bare" or not is_name(value)):
        return True
    if hint == "maybe" or (hint == "key" and value.isdigit()):
        return False
    if style == "env":
        return True
    has_digit = any(map(str.isdigit, value))
    if style == "bare":
        named = _VARIABLE.fullmatch(value) and not (value.isalnum() and has_digit and _is_phrase(value))
        return len(value) >= 6 and not named and not value.isdigit() and (has_digit or hint == "password")
    if style == "code" and not any(
        word.isalpha() and word.lower() not in _FILLER for word in _PIECE.findall(value)
    ):
        return False  # "password123" in a test
    if hint == "key":
        return has_digit and not value.isdigit() and value.isascii()
    return len(value) >= 6 and (has_digit or not _is_label(value))


def is_placeholder(value: str) -> bool:
    """A variable, a template, a mask, or words that stand in for the real thing."""
    value = value[:LONGEST]
    if _TEMPLATE.search(value):
        return True
    words = [word.lower() for word in _PIECE.findall(value)]
    return (value.isascii() and _FILLER.issuperset(words)) or (
        not _STAND_INS.isdisjoint(words) and not looks_random(value)
    )


def _echoes(name: str, value: str) -> bool:
    """As in `"PROXY_TOKEN": "proxy-token"`: the value only names the thing."""
    said, words = ([word.lower() for word in _PIECE.findall(text)] for text in (name, value[:LONGEST]))
    return value.isascii() and len(words) > 1 and words == said[-len(words) :]


def looks_random(value: str) -> bool:
    """Not made of words, as names and phrases are."""
    pieces = _PIECE.findall(value)
    worded = sum(len(p) for p in pieces if 3 <= len(p) <= 24 and len(_VOWEL.findall(p)) > len(p) // 7)
    size = sum(map(len, pieces))
    return size >= 12 and (worded < 0.6 * size or size < 3 * len(pieces))


def _describes_itself(value: str) -> bool:
    """Words that say what the value is for, as in `e2e-test-secret` or `azure-key`."""
    words = [word.lower() for word in _PIECE.findall(value)]
    if len(words) < 2 or not all(map(_PLAIN_WORD.fullmatch, re.split("[_.-]", value))):
        return False
    return not _NOT_LIVE.isdisjoint(words) or (
        not _KINDS.isdisjoint(words) and len(words) < 4 and not re.search(r"\d", value)
    )


def _is_passphrase(hint: Hint, value: str, style: Style) -> bool:
    """Several words may as well be a message, a caption, or the code between two strings."""
    words = {word.lower() for word in _PIECE.findall(value)}
    if not _MESSAGES.isdisjoint(words) or re.search(r"^[\s,+.%)]|[\s:?]$|\s\$\w+$", value):
        return False
    has_digit = any(map(str.isdigit, value))
    if style == "env":
        return has_digit or not (value[0].isupper() and _mentions_itself(value))
    if hint != "password" or _mentions_itself(value):
        return False
    plain = _GRAMMAR.isdisjoint(words)
    return (plain and value.islower() and value.count(" ") > 1) or (has_digit and (plain or _is_mixed(value)))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"[A-Za-z]\d+[a-z]", value))


def _is_label(value: str) -> bool:
    """A caption, a field's name, or text with a `$variable` in it."""
    caption = not value.isascii() or (value.istitle() and value.rstrip(":").isalpha())
    return caption or _mentions_itself(value) or bool(re.search(r"\$[a-z_]{3}", value))


def _mentions_itself(value: str) -> bool:
    return any(word in value.lower() for word in ("pass", "pwd", "secret", "token", "key", "hash"))


def _is_code(value: str) -> bool:
    """Such as `settings.db_password` or `read(path)`."""
    head = _CODE.match(value)
    return head is not None and not (head[1] and looks_random(head[1]) and not is_name(head[1]))


def _is_phrase(value: str) -> bool:
    """As `hunter2` is, and `password2`, `sha256` and `Token2` are not."""
    return not re.fullmatch(
        r"(?i:.*(?:password|passwd|token|key|hash|secret)|u?int|sha|utf|base|arg|param)\d{1,3}", value
    )


def is_name(value: str) -> bool:
    """Names have few digits, and long runs of one case."""
    pieces = _PIECE.findall(value)
    numbers = sum(map(str.isdigit, pieces))
    return numbers < 2 and 3 * len(pieces) <= len(value) + 2 and all(len(piece) < 16 for piece in pieces)
