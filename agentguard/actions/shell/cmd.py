"""cmd.exe.

The batch grammar reads `set a=b & del x` as one assignment, and rejects `.\\tool`, `C:\\tool` and
`for %i`. So it is given the line's outline, with each simple command replaced by a number.
"""

import re

import tree_sitter_batch
from tree_sitter import Language, Node, Parser

from agentguard.actions.shell import disk
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import UNKNOWN, derived
from agentguard.types import Effect
from agentguard.types.steps import Risk

_LANGUAGE = Language(tree_sitter_batch.language())
_TEXT = r'(?:"[^"\n]*"|[^\s"=])+'
_OUTLINE = re.compile(
    rf"""[ \t@,;]*(?:
      (?P<comment>(?:rem(?=\s)|:)[^\n]*)
    | (?P<operator>&&|\|\||[&|()\n]|else(?=[\s(]))
    | (?P<condition>if\s+(?:/i\s+)?(?:not\s+)?
        (?:(?:exist|defined|errorlevel)\s+{_TEXT}|{_TEXT}(?:\s*==\s*|\s+(?:equ|neq|lss|leq|gtr|geq)\s+){_TEXT}))
    | (?P<loop>for\s+(?P<options>(?:[^%\n]|%\w\w+%)*?)%%?(?P<variable>\w)\s+in\s*\((?P<items>.*?)\)\s*do\b)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_COMMAND = re.compile(r'(?:\^.|"[^"\n]*"?|>&\d|[^&|\n])+', re.DOTALL)
_COMMAND_IN_BLOCK = re.compile(r'(?:\^.|"[^"\n]*"?|>&\d|[^&|\n)])+', re.DOTALL)
_WORD = re.compile(r'(\d?>&\d|\d?>>?|<)|((?:\^.|"[^"]*"?|[^\s<>"])+)', re.DOTALL)
_VARIABLE = re.compile(
    r"%%?~?[fdpnxs]*([a-zA-Z])(?![\w%])|%([\w()]+)(:[^%\s]*)?%|!(\w+)!|%~\w*\d|%[1-9*](?!\w)"
)
_GLUED = re.compile(
    r"(rd|rmdir|del|erase|cd|dir|echo|cmd|format|copy|move|type)[,;=]*([/\\].*|\.\.?|(?<=[,;=]).+)",
    re.IGNORECASE,
)


def follow(shell: Shell, text: str, stdin: str | None) -> str:
    outline, parts = _outline(text.replace("\r\n", "\n"))
    root = Parser(_LANGUAGE).parse(outline.encode()).root_node
    if root.has_error:
        shell.note(Effect.EXECUTE, Risk.UNPARSED)
    return _visit(shell, root, parts, stdin)


def _outline(text: str) -> tuple[str, list[re.Match[str]]]:
    outline: list[str] = []
    parts: list[re.Match[str]] = []
    start = depth = 0
    while start < len(text):
        match = _OUTLINE.match(text, start)
        if match is None or (match["operator"] == ")" and not depth):
            match = (_COMMAND_IN_BLOCK if depth else _COMMAND).match(text, start)
            assert match is not None  # every other character is an operator
            if match[0].strip():
                outline += ["&"] * (outline[-1:] == [")"]) + [f"c{len(parts)}"]
                parts.append(match)
        elif operator := match["operator"]:
            depth += (operator == "(") - (operator == ")")
            outline.append(operator.lower())
        elif match["condition"]:
            outline.append("if exist x")
        elif match["loop"]:
            outline.append(f"for %%i in (c{len(parts)}) do")
            parts.append(match)
        start = match.end()
    return re.sub(r"& (?=\n|\))", "", " ".join([*outline, "\n"])), parts


def _visit(shell: Shell, node: Node, parts: list[re.Match[str]], stdin: str | None) -> str:
    children = node.named_children
    if node.type == "cmd":
        return "".join(
            _command(shell, parts[int(n)][0], stdin) for n in re.findall(rb"c(\d+)", node.text or b"")
        )
    if node.type == "for_stmt":
        header = parts[int(re.findall(rb"c(\d+)", node.text or b"")[0])]
        output = ""
        for item in _items(shell, header):
            shell.set("%" + header["variable"], item)
            output += _visit(shell, children[-1], parts, stdin)
        return output
    if node.type == "pipe_stmt":
        for child in children:
            stdin = _visit(shell.child(), child, parts, stdin)
        return stdin or ""
    if node.type == "if_stmt" or (node.type == "cond_exec" and node.children[1].type == "||"):
        with shell.perhaps():
            return "".join(_visit(shell, child, parts, stdin) for child in children)
    return "".join(_visit(shell, child, parts, stdin) for child in children)


def _items(shell: Shell, header: re.Match[str]) -> list[str]:
    options, items = _words(shell, header["options"]), header["items"].strip()
    switches = [option.lower() for option in options]
    if "/f" in switches:
        if items[:1] in ("'", "`"):
            return shell.child().script(re.sub(r"\^(.)", r"\1", items[1:-1])).split("\n")[:1] or [UNKNOWN]
        return [derived(*(disk.read(shell, word) for word in _words(shell, items)))]
    if "/r" in switches:
        top = next((option for option in options if not option.startswith("/")), ".")
        return [f"{top}/**/{word}" for word in _words(shell, items)]
    return [UNKNOWN] if "/l" in switches else _words(shell, items.replace(",", " "))


def _command(shell: Shell, original: str, stdin: str | None) -> str:
    words: list[str] = []
    outputs: list[tuple[str, str]] = []
    operator = ""
    text = _expand(shell, original.lstrip(" \t@,;"))
    for redirect, word in _WORD.findall(text):
        if redirect:
            operator = "" if "&" in redirect else redirect
            continue
        if operator == "<":
            stdin = disk.read(shell, _unquote(word))
        elif operator:
            outputs.append((operator, _unquote(word)))
        else:
            words.append(_unquote(word))
        operator = ""
    if len(words) > 1 and words[0].lower() == "call" and "%%" in original:  # it expands the line again
        words = _words(shell, original.replace("%%", "%"))
    if words and (glued := _GLUED.fullmatch(words[0])):
        words[:1] = glued.groups()
    if len(words) > 1 and words[0].lower() == "set":
        name, equals, value = " ".join(word for word in words[1:] if not word.startswith("/")).partition("=")
        if equals:
            shell.set(name, UNKNOWN if words[1].startswith("/") else value)
            words = []
    output = shell.run(words, stdin)
    for operator, target in outputs:
        disk.write(shell, target, output, append=operator.endswith(">>"))
    return output


def _words(shell: Shell, text: str) -> list[str]:
    return [_unquote(word) for _, word in _WORD.findall(_expand(shell, text)) if word]


def _unquote(word: str) -> str:
    return re.sub(r'\^\n|\^(.)|"([^"]*)"?', r"\1\2", word)


def _expand(shell: Shell, text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1]:
            return shell.variables.get("%" + match[1].upper(), match[0])
        found = shell.get(match[2] or match[4] or "")
        return derived(found) if match[3] else found

    return _VARIABLE.sub(value, text)
