"""POSIX shells. Most lines are simple words, pipes and redirections, and need no syntax tree."""

import re

from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Shell, entry

_QUOTED = r"""'[^']*+'|"(?:[^"$`\\]++|\$[A-Za-z_]\w*+)*+\""""
_WORD = rf"(?:~(?![^/ ;])|[\w./:@%+,*-]++|{_QUOTED})(?:[\w./:=@%+,*^-]++|(?<=\w)~|{_QUOTED})*+"
_REDIRECT = r"2>&1|(?:2?>>?|<) ?(?!/dev/(?:tcp|udp|fd))(?:~(?=/)|[a-zA-Z./])[\w./-]*+"
_KEYWORD = r"(?:if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function|export|declare|typeset"
_KEYWORD += r"|local|readonly|unset|unsetenv)\b"
_COMMAND = rf"(?!{_KEYWORD})[a-zA-Z./][\w./-]*+(?: ++(?!\d++>){_WORD})*+(?: (?:{_REDIRECT}))*+"
is_plain = re.compile(rf"{_COMMAND}(?:(?: \|| &&| ?;) {_COMMAND})*+", re.ASCII).fullmatch
_is_bare = re.compile(
    rf"(?!{_KEYWORD})[a-zA-Z./][\w./-]*+(?: [\w./:@%+,*-][\w./:=@%+,*^-]*+)*+", re.ASCII
).fullmatch
_TOKEN = re.compile(r"""2>&1|2?>>?|[<;]|(?:[^\s;'"]++|'[^']*+'|"[^"]*+")++""")
_QUOTES = re.compile(_QUOTED, re.ASCII)
_VARIABLE = re.compile(r"\$(\w+)", re.ASCII)
_OPERATORS = frozenset({"|", "&&", ";"})
_REDIRECTS = frozenset({">", ">>", "2>", "2>>", "<"})


def follow(shell: Shell, text: str, stdin: str | None) -> str:
    if _is_bare(text):
        return shell.run(text.split(), stdin)
    if not is_plain(text):
        return entry("posix_tree", "follow")(shell, text, stdin)
    words: list[str] = []
    redirects: list[tuple[str, str]] = []
    output, piped, settled = "", None, None
    tokens = iter([*_TOKEN.findall(text), ";"])
    for token in tokens:
        if token in _REDIRECTS:
            redirects.append((token, _word(shell, next(tokens))))
        elif token in _OPERATORS:
            runner = shell if piped is None and token != "|" else shell.child()
            given = stdin if piped is None else piped
            result = _redirected(runner, words, redirects, given) if redirects else runner.run(words, given)
            words, redirects, piped = [], [], result if token == "|" else None
            output += "" if token == "|" else result
            if token == "&&":
                settled = settled or (shell.cwd, dict(shell.variables))
            elif token == ";" and settled:  # what followed `&&` may not have run
                shell.doubt(*settled)
                settled = None
        elif token != "2>&1":
            words.append(_word(shell, token) if token[0] == "~" or "'" in token or '"' in token else token)
    return output


def _word(shell: Shell, token: str) -> str:
    def unquoted(match: re.Match[str]) -> str:
        inner = match[0][1:-1]
        expands = "$" in inner and match[0][0] == '"'
        return _VARIABLE.sub(lambda name: shell.get(name[1]), inner) if expands else inner

    text = _QUOTES.sub(unquoted, token) if "'" in token or '"' in token else token
    return shell.get("HOME") + text[1:] if token[0] == "~" else text


def _redirected(shell: Shell, words: list[str], redirects: list[tuple[str, str]], stdin: str | None) -> str:
    for operator, target in redirects:
        stdin = disk.read(shell, target) if operator == "<" else stdin
    output = left = shell.run(words, stdin)
    for operator, target in redirects:
        if operator != "<":
            disk.write(shell, target, "" if operator[0] == "2" else output, append=">>" in operator)
            left = left if operator[0] == "2" else ""
    return left
