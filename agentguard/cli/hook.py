"""agentguard hook: answer one event from a coding agent. Whatever goes wrong, the answer is no."""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which costs 3 ms
import os
import sys

from agentguard.integrations.hooks import client, variables

HOSTS = ("claude-code", "codex", "gemini", "cursor", "deepseek")
_DEFAULTS = {"--host": "", "--policy": "", "--intent": "", "--deadline": "25"}


def main(argv: list[str]) -> int:
    watch, payload = "--watch" in argv, b""
    argv = [word for word in argv if word != "--watch"]
    options = _DEFAULTS | dict(zip(argv[::2], argv[1::2], strict=False))
    usual = options.keys() == _DEFAULTS.keys() and len(argv) % 2 == 0 and "--deadline" not in argv
    if not (usual and options["--host"] in HOSTS):
        options = _parse(argv)
    host, deadline = options["--host"], float(options["--deadline"])

    def give_up(*_: object) -> None:
        try:
            _write(
                reply := _failure(
                    host, payload, f"It took longer than {deadline:g} seconds. Try again.", watch
                )
            )
            os._exit(reply[0])
        finally:
            os._exit(2)

    _signal.signal(_signal.SIGALRM, give_up)
    _signal.setitimer(_signal.ITIMER_REAL, deadline)
    try:
        payload = sys.stdin.buffer.read()
        request = _request(options, payload, watch)
        variables.drop_from_workspace(*request[2:4])
        reply = client.answer(request) or _answer_here(request)
    except BaseException as error:  # any status but 2 would let the call run
        reply = _failure(host, payload, f"It raised {type(error).__name__}. Run `agentguard doctor`.", watch)
    _signal.setitimer(_signal.ITIMER_REAL, 0)
    _write(reply)
    return reply[0]


def _answer_here(request: client.Request) -> client.Reply:
    from agentguard.integrations.hooks.guard import HookGuard

    return HookGuard().answer(request)


def _request(options: dict[str, str], payload: bytes, watch: bool) -> client.Request:
    policy, intent = options["--policy"], options["--intent"]
    try:
        cwd = os.getcwd()
    except FileNotFoundError:  # the agent has removed it
        cwd = ""
    return (
        options["--host"],
        payload,
        cwd,
        os.environ.get("CLAUDE_PROJECT_DIR", ""),
        policy and os.path.abspath(policy),
        os.path.abspath(intent) if intent.endswith(".safetensors") else intent,
        watch,
    )


def _failure(host: str, payload: bytes, cause: str, watch: bool) -> client.Reply:
    from agentguard.integrations.hooks.replies import failure

    return failure(host, payload, cause, watching=watch)


def _write(reply: client.Reply) -> None:
    for stream, text in zip((sys.stdout, sys.stderr), reply[1:], strict=True):
        stream.write(text)
        stream.flush()


def _parse(argv: list[str]) -> dict[str, str]:
    """Help, errors and the rarer spellings. Importing argparse would add a third to every hook's time."""
    from agentguard.cli import common

    parser = common.parser("hook")
    parser.add_argument("--host", required=True, choices=HOSTS, help="whose JSON is on stdin")
    parser.add_argument(
        "--policy", metavar="FILE", help="default: the workspace's agentguard.yaml, else the built-in policy"
    )
    common.add_intent(parser)
    parser.add_argument(
        "--watch", action="store_true", help="let every call run, and record what would be held"
    )
    parser.add_argument(
        "--deadline",
        type=float,
        default=_DEFAULTS["--deadline"],
        metavar="SECONDS",
        help="deny after this long; keep it under the host's time-out (default: %(default)s)",
    )
    options = parser.parse_args(argv)
    if options.watch:
        parser.error("write --watch in full")
    if not 0 < options.deadline <= 3600:
        parser.error("--deadline is above 0 and at most 3600")
    return {f"--{name}": str(value or "") for name, value in vars(options).items()}
