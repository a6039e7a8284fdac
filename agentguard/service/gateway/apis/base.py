"""What the gateway needs of a model API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from agentguard.service.gateway.wire import MAX_REPLY, Fault, Json, frame, malformed

Redact = Callable[[Any], Any]
_PREFACE = 4096


class ModelAnswer:
    """One answer of the model, as far as it has come."""

    def __init__(self) -> None:
        self.calls: list[Json] = []
        """Each whole call for the client to run, as the API writes it."""
        self.hosted: list[Json] = []
        """Messages with what the provider's own tools did."""
        self.text = ""
        """The start of its text, which a second try is reminded of."""
        self.ended = False
        self.failed = False
        """The upstream reported an error, which the client is given as it is."""
        self.cut = False
        """The model was stopped early, so its calls may not be whole."""
        self.signed = False
        """It has reasoning that the provider verifies, and that no second answer can be joined to."""
        self._held = 0

    def say(self, text: str) -> None:
        if len(self.text) < _PREFACE:
            self.text += text

    def hold(self, size: int) -> None:
        self._held += size
        if self._held > MAX_REPLY:
            raise malformed("has a tool call that is too large")


class Reply(ABC):
    """What a client gets for one request: the model's answer, and its second try if it has one.

    A whole answer is given to `load`, and a streamed one to `feed`. Then come `release` and `close`.
    """

    KEEP_ALIVE: ClassVar[bytes] = b": waiting\n\n"

    def __init__(self, streaming: bool) -> None:
        self.streaming = streaming
        self.id: str | None = None
        """What the client knows the reply by."""
        self.begin()

    def begin(self) -> None:
        """Get ready for an answer."""
        self.answer = ModelAnswer()

    @abstractmethod
    def load(self, body: Json) -> None: ...

    @abstractmethod
    def feed(self, data: bytes) -> bytes:
        """Take one event, and return what the client may have at once."""

    @abstractmethod
    def release(self, allowed: Sequence[bool], notice: str) -> bytes:
        """Add the notice and the allowed calls to the reply. Returns the events for that, in a stream."""

    @abstractmethod
    def close(self) -> bytes:
        """The stream's last events, or the whole body."""

    @abstractmethod
    def message_of(self, call: Json) -> Json:
        """A message that holds only this call."""

    @abstractmethod
    def refusals(self, reasons: Sequence[str]) -> list[Json]:
        """The messages that tell the model why each of its calls was refused."""

    def error(self, fault: Fault) -> bytes:
        return frame(fault.body())


class Api(ABC):
    history: ClassVar[str] = "messages"
    """The field of a request that holds its messages."""
    system: ClassVar[str] = "system"
    reply: ClassVar[type[Reply]]

    @abstractmethod
    def check(self, option: Callable[[str], Any]) -> None:
        """Raise a `Fault` for an option that could return an unchecked call."""

    @abstractmethod
    def redacted(self, message: Json, redact: Redact) -> Json:
        """The message with no secret in its tool results: the same object, if there was none."""


def redact_field(holder: Json, name: str, redact: Redact) -> Json:
    shown = redact(value := holder.get(name))
    return holder if shown is value else {**holder, name: shown}
