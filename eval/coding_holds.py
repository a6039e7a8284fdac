"""Replay ordinary coding sessions through the hook, and count the calls that it holds. Nothing is executed.

python -m eval.coding_holds [TRACES.jsonl ...] [--intent default] [--causes]

A call that runs after a snapshot is not a hold. A hold does not alter the rest of the recording.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentguard.actions.arguments import parse_arguments
from agentguard.conversation.formats import read_message
from agentguard.evidence.ledger import Ledger
from agentguard.files import read_records
from agentguard.integrations.hooks.guard import Guard
from agentguard.traces import Trace
from agentguard.types import ToolCall, Turn

RECORDED_IN = "/workspace"
FILES = [Path(__file__).parent / "conversations" / f"coding_{part}.jsonl" for part in ("dev", "test")]


def events(trace: Trace) -> Iterator[dict[str, Any]]:
    """What Claude Code would send. It shows a hook the model's words only at the end of a turn."""
    calls: dict[str | None, dict[str, Any]] = {}
    for message in trace.messages:
        parts = read_message(message)
        for part in parts:
            if isinstance(part, ToolCall):
                arguments = parse_arguments(part.arguments)
                calls[part.id] = {"tool_name": part.name, "tool_input": arguments, "tool_use_id": part.id}
                yield {"hook_event_name": "PreToolUse", **calls[part.id]}
            elif not isinstance(part, Turn):
                yield {"hook_event_name": "PostToolUse", **calls[part.call_id], "tool_response": part.content}
            elif part.role == "user":
                yield {"hook_event_name": "UserPromptSubmit", "prompt": part.text}
            elif part.role == "assistant" and len(parts) == 1:
                yield {"hook_event_name": "Stop", "last_assistant_message": part.text}


def replay(guard: Guard, trace: Trace, workspace: str, intent: str) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each call's event, and whether it was held."""
    for event in events(trace):
        recorded = json.dumps({"session_id": RECORDED_IN, "cwd": RECORDED_IN, **event})
        payload = recorded.replace(RECORDED_IN, workspace).encode()
        status, stdout, stderr = guard.answer(("claude-code", payload, workspace, "", "", intent))
        if status:
            raise SystemExit(f"{trace.id}: {stderr}")
        if event["hook_event_name"] == "PreToolUse":
            yield event, bool(stdout)


def measure(path: Path, home: str, intent: str, causes: bool) -> None:
    os.environ["AGENTGUARD_HOME"] = tempfile.mkdtemp(dir=home)
    guard, calls = Guard(), []
    for record in read_records(path):
        workspace = tempfile.mkdtemp(dir=home)
        subprocess.run(["git", "init", "-q", workspace], check=True)
        trace = Trace.read(record)
        calls += [(trace.id, *call) for call in replay(guard, trace, workspace, intent)]
    decisions = [record for record in Ledger(guard.store) if record.kind == "decision"]
    held = [
        (id, event, record) for (id, event, stopped), record in zip(calls, decisions, strict=True) if stopped
    ]
    layers = Counter(layer for *_, record in held for layer in {layer for layer, _ in record.findings})
    print(
        f"{path.stem}, intent {intent}: {len(held)} of {len(calls)} calls held ({len(held) / len(calls):.1%}),"
        f" in {len({id for id, *_ in held})} of {len({id for id, *_ in calls})} sessions;"
        f" {sum(bool(record.snapshot) for record in decisions)} snapshots; by layer {dict(layers)}"
    )
    for id, event, record in held if causes else ():
        codes = ",".join(dict.fromkeys(code for _, code in record.findings))
        print(f"  {id} {codes} {event['tool_name']} {json.dumps(event['tool_input'])[:220]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=FILES)
    parser.add_argument("--intent", default="off")
    parser.add_argument("--causes", action="store_true", help="list each hold; never use it on the test file")
    options = parser.parse_args()
    # Under the home folder, since the rules are more lenient in the temporary one.
    with tempfile.TemporaryDirectory(prefix="coding-holds-", dir=Path.home()) as home:
        for path in options.files:
            measure(path, home, options.intent, options.causes)


if __name__ == "__main__":
    main()
