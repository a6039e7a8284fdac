"""POSIX words: quoting, expansion and splitting."""

import re
from collections.abc import Callable, Iterable

from tree_sitter import Node

from agentguard.actions.shell.posix_grammar import parse, source
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import UNKNOWN, derived, is_known, unescape

_BREAK, _OPEN, _COMMA, _CLOSE = "\ufde0", "\ufde1", "\ufde2", "\ufde3"  # unquoted white space and braces
_MARK_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_RESTORE = str.maketrans(_BREAK + _OPEN + _COMMA + _CLOSE, " {,}")
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*{_COMMA}[^{_OPEN}{_CLOSE}]*){_CLOSE}")
_RANGE = re.compile(rf"{_OPEN}([\w-]+)\.\.([\w.-]+){_CLOSE}")
_SPECIAL = re.compile(r"\\([$`\\\n\"])|`((?:[^`\\]|\\.)*)`|\$(\w+|[@*#?$!])|(\$\()|\$\{", re.DOTALL)
_PARAMETER = re.compile(r"(\w+|[@*])(?:\[[@*]\])?(?:(:?[-=?+])(.*))?", re.DOTALL)
_LITERAL = re.compile(r"[\w./:=@%+*-]+").fullmatch
_SPLIT = frozenset({"simple_expansion", "expansion", "command_substitution"})


def _spelled_out(span: re.Match[str]) -> str:
    """`{1..3}` as `{1,2,3}`, where it is that simple and short."""
    if not all(re.fullmatch(r"0|[1-9]\d?", end) for end in span.groups()) or int(span[1]) >= int(span[2]):
        return UNKNOWN
    return _OPEN + _COMMA.join(map(str, range(int(span[1]), int(span[2]) + 1))) + _CLOSE


