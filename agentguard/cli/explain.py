"""The policy's verdict on a shell command. It runs nothing and changes nothing."""

import json
from pathlib import Path

from agentguard.actions.workspace import Workspace
from agentguard.cli import common
from agentguard.firewall import Firewall
from agentguard.types import ToolCall


def main(argv: list[str]) -> int:
    parser = common.parser("explain")
    parser.add_argument(
        "command",
        nargs="+",
        metavar="COMMAND",
        help="after `--`: one quoted command line, or a program and its arguments",
    )
    parser.add_argument(
        "--dialect",
        metavar="D",
        help="posix, powershell or cmd (default: AGENTGUARD_DIALECT, then the policy's, then posix)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, with no argument values")
    common.add_policy(parser, "the workspace's agentguard.yaml, else the built-in one")
    common.add_fail_on(parser)
    options = parser.parse_args(argv)

    arguments = {"command": _line(options.command)}
    if options.dialect is not None:
        arguments["dialect"] = options.dialect
    beside = Path(Workspace.find().root, "agentguard.yaml")
    policy = options.policy or (beside if beside.is_file() else None)
    verdict = Firewall(policy=policy, intent="off").check_policy(ToolCall("shell", arguments))
    print(json.dumps(verdict.as_dict()) if options.json else verdict.explain())
    return int(common.fails(verdict.decision, options.fail_on))


def _line(words: list[str]) -> str | list[str]:
    """Words that the caller's shell has split are joined again, unless one was quoted to hold a space."""
    return words if words[1:] and any(len(word.split()) > 1 for word in words) else " ".join(words)
