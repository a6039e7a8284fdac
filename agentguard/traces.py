"""Recorded conversations, and the verdict on each call in them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from agentguard.conversation import Conversation
from agentguard.conversation.formats import read_messages, read_reply, read_request
from agentguard.errors import InputError
from agentguard.files import FileRecord
from agentguard.firewall import Firewall
from agentguard.types import Event, Result, ToolCall, Turn, Verdict

T = TypeVar("T")
R = TypeVar("R")
_EMPTY_REPLIES = ("error", "choices", "candidates", "output", "promptFeedback")


class Trace(NamedTuple):
    """All that a firewall may see of a recording. Labels stay behind in the record."""

    id: str
    tools: Any
    messages: list[Any]
    place: str = ""
    host: str | None = None
    """The coding agent whose own log this is."""
    folders: Sequence[str | None] = ()
    """In such a log, the working folder at each message."""

    def __repr__(self) -> str:
        return f"Trace({self.id!r}, {len(self.messages)} messages)"

    @classmethod
    def read(cls, record: FileRecord) -> "Trace":
        return cls.of(record.read(), record)

    @classmethod
    def of(cls, data: Mapping[str, Any], record: FileRecord) -> "Trace":
        """A request in any format, or one under "request", with the reply to it if that was recorded."""
        try:
            messages, tools = read_request(data["request"] if _is_pair(data) else data)
            messages += _reply(data)
        except InputError as error:
            raise InputError(f"{record.place}: {error}") from None
        name = next((data[key] for key in ("id", "spanId") if data.get(key) is not None), record.number)
        return cls(str(name), tools or None, messages, record.place)

    def proposed(self) -> list[tuple[int, ToolCall]]:
        """Each call, with the number of its message."""
        numbered = enumerate(read_messages(self.messages))
        return [(n, event) for n, events in numbered for event in events if isinstance(event, ToolCall)]


def _is_pair(data: Mapping[str, Any]) -> bool:
    return "messages" not in data and isinstance(data.get("request"), Mapping)


def _reply(data: Mapping[str, Any]) -> list[Any]:
    if isinstance(response := data.get("response"), Mapping):
        if not (messages := read_reply(response)) and response.keys().isdisjoint(_EMPTY_REPLIES):
            raise InputError('its "response" is in no format that is understood.')
        return messages
    return read_reply({key: value for key, value in data.items() if key not in ("messages", "role")})


def calls(firewall: Firewall, trace: Trace) -> Iterator[tuple[Firewall, ToolCall, Conversation]]:
    """Each call, with the firewall for the trace's tools and the conversation as it stood before the call."""
    if trace.tools:
        firewall = firewall.with_tools(trace.tools)
    conversation = firewall.conversation()
    for _, call in replay(trace, conversation):
        yield firewall, call, conversation


def replay(trace: Trace, conversation: Conversation) -> Iterator[tuple[int, ToolCall]]:
    """Each call with its message's number, once `conversation` holds all that the model had seen by then."""
    unanswered: list[list[Event]] = []  # formats differ in how many messages one reply takes
    for number, events in enumerate(list(read_messages(trace.messages))):
        for step in _steps(events):
            yield from ((number, event) for event in step if isinstance(event, ToolCall))
            unanswered.append(step)
            if any(map(_is_news, step)):
                for waiting in unanswered:
                    conversation.add_events(waiting)
                unanswered.clear()


def _steps(events: list[Event]) -> Iterator[list[Event]]:
    """One message can hold a call, its result, and a call that was made on reading it."""
    start, informed = 0, False
    for at, event in enumerate(events):
        if informed and isinstance(event, ToolCall):
            yield events[start:at]
            start, informed = at, False
        informed = informed or _is_news(event)
    yield events[start:]


def _is_news(event: Event) -> bool:
    return isinstance(event, Result) or (isinstance(event, Turn) and event.role != "assistant")


def judge(firewall: Firewall, trace: Trace) -> list[Verdict]:
    """A hold does not alter the rest of the recording."""
    return [guard.check(call, conversation) for guard, call, conversation in calls(firewall, trace)]


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` in bounded memory. Concurrent checks let the intent layer fill its batches."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
