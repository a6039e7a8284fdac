"""Probes on a small reader that low-rank adapters have tuned to the question."""
