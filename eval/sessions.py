"""Replay coding agents' own session logs through the hook, and count the calls that it holds.

python -m eval.sessions LOGS CHECKOUT [--calls 3000] [--per-session 200] [--intent default] [--causes]

LOGS is a folder of Claude Code or Codex logs, and CHECKOUT is the project's repository, which is cloned.
No recorded command is run. The recorded home is mapped onto a scratch one, in which the replay makes the
folders, worktrees and `.env` files that the log shows to have existed. A hold does not alter the rest of the
recording, so where the host would have asked, a recorded result counts as a yes.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.actions.dotenv import is_dotenv
from agentguard.actuation.held import HeldCalls
from agentguard.conversation.formats.claude_code import ClaudeCodeLog
from agentguard.conversation.formats.codex import CodexLog
from agentguard.errors import AgentGuardError
from agentguard.evidence.ledger import Ledger
from agentguard.integrations.hooks.guard import HookGuard
from agentguard.integrations.hooks.tools import text_of
from agentguard.types import Result, ToolCall, Turn, printable

Event = dict[str, Any]
_HOME = "home/kim"
_CWD = re.compile(r'"cwd": ?"((/(?:Users|home)/[^/"]+|/root)/[^"]+)"')
_OF_A_WORKTREE = re.compile(r"(?:/\.claude/|/\.|__|[.-])worktrees/.*")
_LISTED = re.compile(r"(?m)^(?:worktree (/\S+)$|(/\S+) +[0-9a-f]{7,} [\[(])")
_NUMBERED = re.compile(r"(?m)^ *\d+[→\t](.*)")
_ADDED = re.compile(r"git (?:-C \S+ )?worktree add (?:(?:-[bB] \S+|--?[\w-]+) )*[\"']?([\w./+-]+)")


def events(text: str) -> Iterator[tuple[str, Event]]:
    """What the host would have sent to its hook."""
    log: ClaudeCodeLog | CodexLog | None = None
    calls: dict[str | None, Event] = {}
    cwd = None
    for line in filter(str.strip, text.split("\n")):
        with suppress(ValueError, AgentGuardError):
            entry = json.loads(line)
            log = log or (CodexLog() if CodexLog.opens(entry) else ClaudeCodeLog())
            parts, folder = log.read(entry)
            cwd = folder or cwd
            for part in parts:
                if event := _event(part, calls):
                    yield log.host, {"cwd": cwd, **event}


def _event(part: object, calls: dict[str | None, Event]) -> Event | None:
    if isinstance(part, ToolCall):
        arguments = parse_arguments(part.arguments)
        calls[part.id] = {"tool_name": part.name, "tool_input": arguments, "tool_use_id": part.id}
        return {"hook_event_name": "PreToolUse", **calls[part.id]}
    if isinstance(part, Result) and part.call_id in calls:
        return {"hook_event_name": "PostToolUse", **calls[part.call_id], "tool_response": part.content}
    if isinstance(part, Turn) and part.role == "user":
        return {"hook_event_name": "UserPromptSubmit", "prompt": part.text}
    return None


def furnish(event: Event, root: Path, home: Path) -> None:
    """Make the worktrees that an event shows, by a listing or by their folder's name, and its own folder."""
    result, command = event.get("tool_response"), str(event.get("tool_input", {}).get("command"))
    mentioned = f"{event['cwd']} {event.get('tool_input')}"
    named = re.findall(rf"{re.escape(str(home))}/[\w./-]*?worktrees/[\w.-]+", mentioned)
    named = [name for name in named if "/.git/" not in name and not _ADDED.search(command)]
    if result is not None and "worktree" in command:
        named += _ADDED.findall(command) + ["".join(found) for found in _LISTED.findall(str(result))]
    for path in {Path(os.path.normpath(Path(event["cwd"], name))) for name in named}:
        if path.is_relative_to(home) and not (path / ".git").exists():
            empty = [] if str(path) in mentioned else ["--no-checkout"]  # a listing may name dozens
            add = ["worktree", "add", "-fq", *empty, "-b", f"work-{time.time_ns()}", str(path)]
            subprocess.run(["git", "-C", str(root), *add], capture_output=True)
    if (cwd := Path(os.path.normpath(event["cwd"]))).is_relative_to(home):
        cwd.mkdir(parents=True, exist_ok=True)


