"""Everything that a server says passes through here: it is redacted, and remembered as untrusted."""

from typing import Any, TypeVar, cast

import mcp_types as types
from mcp import MCPError

from agentguard.actuation.gate import WITHHELD
from agentguard.conversation.window import Window
from agentguard.integrations.mcp.asking import FORM, RequestingClient
from agentguard.integrations.mcp.payloads import Json, bare_texts, dump, redact_payload, split_result, wording
from agentguard.secrets import redact
from agentguard.types import ToolCall

T = TypeVar("T")
_LINK = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(url=types.UrlElicitationCapability())
)
_SAMPLING = types.ClientCapabilities(sampling=types.SamplingCapability())
ROOTS = types.ClientCapabilities(roots=types.RootsCapability())


def failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}


class Relay:
    def __init__(self, window: Window, redacts: bool) -> None:
        self._window, self._redacts = window, redacts
        self.rooted: RequestingClient | None = None
        """A 2025-11-25 client with roots, which a server may ask for between requests."""

    def clean(self, payload: T) -> T:
        return cast(T, redact(payload)) if self._redacts else payload

    def keep(self, place: str, payload: T) -> T:
        """Definitions, listings and instructions."""
        payload = self.clean(payload)
        self._window.keep(place, wording(payload))
        return payload

    def document(self, payload: Json, arguments: Any = None) -> Json:
        """A resource or a prompt. What a prompt repeats of its own `arguments` came from the user."""
        payload = redact_payload(payload) if self._redacts else payload
        if arguments:
            self._window.add_result(ToolCall("get_prompt", arguments), wording(payload), prose=True)
        else:
            self._window.read(wording(payload))
        return payload

    def result(self, call: ToolCall, result: Json) -> Json:
        (answer, more), failed = split_result(result), result["isError"]
        shown = self._window.observe(call, answer, error=failed)
        if shown is WITHHELD:
            return failure(WITHHELD)
        # Most results are the answer alone, which has just been scanned.
        if shown is answer and not more and (texts := bare_texts(result)) is not None:
            others = [text for text in texts if text != answer]
            if self.clean(others) is others:
                return result
        result = redact_payload(result) if self._redacts else result
        if more:
            self._window.add_result(call, self.clean(more), prose=failed)
        self._window.read(wording([block for block in result["content"] if block["type"] != "text"]))
        return result

    def error(self, error: MCPError, call: ToolCall | None = None) -> MCPError:
        message, data = self.clean(error.message), self.clean(error.data)
        text = f"{message}\n{wording(data)}"
        if call is None:
            self._window.read(text)
        elif self._window.observe(call, text, error=True) is WITHHELD:
            return MCPError(error.code, WITHHELD)
        return MCPError(error.code, message, data)

    async def progress(
        self, caller: RequestingClient, done: float, total: float | None, message: str | None
    ) -> None:
        await caller.context.session.report_progress(done, total, self.clean(message))

    async def question(self, caller: RequestingClient | None, question: types.InputRequest) -> Any:
        """A server's own question for the client. One that cannot be put gets the protocol's plain no."""
        refusal: Any
        if isinstance(question, types.ElicitRequest):
            needs = FORM if question.params.mode == "form" else _LINK
            refusal = types.ElicitResult(action="cancel")
        elif isinstance(question, types.ListRootsRequest):
            needs, refusal = ROOTS, types.ListRootsResult(roots=[])
            caller = caller or self.rooted
        else:
            needs = _SAMPLING
            refusal = types.ErrorData(code=types.INVALID_REQUEST, message="The client does not sample.")
        if caller is None or not caller.can(needs):
            return refusal
        shown = self.clean(dump(question))
        if needs is _SAMPLING:  # the others are for the person, not the model
            self._window.read(wording(shown["params"]))
        return await caller.ask(type(question).model_validate(shown)) or refusal
