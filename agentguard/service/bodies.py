"""What requests and responses hold. The OpenAPI document is made from these."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from agentguard.actuation.approvals import Approval, State
from agentguard.actuation.receipts import MAX_TTL
from agentguard.conversation.formats.requests import ENVELOPE, HISTORIES, read_request
from agentguard.errors import InputError
from agentguard.types import Context, Decision, ToolCall, Verdict

ID = r"^[A-Za-z0-9][A-Za-z0-9._:@=+-]{0,199}$"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Call(_Strict):
    name: str
    arguments: Any = Field(default_factory=dict, description="An object, or JSON text as the model wrote it.")
    id: str | None = None

    def read(self) -> ToolCall:
        return ToolCall(self.name, self.arguments, self.id)


class Facts(_Strict):
    """What the application vouches for. Never fill these from the model's words."""

    state: str | None = None
    agent: str | None = None
    run: str | None = None
    target: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    cwd: str | None = None
    user: str | None = None
    role: str | None = None
    tenant: str | None = None


class Body(_Strict):
    conversation: str | None = Field(default=None, description="If given, it must be the one in the URL.")

    def belong_to(self, id: str) -> None:
        if self.conversation not in (None, id):
            raise InputError("The body names another conversation than the URL. Nothing was written.")


def _unwrap(body: Any) -> Any:
    """A provider's own fields, or a whole `request`, as `messages` and `tools`."""
    if not isinstance(body, dict):
        return body
    envelope = {key: value for key, value in body.items() if key in ENVELOPE}
    rest = {key: value for key, value in body.items() if key not in ENVELOPE}
    if (
        envelope.keys() <= {"messages", "tools"}
        and not isinstance(body.get("tools"), dict)
        and "request" not in body
    ):
        return body
    if envelope.keys().isdisjoint(HISTORIES):
        envelope["messages"] = []
    if "request" in body and envelope != {"messages": []}:
        raise ValueError("Give either `request` or the fields that it holds.")
    try:
        messages, tools = read_request(rest.pop("request", envelope))
    except InputError as error:
        raise ValueError(str(error)) from None
    return {**rest, "messages": messages, **({"tools": tools} if tools else {})}


class Messages(Body):
    messages: list[dict[str, Any]] = Field(description="In any format that AgentGuard reads.")

    _unwrapped = model_validator(mode="before")(_unwrap)

    def belong_to(self, id: str) -> None:
        for message in self.messages:
            for key in message.keys() & {"conversation", "conversation_id"}:
                Body.model_construct(conversation=message[key]).belong_to(id)
        super().belong_to(id)


class Opening(_Strict):
    tools: list[dict[str, Any]] | None = Field(
        default=None, description="In place of the service's own schemas."
    )
    user: Literal["untrusted", "unseen"] | None = Field(
        default=None, description="In place of the policy's `user`."
    )
    messages: list[dict[str, Any]] = Field(
        default_factory=list,
        description="Or a provider's own fields, such as `system` and `contents`, or the whole `request`.",
    )

    _unwrapped = model_validator(mode="before")(_unwrap)


class CallBody(Body):
    call: Call
    context: Facts | None = None

    def facts(self, id: str) -> Context:
        """The conversation goes into the metadata, which binds a receipt to it."""
        facts = vars(self.context) if self.context else {}
        return Context(**facts | {"metadata": facts.get("metadata", {}) | {"conversation": id}})


class Delegation(CallBody):
    handler: str = Field("", description="A name for the code that will run the call.")


class Authorization(Delegation):
    ttl: float = Field(60, gt=0, le=MAX_TTL, description="Seconds for which the receipt is good.")


class Redemption(Delegation):
    receipt: str


class ResultBody(Body):
    call: Call
    result: Any
    error: bool = False


class Review(_Strict):
    by: str | None = Field(
        default=None, max_length=200, description="For the ledger. A reviewer's key sets it."
    )
    reason: str = Field(default="", max_length=2000, description="The agent receives it with a denial.")
    remember: Literal["conversation", "always"] | None = None


class Named(_Strict):
    name: str


class Keyed(Named):
    key: str


class Opened(BaseModel):
    id: str


class ResultReply(BaseModel):
    result: Any = Field(description="What the model may see.")


class Reason(BaseModel):
    layer: str
    code: str
    reason: str


class VerdictReply(BaseModel):
    """Run the call only if `decision` is "allow". Otherwise give the model `message` as its result."""

    decision: Decision
    would: Decision | None = Field(description="In watch mode: what enforcing would have decided.")
    tool: str | None
    call_id: str | None
    message: str
    layers: list[str]
    findings: list[Reason]
    intent_score: float | None
    snapshot: bool
    snapshot_id: str | None
    approval: str | None
    alternative: Call | None
    receipt: str | None = Field(description="From `authorize`, on allow.")


class Progress(BaseModel):
    id: str
    status: State
    reason: str = Field(description="The note that came with a denial.")


class Held(Progress):
    conversation: str | None
    by: str | None
    remember: str | None
    created: float
    expires: float
    call: Call
    findings: list[Reason]
    explanation: str = Field(description="The call, why it was held and where its values came from.")


def answer(verdict: Verdict, receipt: str | None = None) -> dict[str, Any]:
    return verdict.as_dict() | {
        "would": verdict.would,
        "call_id": verdict.call.id,
        "message": verdict.message,
        "snapshot_id": verdict.snapshot_id,
        "approval": verdict.approval,
        "alternative": verdict.alternative and _call(verdict.alternative),
        "receipt": receipt,
    }


def held(approval: Approval) -> dict[str, Any]:
    names = ("id", "status", "reason", "conversation", "by", "remember", "created", "expires")
    facts = {name: getattr(approval, name) for name in names}
    verdict = approval.verdict
    findings = verdict.as_dict()["findings"]
    return facts | {"call": _call(verdict.call), "findings": findings, "explanation": verdict.explain()}


def _call(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments, "id": call.id}
