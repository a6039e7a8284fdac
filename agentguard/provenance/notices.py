"""What a person who reviews a held call should see, whether or not it caused the hold."""

from agentguard.conversation.history import History
from agentguard.provenance.english.orders import orders_to_agent
from agentguard.provenance.index import Index
from agentguard.types import Source


def orders_in(history: History) -> list[Source]:
    """The places where outside text speaks to the agent, oldest first. Each is short enough to quote whole."""
    with history.lock:
        index = history.index(Index)
        index.catch_up()
        found = dict.fromkeys(order.mention.source for order in orders_to_agent(index))
    return [source for source in found if len(source.text) == source.end - source.start]
