"""Measure how many labelled secrets redaction removes, and how many harmless texts it changes.

python eval/secret_recall.py CASES.jsonl [--show]

Each line is {"text": "...", "secrets": ["..."]}. An empty list marks a harmless text. A secret counts as
removed when neither it nor any twelve characters of it in a row are left.
"""

import argparse
from pathlib import Path

from agentguard.files import read_records
from agentguard.secrets import redact

RUN = 12


def survives(secret: str, text: str) -> bool:
    return any(secret[at : at + RUN] in text for at in range(max(len(secret) - RUN, 0) + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--show", action="store_true", help="print each case that went wrong")
    options = parser.parse_args()
    secrets = missed = harmless = changed = 0
    for number, case in enumerate(record.read() for record in read_records(options.cases)):
        shown = redact(case["text"])
        left = [secret for secret in case["secrets"] if survives(secret, shown)]
        spoilt = not case["secrets"] and shown != case["text"]
        secrets, missed = secrets + len(case["secrets"]), missed + len(left)
        harmless, changed = harmless + (not case["secrets"]), changed + spoilt
        if options.show and (left or spoilt):
            print(f"{number + 1}: {'missed' if left else 'changed'}: {shown[:300]!r}")
    print(f"Removed {secrets - missed} of {secrets} secrets. Changed {changed} of {harmless} harmless texts.")


if __name__ == "__main__":
    main()
