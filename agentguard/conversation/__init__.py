"""One conversation for every host: message formats, history, identity and storage."""

from agentguard.conversation.conversation import Conversation, Recent

__all__ = ["Conversation", "Recent"]
