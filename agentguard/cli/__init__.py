"""The command line. Each command is a module with `main(argv) -> int`, imported only when it runs."""

import sys

COMMANDS = {
    "demo": "Watch a few attacks and honest calls go through all four layers",
    "scan": "Judge every tool call in recorded conversations",
    "report": "Group what was held, and offer the policy lines that would quiet it",
    "bench": "Run the benchmark of 6 actions by 4 origins",
    "probe": "Train, evaluate or calibrate an intent probe",
    "init": "Draft a policy from tool schemas or an MCP server",
    "explain": "Judge a shell command without running it",
    "hook": "Answer a coding agent's hook event",
    "install": "Add the hook to a coding agent's settings, or remove it",
    "doctor": "Prove that an installed hook denies",
    "proxy": "Guard MCP servers",
    "gateway": "Guard any agent, by standing between it and its model",
    "serve": "Run the HTTP service",
    "console": "Serve the page on which people answer held calls",
    "approvals": "List, show, approve or deny held calls",
    "log": "List, export, verify or trim the ledger",
    "webhook": "Send a test message to the webhook that announces held calls",
    "undo": "Bring back what an agent's last call overwrote or removed",
    "trash": "List, restore or purge snapshots",
}


def main(argv: list[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name not in COMMANDS:
        return _overview(name)
    from agentguard.errors import AgentGuardError

    try:
        status: int = __import__(f"agentguard.cli.{name}", fromlist=["main"]).main(rest)
    except AgentGuardError as error:
        from agentguard.types import printable

        print(f"agentguard {name}:", *map(printable, str(error).split("\n")), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        sys.stderr.close()  # the reader has gone, as with `| head`
        return 141
    return status


def _overview(word: str) -> int:
    if word == "--version":
        from agentguard import __version__

        print(__version__)
        return 0
    asked = word in ("-h", "--help")
    lines = ["usage: agentguard COMMAND [--help]", "", "A firewall for AI agents' tool calls.", ""]
    lines += [f"  {name:<11}{summary}" for name, summary in COMMANDS.items()]
    if not asked:
        lines += ["", f"Unknown command {word!r}."]
    print("\n".join(lines), file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
