"""Secrets are replaced in a tool's result before the model sees it."""

from typing import Any

from agentguard.secrets import find_secrets, mark


def redact(result: Any) -> Any:
    if isinstance(result, str):
        for start, end, kind in reversed(find_secrets(result)):
            result = result[:start] + mark(kind) + result[end:]
    elif isinstance(result, dict):
        return {key: redact(value) for key, value in result.items()}
    elif isinstance(result, list):
        return [redact(value) for value in result]
    return result
