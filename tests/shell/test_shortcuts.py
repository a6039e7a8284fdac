"""Each quick way to an answer gives the same answer as the slow one."""

import os
from itertools import product

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentguard.actions.shell import posix, posix_tree
from agentguard.actions.shell.state import Shell

PROGRAMS = ["rm -r", "cat", "echo", "cd", "sh", "xargs rm", "git checkout", "mv"]
WORDS = [
    "a",
    "src",
    "~",
    "~/a",
    "'~'",
    '"$HOME"/b',
    "'$X'",
    '"$X y"',
    "-m='a; b'",
    "HEAD~2",
    "''",
    ".env",
    "2",
]
ENDINGS = ["", "", " > a", " >>~/b", " 2>/dev/null", " 2>&1", " < .env", " >a 2>&1", " >/dev/stderr"]
COMMANDS = st.tuples(
    st.sampled_from(PROGRAMS),
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=2),
    st.sampled_from(ENDINGS),
    st.sampled_from([" | ", " && ", "; ", " ; "]),
).map(lambda parts: " ".join([parts[0], *parts[1]]) + parts[2] + parts[3])


@settings(max_examples=600, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(COMMANDS, min_size=1, max_size=3))
def test_a_generated_plain_line_is_read_as_the_grammar_reads_it(project, grammar_alone, commands):
    project.write("src/a")
    line = "".join(commands) + "rm a"
    fast, slow = (Shell(project.workspace, "posix", project.workspace.cwd) for _ in range(2))
    posix.follow(fast, line, None)
    posix_tree.follow(slow, line, None)
    assert posix.is_plain(line)
    assert fast.trace.steps == slow.trace.steps, line


def test_resolving_a_path_never_differs_from_realpath(project):
    project.write("src/file")
    for name, target in {"out": project.home, "loop": "loop", "broken": "missing", "src/up": ".."}.items():
        (project.root / name).symlink_to(target)
    parts = ["src", "file", "out", "loop", "broken", "up", "missing", ".", "..", ""]
    for top, *rest in product([project.root, project.root.parent, "/"], parts, parts, parts):
        path = "/".join([str(top), *rest])
        assert project.workspace.real(path) == os.path.realpath(path), path
