"""Plain records that every layer shares. No `repr` here shows an argument or a result."""

from agentguard.types.action import Action, Effect, Reading, Role, Value
from agentguard.types.answer import Answer, Remember
from agentguard.types.call import Context, ToolCall
from agentguard.types.events import Event, Result, Turn
from agentguard.types.outcome import Outcome, Refused, Status
from agentguard.types.steps import Step
from agentguard.types.verdict import Decision, Description, Finding, Loss, Source, Verdict, printable

__all__ = [
    "Action",
    "Answer",
    "Context",
    "Decision",
    "Description",
    "Effect",
    "Event",
    "Finding",
    "Loss",
    "Outcome",
    "Reading",
    "Refused",
    "Remember",
    "Result",
    "Role",
    "Source",
    "Status",
    "Step",
    "ToolCall",
    "Turn",
    "Value",
    "Verdict",
    "printable",
]
