"""Recorded conversations, and the verdict on each call in them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from agentguard.conversation import Conversation
from agentguard.conversation.messages import read_message
from agentguard.errors import InputError
from agentguard.files import Record
from agentguard.firewall import Firewall
from agentguard.types import ToolCall, Verdict

T = TypeVar("T")
R = TypeVar("R")


class Trace(NamedTuple):
    """All that a firewall may see of a recording. Labels stay behind in the record."""

    id: str
    tools: Any
    messages: list[Any]

    def __repr__(self) -> str:
        return f"Trace({self.id!r}, {len(self.messages)} messages)"

    @classmethod
    def read(cls, record: Record) -> "Trace":
        return cls.of(record.read(), record)

    @classmethod
    def of(cls, data: dict[str, Any], record: Record) -> "Trace":
        messages = data.get("messages")
        if not isinstance(messages, list):
            raise InputError(f'{record.place}: a trace needs a list under "messages".')
        if data.get("system"):  # Anthropic keeps it beside the messages
            messages = [{"role": "system", "content": data["system"]}, *messages]
        return cls(str(record.number if data.get("id") is None else data["id"]), data.get("tools"), messages)

    def proposed(self) -> list[tuple[int, ToolCall]]:
        """Each call, with the number of its message."""
        found = []
        for number, message in enumerate(self.messages):
            try:
                found += [(number, event) for event in read_message(message) if isinstance(event, ToolCall)]
            except InputError as error:
                raise InputError(f"Message {number}: {error}") from None
        return found


def calls(firewall: Firewall, trace: Trace) -> Iterator[tuple[Firewall, ToolCall, Conversation]]:
    """Each call, with the firewall for the trace's tools and the conversation as it stood before the call."""
    if trace.tools:
        firewall = firewall.with_tools(trace.tools)
    conversation = firewall.conversation()
    for number, call in trace.proposed():
        conversation.extend(trace.messages[len(conversation) : number])
        yield firewall, call, conversation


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
