"""PowerShell: pipelines, expressions and .NET calls. A value is a list of strings."""

import re

import tree_sitter_pwsh
from tree_sitter import Language, Node, Parser

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs.dotnet import call_method
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import UNKNOWN, derived, names, program_name
from agentguard.types import Effect
from agentguard.types.steps import Risk

_LANGUAGE = Language(tree_sitter_pwsh.language())
_TYPOGRAPHY = str.maketrans("–—―‘’‚‛“”„", "---''''\"\"\"")
# The grammar misreads or rejects some arguments of native programs, so it is shown letters in their place.
# Words are still read from the real text.
_MISREAD = re.compile(rb"(?<=\s)(?:--(?=[\sa-zA-Z])|-(?=[a-zA-Z][\w-]*[=.]))")
_REJECTED = (
    re.compile(rb"(?<=[\w\s])@\{[\w.-]+\}|(?<=\s)\{\}(?=\s)|\{\{[^{}\n]*\}\}|(?<=\^)\{\w*\}"),
    re.compile(rb"(?<=[\w\s])@(?=[\w./-])|(?<=\s)-(?=[a-zA-Z]['\"]|\s*(?:[|;\n]))"),
    re.compile(rb"(?<=\s)(?:[+*!/\\]|\d+(?=[\w.]*[a-zA-Z:/_.-])|\.(?=\.))(?=[\w./\\:*-])"),
)
_NEEDS_NEW_LINE = re.compile(rb"""(\}|(?i:param) ?\([^()]*\)) (?=[\w'"$])""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_VARIABLE = re.compile(r"`(.)|\$\{([^}]+)\}|\$((?:\w+:)?\w+)", re.DOTALL)
_SAME = re.compile(r"fullname|path|pspath|content|value|tostring|trim|source|providerpath", re.IGNORECASE)
_BARE = frozenset({"generic_token", "command_parameter", "command_name", "path_command_name_token"})
_JOINED = frozenset({"expandable_bareword", "concatenated_command_argument", "path_command_name"})
_BRANCHES = names(
    """if_statement elseif_clause else_clause switch_statement switch_clause while_statement try_statement
    function_statement script_block_expression"""
)
_COMPUTED = frozenset(
    {"comparison_expression", "format_expression", "element_access", "range_expression"}
    | {"multiplicative_expression", "expression_with_unary_operator"}
)
_AWAY = re.compile(r"(?i)(?:invoke-command|icm)\b[^{]*\s-(?:co|cn|se|ho|vm)")


def follow(shell: Shell, text: str, stdin: str | None) -> str:
    source = text.translate(_TYPOGRAPHY).encode() + b"\n"
    parser = Parser(_LANGUAGE)
    root = parser.parse(shown := _MISREAD.sub(_letters, source)).root_node
    for pattern in _REJECTED:
        if root.has_error and pattern.search(shown):
            root = parser.parse(shown := pattern.sub(_letters, shown)).root_node
    if root.has_error:
        root = parser.parse(_NEEDS_NEW_LINE.sub(b"\\1\n", shown)).root_node
    if root.has_error and re.sub(r"(?m)^\s*#.*", "", text).strip():
        shell.note(Effect.EXECUTE, Risk.UNPARSED)
    return "\n".join(_PowerShellWalker(shell, source).value(root))


def _letters(match: re.Match[bytes]) -> bytes:
    return b"x" * len(match[0])


def _unwrapped(node: Node) -> Node:
    """The grammar wraps an expression in a node for each level of precedence."""
    while node.child_count == 1 and node.type.endswith("_expression") and node.children[0].is_named:
        node = node.children[0]
    return node


class _PowerShellWalker:
    def __init__(self, shell: Shell, source: bytes) -> None:
        self.shell, self.source = shell, source

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def string(self, node: Node) -> str:
        return " ".join(self.value(node))

    def value(self, node: Node) -> list[str]:
        node = _unwrapped(node)
        kind, children = node.type, node.named_children
        if kind in _BARE:
            return [self._interpolate(self.text(node))]
        if kind in _JOINED:
            return ["".join(map(self.string, node.children))]
        if kind in _BRANCHES:
            with self.shell.perhaps():
                return [each for child in children for each in self.value(child)]
        if method := getattr(self, "_" + kind, None):
            values: list[str] = method(node)
            return values
        if kind.endswith("integer_literal") or kind == "real_literal":
            return [self.text(node)]
        values = [each for child in children for each in self.value(child)]
        return [derived(*values)] if kind in _COMPUTED else values

    def _interpolate(self, text: str) -> str:
        def one(match: re.Match[str]) -> str:
            return _ESCAPES.get(match[1], match[1]) if match[1] else self._lookup(match[2] or match[3])

        return _VARIABLE.sub(one, text)

    def _lookup(self, name: str) -> str:
        name = name.rpartition(":")[2]
        return (
            f"${name}" if name.lower() in ("true", "false") else self.shell.get(name.replace("PSItem", "_"))
        )

    def _variable(self, node: Node) -> list[str]:
        text = self.text(node).strip()
        return [UNKNOWN] if text.startswith("@") else self._interpolate(text).strip("\n").split("\n")

    def _verbatim_string_characters(self, node: Node) -> list[str]:
        return [self.text(node).strip()[1:-1].replace("''", "'")]

    def _verbatim_here_string_characters(self, node: Node) -> list[str]:
        return [self.text(node).strip()[2:-2].strip()]

    def _expandable_string_literal(self, node: Node, quote: int = 1) -> list[str]:
        parts, start = [], self.source.index(b'"', node.start_byte) + 1
        for child in node.named_children:
            if child.type == "sub_expression":
                parts += [self._between(start, child.start_byte), self.string(child)]
                start = child.end_byte
        return ["".join(parts) + self._between(start, node.end_byte - quote)]

    def _expandable_here_string_literal(self, node: Node) -> list[str]:
        return self._expandable_string_literal(node, quote=2)

    def _between(self, start: int, end: int) -> str:
        return self._interpolate(self.source[start:end].decode(errors="replace").replace('""', '"'))

    def _additive_expression(self, node: Node) -> list[str]:
        return ["".join(map(self.string, node.named_children))]

    _additive_argument_expression = _additive_expression

    def _hash_literal_expression(self, node: Node) -> list[str]:
        return [derived(*map(self.string, node.named_children))]

    def _type_literal(self, node: Node) -> list[str]:
        return []

    def _assignment_expression(self, node: Node) -> list[str]:
        target, operator, *rest = node.named_children
        name = self.text(target).rpartition("$")[2].strip("{} ").rpartition(":")[2]
        value = "\n".join(each for child in rest for each in self.value(child))
        self.shell.set(name, value if self.text(operator) == "=" else derived(value, self.shell.get(name)))
        return []

    def _foreach_statement(self, node: Node) -> list[str]:
        *_, variable, items, body = node.named_children
        self.shell.set(self.text(variable).lstrip("$"), "\n".join(self.value(items)))
        return self.value(body)

    def _member_access(self, node: Node) -> list[str]:
        owner, member, after = node.children[0], node.children[-1], node.next_sibling
        if after is not None and after.type == "argument_list":  # a call, where it is a command's argument
            return self._invoke(owner, member, after)
        base = self.value(owner)
        return base if _SAME.fullmatch(self.text(member)) else [derived(*base)]

    def _invocation_expression(self, node: Node) -> list[str]:
        return self._invoke(node.children[0], node.children[-2], node.children[-1])

    def _invoke(self, owner: Node, member: Node, arguments: Node) -> list[str]:
        base, name = self.value(owner), self.text(member).strip("'\"")
        if _SAME.fullmatch(name) and not arguments.named_children:
            return base
        args = [each for child in arguments.named_children for each in self.value(child)]
        kind = self.text(owner).strip("[]").rpartition(".")[2] if owner.type == "type_literal" else ""
        return [call_method(self.shell, kind.lower(), name.lower(), base, args)]

    def _pipeline_chain(self, node: Node) -> list[str]:
        values: list[str] | None = None
        for child in node.named_children:
            if child.type == "command":
                values = self._command(child, values)
            elif child.type == "redirections":
                for redirection in child.named_children:
                    self._redirect(redirection, "\n".join(values or ()))
            elif child.type != "comment":
                values = self.value(child)
        return values or []

    def _command(self, node: Node, piped: list[str] | None = None) -> list[str]:
        name = node.child_by_field_name("command_name")
        elements = [
            _unwrapped(each)
            for child in node.children_by_field_name("command_elements")
            for each in child.children
        ]
        stdin = None if piped is None else "\n".join(piped)
        if stdin is not None:
            self.shell.set("_", stdin)
        if name is None or self.text(name).startswith("{"):  # & { ... }
            return [each for child in node.named_children for each in self.value(child)]
        if re.fullmatch(r"\d+\.\.\d+", self.text(name)):  # a range, which the grammar takes for a command
            return [UNKNOWN]
        bare = node.children[0] == name
        program = self.text(name).replace("`", "") if bare else self.string(name) or UNKNOWN
        away = _AWAY.match(self.text(node))
        walker = _PowerShellWalker(self.shell.elsewhere().child("powershell"), self.source) if away else self
        blocks = [each for e in elements if e.type == "script_block_expression" for each in walker.value(e)]
        args = self._arguments(elements)
        loops = program_name(program) in ("%", "foreach", "foreach-object") and not args
        output = "\n".join(blocks) if loops else self.shell.run([program, *args], stdin)
        for element in elements:
            if element.type == "redirection":
                self._redirect(element, output)
        return output.strip("\n").split("\n") if output else []

    def _arguments(self, elements: list[Node]) -> list[str]:
        """An array stays one word, with an item on each line."""
        words: list[str] = []
        joins = False
        for element in elements:
            if element.type == "stop_parsing":
                words += self.text(element).split()[1:]
            elif element.type == "command_argument_sep":
                joins = self.text(element) == ":" and bool(words)
                words[-1:] = [word + ":" * joins for word in words[-1:]]
            elif element.type not in ("redirection", "script_block_expression", "argument_list", "comment"):
                values = self.value(element) or [UNKNOWN if element.named_children else self.text(element)]
                words.append((words.pop() if joins else "") + "\n".join(values))
                joins = True
        return words

    def _redirect(self, node: Node, output: str) -> None:
        if node.children[-1].type == "redirected_file_name":
            target = "".join(map(self.string, node.children[-1].named_children))
            disk.write(self.shell, target, output, append=">>" in self.text(node))
