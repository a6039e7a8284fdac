"""What makes a retried call the same call, for an approval."""

from hashlib import blake2s

from msgspec import Raw
from msgspec.structs import asdict

from agentguard.actuation.attempt import NO_CONTEXT, Attempt, canonical, encode
from agentguard.types import Action, Context, Effect

_TIMING = frozenset({"timeout", "timeout_ms", "timeoutMs", "timeout_seconds", "yield_time_ms"})
_ABOUT_A_COMMAND = _TIMING | {"description", "explanation", "justification", "max_output_tokens"}
_STORING_NOTHING = frozenset({Effect.READ, Effect.FETCH, Effect.EXECUTE})
_WHO = ("user", "role", "tenant")


def bindings(attempt: Attempt, action: Action) -> list[str]:
    """The keys that this call's approval may be under. A new approval goes under the first."""
    exact = bind(attempt, attempt.identity.narrow)
    if _ABOUT_A_COMMAND.isdisjoint(action.arguments):
        return [exact]
    ignored = _ABOUT_A_COMMAND if action.steps else _TIMING if action.effects <= _STORING_NOTHING else ()
    traced = {value.argument for value in action.values if value.role != "content"} - _TIMING
    kept = {name: item for name, item in action.arguments.items() if name not in ignored or name in traced}
    if len(kept) == len(action.arguments):
        return [exact]
    return [bind(attempt, attempt.identity.narrow, canonical(kept)), exact]


def bind(attempt: Attempt, conversation: str, arguments: bytes | None = None) -> str:
    """The call in this conversation and context, whatever its id."""
    context = _NOTHING_STATED if attempt.context is NO_CONTEXT else _stated(attempt.context)
    facts = encode((attempt.verdict.call.name, conversation, context))
    return blake2s(facts + (arguments or attempt.arguments or b"")).hexdigest()


def folder_of(attempt: Attempt, action: Action) -> str | None:
    """Where the call's paths start, if it has any and the context does not fix that."""
    fixed = (attempt.context.cwd or "").startswith("/")
    return attempt.workspace.cwd if action.steps and not fixed else None


def _stated(context: Context) -> dict[str, object]:
    """An unset user, role or tenant is left out, as in approvals that were stored before they existed."""
    return {name: value for name, value in asdict(context).items() if value is not None or name not in _WHO}


_NOTHING_STATED = Raw(canonical(_stated(NO_CONTEXT)))
