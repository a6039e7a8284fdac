"""tree-sitter-bash, and rewrites of the valid forms that it misreads or rejects."""

import re
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_LANGUAGE = Language(tree_sitter_bash.language())
_LEADING_BACKSLASH = re.compile(r"((?<!\\)\n)(?:\\\n)*(?:(?<=\\\n)|(?=\\))")  # it joins the two lines
_HEREDOC = re.compile(r"""(?<!<)<<(-?) *(['"\\]?)([\w.-]+)['"]?""")
_FOLDED = "\ufde8"
_MAX_PASSES = 20
_REWRITES = (
    (re.compile(r"(?<=[\s\d])<>"), ">"),
    (re.compile(r"\bfor (\w+) do\b"), r"for \1; do"),
    (re.compile(r"(?<=[\w)/])\$(?=[\s|;)]|$)"), r"\\$"),
    (re.compile(r"(?<=[\s/])[!@+]\([\w.*|/-]+\)"), "*"),
    (re.compile(r"(?<=[\w*])\([N.D/@]+\)(?=\s)"), ""),  # a zsh glob qualifier
    (
        re.compile(r"(?m)^([ \t]*)(?=[\w?*]+')(?:[\w?*\[\]!.|-]|'[^'\n]*'| \| (?:\\\n)?)++\)(?=\s)"),
        r"\1*)",
    ),  # in a case
    (re.compile(r"(?m)(?<![$(])\(\((?!.*\)\))"), "( ("),
    (re.compile(r"(?m)^(\s*\w+=(?:\$\(\([^()]*\)\)|\$\([^()]*\))) 2>/dev/null"), r"\1"),
    (re.compile(r"\$(?=\\\))"), r"\\$"),
)


def parse(text: str) -> Node:
    return Parser(_LANGUAGE).parse(text.encode()).root_node


def source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def first_error(node: Node) -> str:
    """The start of the first statement that does not parse."""
    broken = next((child for child in node.children if child.has_error), node)
    return " ".join(source(broken).split())[:120]


def parse_script(text: str) -> tuple[Node, bytes]:
    """The tree, and the text that it describes."""
    text = _LEADING_BACKSLASH.sub(r"\1 ", text) + "\n"
    first = _parse_lines(text)
    if not first[0].has_error:
        return first
    for candidate in _rewritten(_fold_heredocs(text)):
        if (
            candidate != text
            and not (parsed := _parse_lines(candidate))[0].has_error
            and _folds_hold(*parsed)
        ):
            return parsed
    return first


def _parse_lines(text: str) -> tuple[Node, bytes]:
    """After a long pipeline, the grammar may take the next line for more arguments. A `;` stops that."""
    data = text.encode()
    root = Parser(_LANGUAGE).parse(data).root_node
    for _ in range(_MAX_PASSES if "|" in text else 0):
        if not (ends := sorted(filter(None, (missed_end(node, data) for node in _long_commands(root))))):
            break
        data = b";".join(data[start:end] for start, end in pairwise([0, *ends, len(data)]))
        root = Parser(_LANGUAGE).parse(data).root_node
    return root, data


def _long_commands(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.start_point.row != node.end_point.row:
            waiting += node.named_children
            if node.type == "command":
                yield node


def missed_end(command: Node, text: bytes) -> int | None:
    """Where a command really ends, if the grammar has run it on into the next line."""
    if text.find(b"\n", command.start_byte, command.end_byte + 1) in (-1, len(text) - 1):
        return None
    for one, other in pairwise(child for child in command.children if child.type != "comment"):
        if b"\n" in text[one.end_byte : other.start_byte + 1].replace(b"\\\n", b""):
            return one.end_byte
    return None


def _rewritten(text: str) -> Iterator[str]:
    """The text, then with each rewrite that applies, then with all of them."""
    yield (whole := text)
    for pattern, new in _REWRITES:
        if pattern.search(text):
            yield pattern.sub(new, text)
            whole = pattern.sub(new, whole)
    yield whole


def _fold_heredocs(text: str) -> str:
    """Each heredoc as a one-word here-string. The grammar fails on much that may share a heredoc's line."""
    lines = iter(text.split("\n"))

    def fold(match: re.Match[str]) -> str:
        body = []
        for line in lines:
            if (line.lstrip("\t") if match[1] else line) == match[3]:
                break
            body.append(line + "\n")
        return f"<<<{_FOLDED}{'q' if match[2] else 'x'}{''.join(body).encode().hex()}"

    return "\n".join(_HEREDOC.sub(fold, line) for line in lines)


def _folds_hold(root: Node, text: bytes) -> bool:
    """What looked like a heredoc was one, and not part of a string, a comment or a sum."""
    starts = (match.start() for match in re.finditer(b"<<<" + _FOLDED.encode(), text))
    nodes = (root.descendant_for_byte_range(start, start + 3) for start in starts)
    return all(node is not None and node.type == "<<<" for node in nodes)


def heredoc(node: Node) -> tuple[str, bool] | None:
    """The body of a heredoc, and whether the shell expands it. None for a real here-string."""
    if node.type == "herestring_redirect":
        folded = re.fullmatch(rf"{_FOLDED}([qx])((?:[0-9a-f]{{2}})*)", source(node.named_children[-1]))
        return folded and (bytes.fromhex(folded[2]).decode(errors="replace"), folded[1] == "x")
    parts = {child.type: source(child) for child in node.children if child.type.startswith("heredoc_")}
    return parts.get("heredoc_body", ""), not re.search(r"['\"\\]", parts.get("heredoc_start", ""))
