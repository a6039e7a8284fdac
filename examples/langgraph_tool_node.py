"""A LangGraph graph refunds an order once a person lowers the amount.

Needs the `langchain` extra, and no key.
"""

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from langsmith import configure

from agentguard import Firewall
from agentguard.integrations.langchain import GuardedToolNode

configure(enabled=False)
POLICY = {"tools": {"refund": {"effect": "pay", "approval": True, "arguments": {"amount": {"max": 500}}}}}


def get_order(order: str) -> dict:
    """Get an order."""
    print(f"Looked up {order}.")
    return {"order": order, "total": 80}


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    print(f"Refunded {amount}.")
    return "Refunded."


def model(state):
    """Stands for your own model's node."""
    if state["messages"][-1].type == "tool":
        return {"messages": [AIMessage("The refund is on its way.")]}
    calls = [
        {"name": "get_order", "args": {"order": "A-17"}, "id": "c1"},
        {"name": "refund", "args": {"order": "A-17", "amount": 80}, "id": "c2"},
    ]
    return {"messages": [AIMessage("", tool_calls=calls)]}


builder = StateGraph(MessagesState)
builder.add_node("model", model)
builder.add_node("tools", GuardedToolNode([get_order, refund], Firewall(policy=POLICY)))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile(checkpointer=InMemorySaver())

thread = {"configurable": {"thread_id": "1"}}
(held,) = graph.invoke({"messages": [("user", "Refund 80 on order A-17.")]}, thread)["__interrupt__"]
print(held.value["description"])
edit = {"args": {**held.value["args"], "amount": 40}}
answer = {"ticket": held.value["ticket"], "type": "edit", "edited_action": edit}
print(graph.invoke(Command(resume={held.id: answer}), thread)["messages"][-1].text)
