"""Messages and requests in every common format, read as events.

Frameworks carry one provider's blocks inside their own messages, so the format is told for each
message and each block, and never has to be named.
"""

from agentguard.conversation.formats.blocks import UNSEEN, result_content
from agentguard.conversation.formats.messages import Events, read_message, read_messages
from agentguard.conversation.formats.requests import Request, read_reply, read_request

__all__ = [
    "UNSEEN",
    "Events",
    "Request",
    "read_message",
    "read_messages",
    "read_reply",
    "read_request",
    "result_content",
]