class Words:
    """`visit` follows the commands under a node in a subshell, and returns their output."""

    def __init__(self, shell: Shell, text: bytes, visit: Callable[[Node], str]) -> None:
        self.shell, self.text, self.visit = shell, text, visit

    def split(self, nodes: Iterable[Node]) -> list[str]:
        words: list[str] = []
        end = -1
        for node in nodes:
            gap = self.text[end : node.start_byte] if end >= 0 else b" "
            if gap.replace(b"\\\n", b""):  # the grammar wrongly ends a word at a line continuation
                words.append(self._piece(node, first=True))
            else:
                words[-1] += self._piece(node)
            end = node.end_byte
        return [each for word in words for each in ([word] if word.isascii() else self._fields(word))]

    def join(self, node: Node) -> str:
        return self._piece(node, first=True).translate(_RESTORE)

    def _fields(self, word: str) -> list[str]:
        word = _RANGE.sub(_spelled_out, word)
        if braces := _BRACES.search(word):
            self.shell.trace.spend()
            choices = (
                word[: braces.start()] + each + word[braces.end() :] for each in braces[1].split(_COMMA)
            )
            return [field for choice in choices for field in self._fields(self._tilde(choice))]
        return [field.translate(_RESTORE) for field in word.split(_BREAK) if field]

    def _piece(self, node: Node, first: bool = False) -> str:
        text = self.text[node.start_byte : node.end_byte].decode(errors="replace")
        if _LITERAL(text):
            return text
        kind = node.type
        if kind in ("word", "number", "variable_name", "extglob_pattern"):
            text = text.lstrip(" \n")
            text = self._tilde(text) if first or "=~" in text else text
            if "\\" in text:
                return re.sub(r"\\\n|\\(.)", r"\1", text)
            return text
        if kind == "raw_string":
            return text[1:-1]
        if kind in ("string", "translated_string"):
            whole = text in ('"$@"', '"${@}"') or (text.startswith('"${') and text.endswith('[@]}"'))
            value = self._quoted(node if kind == "string" else node.children[-1])
            return value.replace("\n", _BREAK) if whole else value
        if kind == "ansi_c_string":
            return unescape(text[2:-1])
        if kind in _SPLIT:
            return re.sub(r"\s+", _BREAK, self._expansion(node)) or _BREAK * first
        if kind in ("concatenation", "command_name"):
            braces = "{" in text
            pieces = [(each, self._piece(each, first and not n)) for n, each in enumerate(node.children)]
            return "".join(
                piece.translate(_MARK_BRACES) if braces and each.type == "word" else piece
                for each, piece in pieces
            )
        if kind == "array":
            return "\n".join(self.split(node.named_children))
        if kind == "process_substitution":
            name = f"/dev/fd/{node.start_byte}"
            self.shell.trace.written[name] = self.visit(node)
            return name
        if not node.is_named:
            return text
        if kind == "brace_expression":
            return text.translate(_MARK_BRACES)
        self.visit(node)
        return UNKNOWN

    def _tilde(self, text: str) -> str:
        if "~" not in text:
            return text
        return re.sub(
            r"^(\w+=)?~([a-z_][\w-]*|[+-])?(?=/|$)",
            lambda m: (
                (m[1] or "")
                + {None: self.shell.get("HOME"), "+": self.shell.cwd, "-": UNKNOWN}.get(m[2], f"/home/{m[2]}")
            ),
            text,
        )

    def _quoted(self, node: Node) -> str:
        parts, start = [], node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                lead = len(raw := child.text or b"") - len(raw.lstrip())
                parts.append(self.expand(self.text[start : child.start_byte + lead].decode(errors="replace")))
                parts.append(self._expansion(child))
                start = child.end_byte
        return "".join(parts) + self.expand(self.text[start : node.end_byte - 1].decode(errors="replace"))

    def _expansion(self, node: Node) -> str:
        text = source(node).lstrip()
        if node.type == "command_substitution" and text.startswith("$("):
            return self.visit(node).rstrip("\n")
        if node.type == "arithmetic_expansion":
            self.visit(node)
            return UNKNOWN
        return self.expand(text)

    def expand(self, text: str) -> str:
        """Expand text as within double quotes. The grammar misses commands in heredocs and in `${...}`."""
        parts, start = [], 0
        while match := _SPECIAL.search(text, start):
            parts.append(text[start : match.start()])
            start = match.end()
            if match[1]:
                parts.append(match[1].strip("\n"))
            elif match[2] is not None:
                parts.append(self.shell.child().script(re.sub(r"\\([$`\\])", r"\1", match[2])).rstrip("\n"))
            elif match[3]:
                parts.append(self.shell.get(match[3]))
            else:
                end = self._closing(text, match.start())
                inner, start = text[start:end], end + 1
                parts.append(self._substitution(inner) if match[4] else self._parameter(inner))
        return "".join(parts) + text[start:]

    def _closing(self, text: str, start: int) -> int:
        """The first bracket at which the expansion that opens at `start` is complete."""
        bracket = ")" if text[start + 1] == "(" else "}"
        end = start
        while (end := text.find(bracket, end + 1)) >= 0:
            candidate = text[start : end + 1]
            self.shell.trace.spend(1 + len(candidate) // 1000)
            if (
                candidate.count("${") <= candidate.count("}")
                if bracket == "}"
                else not parse(candidate).has_error
            ):
                return end
        return len(text)

    def _substitution(self, inner: str) -> str:
        if inner.startswith("(") and inner.endswith(")"):  # arithmetic
            return derived(self.expand(inner))
        return self.shell.child().script(inner).rstrip("\n")

    def _parameter(self, inner: str) -> str:
        match = _PARAMETER.fullmatch(inner)
        if match is None:
            name = re.match(r"\w*(?![\w]|:0:[1-8]$)", inner)  # a value's first letters give nothing away
            return derived(self.expand(inner), self.shell.get(name[0] if name else ""))
        value, operator, operand = self.shell.get(match[1]), match[2] or "", self.expand(match[3] or "")
        if operator.endswith("+"):
            return derived(operand)
        if operator.endswith(("-", "=")) and (
            not value or (value == UNKNOWN and is_known(operand) and operand)
        ):
            self.shell.sure &= not value
            return self._tilde(operand.strip("\"'"))
        return value
