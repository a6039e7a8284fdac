"""Scan the standard library's non-test source, beside detect-secrets (`pip install detect-secrets`)."""

import sysconfig
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings

from agentguard.secrets import find_secrets

ROUNDS = 5
SAMPLE = 40
"""The peer is slow, so the side-by-side run reads one file in this many."""


def ours(paths: list[Path]) -> int:
    return sum(len(find_secrets(path.read_text("utf-8", "replace"))) for path in paths)


def peer(paths: list[Path]) -> int:
    found = SecretsCollection()
    with default_settings() as settings:
        settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
        for path in paths:
            found.scan_file(str(path))
    return len(list(found))


def race(size: int, runs: dict[str, Callable[[], int]]) -> None:
    best, found = dict.fromkeys(runs, float("inf")), {}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.process_time()
            found[name] = run()
            best[name] = min(best[name], time.process_time() - start)
    for name in runs:
        print(f"{name:<36}{size / 1e6:5.1f} MB {size / 1e6 / best[name]:8.2f} MB/s {found[name]:4} found")


def main() -> None:
    root = Path(sysconfig.get_path("stdlib"))
    tests = {"test", "tests", "idle_test", "site-packages", "dist-packages"}
    paths = sorted(path for path in root.rglob("*.py") if tests.isdisjoint(path.relative_to(root).parts))
    texts = [path.read_text("utf-8", "replace") for path in paths]
    whole, sample = "".join(texts), paths[::SAMPLE]
    race(
        len(whole),
        {
            f"agentguard, {len(texts)} texts": lambda: sum(len(find_secrets(text)) for text in texts),
            "agentguard, as one text": lambda: len(find_secrets(whole)),
        },
    )
    race(
        sum(path.stat().st_size for path in sample),
        {"agentguard, from disk": lambda: ours(sample), "detect-secrets, from disk": lambda: peer(sample)},
    )
    for length in (20, 100, 300):
        text = ("Hello Kim, the report for March is at https://example.org/r?id=7. " * 5)[:length]
        seconds = min(timeit.repeat(lambda text=text: find_secrets(text), number=2000, repeat=20)) / 2000
        print(f"{length} characters with no secret: {seconds * 1e6:.2f} us")


if __name__ == "__main__":
    main()
