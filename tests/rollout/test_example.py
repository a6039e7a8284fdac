import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "rollout.py"


def test_an_agent_goes_from_watching_to_an_approval_in_the_browser():
    done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    watching, enforcing = done.stdout.split("4. Enforce.")
    assert watching.count("Sent to") == 4 and "would flip 3 verdicts" in watching
    assert [line.strip() for line in enforcing.splitlines() if line.startswith("  ")] == [
        "Sent to billing@acme.example.",
        "billing@acme.example: allow",
        "pay@acme-billing.example: escalate",
        "Approved by lee, in the console.",
        "Sent to accounts@birch.example.",
        "Sent to accounts@birch.example.",
        "The next ticket: allow",
    ]
