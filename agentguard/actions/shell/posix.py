"""POSIX shells, by their syntax tree: statements, pipes and redirections."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from agentguard.actions.shell import disk
from agentguard.actions.shell.dispatch import is_listed
from agentguard.actions.shell.posix_grammar import first_error, heredoc, missed_end, parse_script, source
from agentguard.actions.shell.posix_words import Words
from agentguard.actions.shell.programs.network import connect
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import DOWNLOADED, SECRET, TOKEN, UNKNOWN, derived
from agentguard.types import Effect
from agentguard.types.steps import Risk

Stages = Sequence[tuple[Node, Sequence[Node]]]
"""Commands in a pipeline, each with its redirections."""

MAX_TURNS = 50
_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_WORDS = frozenset({"string", "concatenation", "expansion", "command_substitution", "process_substitution"})
_BRANCHES = frozenset({"if_statement", "elif_clause", "else_clause", "case_statement", "case_item"})
_LOOPS = frozenset({"while_statement", "c_style_for_statement"})
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)")


def follow(shell: Shell, text: str, stdin: str | None) -> str:
    root, parsed = parse_script(text)
    if root.has_error:
        shell.note(Effect.EXECUTE, Risk.UNPARSED, first_error(root))
    walker = _PosixWalker(shell, parsed, {})
    output = walker.visit(root, stdin)
    for name, function in list(walker.functions.items()):
        if not function.called:  # a host's shell may keep it for a later call
            walker.call(name, [UNKNOWN], None)
    return output


class _Function:
    def __init__(self, body: Node) -> None:
        self.body, self.called, self.running = body, False, False


class _PosixWalker:
    def __init__(self, shell: Shell, text: bytes, functions: dict[str, _Function]) -> None:
        self.shell, self.text, self.functions = shell, text, functions
        self.hidden: dict[str, str] = {}
        """The outer values of the running function's local variables."""

    @property
    def words(self) -> Words:
        return Words(self.shell, self.text, self._substitute)

    def _subshell(self) -> "_PosixWalker":
        return _PosixWalker(self.shell.child(), self.text, self.functions)

    def _substitute(self, node: Node) -> str:
        inner = self._subshell()
        children = node.named_children
        if len(children) == 1 and children[0].type == "file_redirect":  # $(< file)
            return inner._redirected(None, children, None) or UNKNOWN
        return inner._all(children, UNKNOWN if self.text.startswith(b">(", node.start_byte) else None)

    def _all(self, nodes: Sequence[Node], stdin: str | None) -> str:
        output = []
        for node in nodes:
            after = node.next_sibling
            background = after is not None and after.type == "&"
            output.append((self._subshell() if background else self).visit(node, stdin))
        return "".join(output)

    def visit(self, node: Node, stdin: str | None, redirects: Sequence[Node] = (), into: Stages = ()) -> str:
        """The grammar hangs `redirects`, and the pipes that lead `into` more commands, on a whole list.

        They belong to its last command, and are handed down to it.
        """
        kind = node.type
        children = node.named_children
        if kind == "list":
            return self._list(node, stdin, redirects, into)
        if kind == "pipeline":
            stages = [
                (each, redirects if each == children[-1] else ())
                for each in children
                if each.type != "comment"
            ]
            return self.visit(stages[0][0], stdin, stages[0][1], [*stages[1:], *into])
        if kind == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self.visit(
                body, stdin, [*(child for child in children if child != body), *redirects], into
            )
        if into:
            return self._pipe([(node, redirects), *into], stdin)
        if kind == "command":
            return self._redirected(node, [*(c for c in children if c.type in _REDIRECTS), *redirects], stdin)
        if kind == "redirected_statement":
            return self._redirected(None, [*children, *redirects], stdin)
        if redirects:
            return self._redirected(node, redirects, stdin)
        if kind == "subshell":
            return self._subshell()._all(children, stdin)
        if kind in _BRANCHES:
            with self.shell.perhaps():
                return self._all(children, stdin)
        if kind in _LOOPS:
            return self._repeat(children, stdin)
        if kind == "declaration_command":
            return self._declare(node)
        if kind == "for_statement":
            return self._loop(node, stdin)
        if kind == "variable_assignment":
            self._assign(node)
        elif kind == "unset_command":
            for name in self.words.split(children):
                self.shell.set(name, "")
        elif kind == "function_definition":
            self.functions[source(children[0])] = _Function(children[1])
            self._redirected(None, node.children_by_field_name("redirect"), None)
        elif kind in _WORDS:
            self.words.join(node)
        else:
            return self._all(children, stdin)
        return ""

    def _pipe(self, stages: Stages, stdin: str | None) -> str:
        """Settings that are filtered down to their names, or to a yes or no, show no secret."""
        start = len(self.shell.trace.steps)
        for stage, own in stages:
            stdin = self._subshell().visit(stage, stdin, own)
        if stdin == UNKNOWN and self._only_reads(start):
            self.shell.clear(start, disk.reads_settings)
        return stdin or ""

    def _only_reads(self, start: int) -> bool:
        steps = self.shell.trace.steps[start:]
        return all(step.effect is Effect.READ and step.command[:1] != ("tee",) for step in steps)

    def _list(self, node: Node, stdin: str | None, redirects: Sequence[Node], into: Stages) -> str:
        chain: list[Node] = []  # backwards
        while node.type == "list":
            node, *rest = (child for child in node.children if child.type != "comment")
            chain += reversed(rest)
        shell = self.shell
        cwd, variables, sure, may_fail = shell.cwd, dict(shell.variables), shell.sure, False
        output = self.visit(node, stdin)
        with shell.perhaps():
            while chain[1:]:
                operator, command = chain.pop(), chain.pop()
                leaves = source(command).startswith(("exit", "return"))
                if (
                    sure
                    and not shell.sure
                    and source(node).startswith("cd ")
                    and (operator.type == "&&" or leaves)
                ):
                    shell.sure, may_fail = True, may_fail or not leaves  # the rest runs only if `cd` worked
                elif operator.type == "||" and not leaves and source(command) != "true":
                    shell.doubt(cwd, variables)
                node, sure = command, shell.sure
                output += self.visit(command, stdin) if chain else self.visit(command, stdin, redirects, into)
        shell.sure &= not may_fail
        return output

    def _repeat(self, nodes: list[Node], stdin: str | None) -> str:
        """A later turn of a loop starts with what the first one left."""
        shell = self.shell
        cwd, variables = shell.cwd, dict(shell.variables)
        output = self._all(nodes, stdin)
        shell.doubt(cwd, variables)
        if cwd != shell.cwd or variables.items() - shell.variables.items():
            self._subshell()._all(nodes, stdin)
        return output

    def _declare(self, node: Node) -> str:
        children = [child for child in node.named_children if not source(child).startswith("-")]
        for child in children:
            if node.children[0].type in ("local", "declare", "typeset"):
                name = source(child).partition("=")[0]
                self.hidden.setdefault(name, self.shell.variables.get(name, UNKNOWN))
            if child.type == "variable_assignment":
                self._assign(child)
            elif "=" in (word := self._loaded(len(self.shell.trace.steps), self.words.join(child))):
                self.shell.assign(*word.split("=", 1))
        return "" if children else self.shell.run(["env"])

    def _loop(self, node: Node, stdin: str | None) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None:
            return self._all(node.named_children, stdin)
        values = self.words.split(node.children_by_field_name("value")) or [self.shell.get("@")]
        output = ""
        for value in values if len(values) <= MAX_TURNS else [derived(*values)]:
            self.shell.set(source(variable), value)
            output += self.visit(body, stdin)
        return output

    def _assign(self, node: Node) -> None:
        name, operator, *value = node.children
        start = len(self.shell.trace.steps)
        text = self._loaded(start, "".join(map(self.words.join, value)))
        variable = source(name).partition("[")[0]
        if name.type == "subscript" or operator.type == "+=":
            text = derived(text, self.shell.get(variable), self.visit(name, None))
        self.shell.assign(variable, text)

    def _loaded(self, start: int, text: str) -> str:
        """Taking settings into variables shows nothing, as with `source`. One that is picked out is a token."""
        steps = self.shell.trace.steps[start:]
        secrets = [step for step in steps if step.risk]
        if not (secrets and all(map(disk.reads_settings, secrets)) and self._only_reads(start)):
            return text
        self.shell.clear(start, disk.reads_settings)
        picked = any(step.command[:1] == ("grep",) and "-v" not in step.command for step in steps)
        return text.replace(SECRET, TOKEN) if picked else text

    def _redirected(self, body: Node | None, redirects: Sequence[Node], stdin: str | None) -> str:
        extra: list[Node] = []  # arguments that follow a redirection
        outputs: list[tuple[str, str]] = []
        then: list[Node] = []  # the grammar hangs the rest of a heredoc's line under the heredoc
        pending = list(redirects)
        for node in pending:
            if node.type == "heredoc_redirect":
                stdin = self._document(node)
                pending += node.children_by_field_name("redirect")
                extra += node.children_by_field_name("argument")
                then += [
                    c for c in node.children if c.type == "pipeline" or c == node.child_by_field_name("right")
                ]
            elif node.type == "herestring_redirect":
                stdin = self._document(node)
            elif targets := node.children_by_field_name("destination"):
                extra += targets[1:]
                operator = self.text[node.start_byte : targets[0].start_byte].decode(errors="replace").strip()
                target = self.words.join(targets[0])
                if socket := _SOCKET.match(target):
                    stdin = DOWNLOADED if "<" in operator or "&" in operator else stdin
                    outputs.append(("socket", socket[1]))
                elif operator.endswith("&") and (target.isdigit() or target == "-"):
                    continue
                elif operator.endswith("<"):
                    stdin = disk.read(self.shell, target)
                else:
                    outputs.append((operator, target))
        if body is None:
            output = stdin or ""
        else:
            output = self._command(body, extra, stdin) if body.type == "command" else self.visit(body, stdin)
        output = self._deliver(output, outputs, body)
        for node in then:
            piped = node.type == "pipeline" and node.children[0].type in ("|", "|&")
            output = self.visit(node, output) if piped else output + self.visit(node, None)
        return output

    def _deliver(self, output: str, outputs: list[tuple[str, str]], body: Node | None) -> str:
        """Send the output where it is redirected, and return what is left for a pipe."""
        left = output
        for operator, target in outputs:
            if operator == "socket":
                opens = body is not None and source(body).startswith("exec")
                connect(self.shell, target, output, risk=Risk.REMOTE_ACCESS if opens else None)
            else:
                errors = operator[:1] in "23456789"
                disk.write(self.shell, target, "" if errors else output, append=operator.endswith(">>"))
                left = left if errors or target.startswith("/dev/fd/") else ""
        return left

    def _document(self, node: Node) -> str:
        if (document := heredoc(node)) is None:
            return self.words.join(node.named_children[-1]) + "\n"
        body, expands = document
        return self.words.expand(body) if expands else body

    def _command(self, node: Node, extra: list[Node], stdin: str | None) -> str:
        children = node.children
        parts = [
            c
            for c in children
            if c.type not in _REDIRECTS and c.type not in ("variable_assignment", "subshell")
        ]
        words = self.words.split([*parts, *extra])
        if missed_end(node, self.text):
            self.shell.note(Effect.EXECUTE, Risk.UNPARSED, first_error(node))
        walker = self
        for child in children:
            if child.type == "variable_assignment":
                walker = self._subshell() if walker is self and words[:1] != ["read"] else walker
                walker._assign(child)
            elif child.type == "subshell":  # time ( ... )
                self.visit(child, stdin)
        if words and words[0] in self.functions:
            if is_listed(words[0]):  # the definition may have been skipped or undone
                walker.shell.run(words, stdin)
            return walker.call(words[0], words[1:], stdin)
        return walker.shell.run(words, stdin)

    def call(self, name: str, args: list[str], stdin: str | None) -> str:
        function = self.functions[name]
        if function.running:
            forks = re.search(rf"{re.escape(name)}\s*[|&]\s*(?:{re.escape(name)}|\}})", source(function.body))
            self.shell.note(Effect.EXECUTE, Risk.SYSTEM_CHANGE if forks else None)
            return UNKNOWN
        function.called = function.running = True
        self.shell.trace.spend()
        self.shell.set_arguments(args)
        inner = _PosixWalker(self.shell, self.text, self.functions)
        output = inner.visit(function.body, stdin)
        self.shell.variables |= inner.hidden
        self.shell.set_arguments([UNKNOWN])
        function.running = False
        return output
