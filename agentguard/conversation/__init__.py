"""One conversation for every host: message formats, history, identity and storage."""

from agentguard.conversation.conversation import Conversation
from agentguard.conversation.lists import Recent
from agentguard.conversation.stored import Conversations

__all__ = ["Conversation", "Conversations", "Recent"]