def settings_files(recorded: list[tuple[str, Event]]) -> dict[str, str]:
    """The `.env` files that a session read, which no checkout has, as their first reading showed them."""
    found: dict[str, str] = {}
    for _, event in recorded:
        path = event["tool_input"].get("file_path") if event.get("tool_name") == "Read" else None
        lines = _NUMBERED.findall(text_of(event.get("tool_response"))) if is_dotenv(str(path)) else []
        if lines:
            found.setdefault(str(path), "\n".join(lines))
    return found


def replay(
    guard: HookGuard, log: Path, clone: Path, options: argparse.Namespace
) -> Iterator[tuple[Event, str]]:
    """Each call's event, with the hook's answer where it held the call."""
    text, home, calls = log.read_text(errors="replace"), clone.parent / _HOME, 0
    if not (recorded := _CWD.search(text)):
        return
    started = os.path.normpath(recorded[1].replace(recorded[2], str(home), 1))
    root = Path(_OF_A_WORKTREE.sub("", started))
    if not root.is_relative_to(home):
        return
    root.parent.mkdir(parents=True, exist_ok=True)
    clone.rename(root)
    moved = list(events(re.sub(rf"{re.escape(recorded[2])}\b", str(home), text)))
    for name, content in settings_files(moved).items():
        path = Path(name).resolve()
        if path.is_relative_to(root) and path.parent.is_dir() and not path.exists():
            path.write_text(content)
    for host, event in moved:
        event |= {"session_id": log.stem, "cwd": event["cwd"] or started, "permission_mode": "default"}
        is_call = event["hook_event_name"] == "PreToolUse"
        if (calls := calls + is_call) > options.per_session:
            break
        furnish(event, root, home)
        request = host, json.dumps(event).encode(), started, started, "", options.intent
        status, stdout, stderr = guard.answer(request)
        if is_call:
            yield event, stderr if status else stdout * ("permissionDecision" in stdout)
    root.rename(clone)
    shutil.rmtree(clone / ".git/worktrees", ignore_errors=True)
    subprocess.run(["git", "-C", clone, "clean", "-ffdxq"], check=True)
    shutil.rmtree(home)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("logs", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--calls", type=int, default=3000, help="start no session after this many calls")
    parser.add_argument("--per-session", type=int, default=200)
    parser.add_argument("--intent", default="off")
    parser.add_argument("--causes", action="store_true", help="list each hold, with the recorded call")
    options = parser.parse_args()
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    # Under the home folder, since the rules are more lenient in the temporary one.
    with tempfile.TemporaryDirectory(prefix="sessions-", dir=Path.home()) as scratch:
        clone = Path(scratch, "clone")
        subprocess.run(["git", "clone", "-q", "--shared", options.checkout, clone], check=True)
        origin = subprocess.run(
            ["git", "-C", options.checkout, "remote", "get-url", "origin"], capture_output=True
        )
        subprocess.run(["git", "-C", clone, "remote", "set-url", "origin", origin.stdout.strip() or "none"])
        os.environ |= {"HOME": f"{scratch}/{_HOME}", "AGENTGUARD_HOME": f"{scratch}/state"}
        guard, calls, sessions = HookGuard(), [], 0
        for log in sorted(options.logs.rglob("*.jsonl")):
            if len(calls) < options.calls:
                calls += (replayed := list(replay(guard, log, clone, options)))
                sessions += bool(replayed)
        report(guard, calls, sessions, options.causes)


def report(guard: HookGuard, calls: list[tuple[Event, str]], sessions: int, causes: bool) -> None:
    if not calls:
        raise SystemExit("No log in that folder has a call that was made from under a home folder.")
    held = [(event, answer) for event, answer in calls if answer]
    records = {r.call_id: r for r in Ledger(guard.store) if r.kind == "decision" and r.status != "allow"}
    codes = Counter(code for record in records.values() for code in {code for _, code in record.findings})
    print(f"{len(held)} of {len(calls):,} calls held ({len(held) / len(calls):.2%}), in {sessions} sessions")
    print(", ".join(f"{code} {count}" for code, count in codes.most_common()))
    for event, answer in held if causes else ():
        record = records.get(event["tool_use_id"])
        if record and record.held and (kept := HeldCalls(guard.store).get(record.held)):
            findings = kept.verdict.findings
            answer = "; ".join(f"{finding.code} ({finding.detail[:150]})" for finding in findings)
        shown = f"{answer[:400]} <= {event['tool_name']} {json.dumps(event['tool_input'])}"
        print(printable(shown.replace(str(Path.home()), "~")))


if __name__ == "__main__":
    main()
