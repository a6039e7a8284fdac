"""What an SQL text would do."""

from agentguard.types import Effect, Reading


def read_sql(text: str) -> Reading:
    return Reading(frozenset({Effect.EXECUTE}), consequential=True)
