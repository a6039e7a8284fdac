"""Count the tool results of recorded coding sessions that redaction changes. Nothing is executed or kept.

python eval/secret_precision.py GIT_DIRECTORY ... [--sessions 40] [--skip 0] [--show]

Each directory has Claude Code's or Codex's logs, named full.jsonl, on the branch entire/checkpoints/v1.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from typing import Any

from agentguard.secrets import find_secrets

BRANCH = "entire/checkpoints/v1"


def git(directory: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", directory, *arguments], capture_output=True, check=True).stdout


def logs(directory: str) -> list[str]:
    """The ids of the logs that the directory really holds, whose order is as good as random."""
    rows = [line.split() for line in git(directory, "ls-tree", "-rl", BRANCH).decode().splitlines()]
    return sorted({row[2] for row in rows if row[-1].endswith("full.jsonl") and row[3].isdigit()})


def results(log: bytes) -> Iterator[tuple[str, str]]:
    """Each result's call id and text."""
    for line in log.splitlines():
        if b"tool_result" not in line and b"_call_output" not in line:
            continue
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        blocks = entry.get("message", {}).get("content") or [entry.get("payload", {})]
        for block in blocks if isinstance(blocks, list) else ():
            if id := block.get("tool_use_id") or ("output" in block and block.get("call_id")):
                yield id, text_of(block.get("content") or block.get("output") or "")


def text_of(content: Any) -> str:
    return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else str(content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", nargs="+")
    parser.add_argument("--sessions", type=int, default=40, help="logs to count from each directory")
    parser.add_argument("--skip", type=int, default=0, help="leave out the results of this many first")
    parser.add_argument("--show", action="store_true", help="print each distinct find in its line")
    options = parser.parse_args()
    for directory in options.directories:
        seen, shown, count, changed = set(), set(), 0, 0
        for number, blob in enumerate(logs(directory)[: options.skip + options.sessions]):
            for id, text in results(git(directory, "cat-file", "blob", blob)):
                fresh = id not in seen and number >= options.skip  # a later log repeats an earlier one
                seen.add(id)
                if not fresh:
                    continue
                secrets = find_secrets(text)
                count, changed = count + 1, changed + bool(secrets)
                for start, end, kind in secrets if options.show else ():
                    if text[start:end] not in shown:
                        shown.add(text[start:end])
                        before = text[max(start - 50, 0) : start].rpartition("\n")[2]
                        print(f"  {kind}: {before}«{text[start:end][:60]}»{text[end : end + 12]!r}")
        print(f"{directory}: {changed} of {count} results changed ({changed / max(count, 1):.2%})")


if __name__ == "__main__":
    main()
