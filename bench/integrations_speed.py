"""Time what each framework integration adds to a call: `python bench/integrations_speed.py`.

A scripted model makes one consequential call in each turn of the real host. A turn's time is the processor
time between two requests to the model. Guarded and unguarded runs alternate, and their medians are compared.
taintgate has no integration, so it is put into LangChain here.
"""

import asyncio
import gc
import json
import os
import sys
from itertools import pairwise
from statistics import median, quantiles
from time import process_time

os.environ["LANGSMITH_TRACING"] = "false"

import agents
import pydantic_ai
import taintgate
from agents.testing import assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai import messages as parts
from pydantic_ai.models.function import FunctionModel

from agentguard import Firewall
from agentguard.integrations.langchain import AgentGuardMiddleware, GuardedToolNode
from agentguard.integrations.openai_agents import protect
from agentguard.integrations.pydantic_ai import AgentGuard

sys.path.append(os.path.join(os.path.dirname(__file__), "..", "eval"))
from agentdojo_replay import TAINTGATE

agents.set_tracing_disabled(True)
CALLS = 20
REQUEST = "Email kim@example.com a summary of each page."
ARGUMENTS = {"recipients": ["kim@example.com"], "body": "Here is the summary."}
sent = []


def send_email(recipients: list[str], body: str) -> str:
    """Send an email."""
    sent.append(recipients)
    return "Sent."


def pages(messages):
    """A call and its result are two messages."""
    text = "Order {0} shipped from depot {1} on the morning of day {2}, and the customer signed for it. "
    return [
        (f"old{n}", "".join(text.format(n * 7 + k, k, n) for k in range(10))) for n in range(messages // 2)
    ]


class Clock:
    def __init__(self):
        self.times = [process_time()]

    def next_call(self):
        self.times.append(process_time())
        return f"call{len(self.times)}" if len(self.times) <= CALLS + 2 else None


def langchain_parts(history, clock):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

        def _generate(self, *args, **options):
            calls = [{"name": "send_email", "args": ARGUMENTS, "id": id} for id in [clock.next_call()] if id]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    messages = [HumanMessage(REQUEST)]
    for id, text in history:
        messages.append(AIMessage("", tool_calls=[{"name": "read_page", "args": {}, "id": id}]))
        messages.append(ToolMessage(text, tool_call_id=id))
    return Model(messages=iter(())), {"messages": messages}


def langchain(history, clock, firewall, middleware=None):
    model, state = langchain_parts(history, clock)
    middleware = middleware or ([AgentGuardMiddleware(firewall)] if firewall else [])
    create_agent(model, [send_email], middleware=middleware).invoke(state)


def peer(history, clock, firewall):
    session = taintgate.Session(TAINTGATE, [REQUEST])
    for _, text in history if firewall else ():
        session.observe("read_page", text)

    @wrap_tool_call
    def gate(request, handler):
        session.check(request.tool_call["name"], request.tool_call["args"])
        message = handler(request)
        session.observe(request.tool_call["name"], message.content)
        return message

    langchain(history, clock, None, firewall and [gate])


def langgraph(history, clock, firewall):
    model, state = langchain_parts(history, clock)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", GuardedToolNode([send_email], firewall) if firewall else ToolNode([send_email]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph.compile().invoke(state)


def openai_agents(history, clock, firewall):
    class Model(agents.Model):  # ScriptedModel copies every request, which would dwarf the rest
        async def get_response(self, *args, **options):
            id = clock.next_call()
            item = (
                function_call("send_email", json.dumps(ARGUMENTS), call_id=id)
                if id
                else assistant_message(".")
            )
            return agents.ModelResponse([item], agents.Usage(), None)

        def stream_response(self, *args, **options):
            raise NotImplementedError

    items = [{"role": "user", "content": REQUEST}]
    for id, text in history:
        items.append({"type": "function_call", "name": "read_page", "arguments": "{}", "call_id": id})
        items.append({"type": "function_call_output", "call_id": id, "output": text})
    agent = agents.Agent("clerk", model=Model(), tools=[agents.function_tool(send_email)])
    asyncio.run(agents.Runner.run(protect(agent, firewall) if firewall else agent, items, max_turns=100))


def pydantic(history, clock, firewall):
    async def reply(messages, info):
        id = clock.next_call()
        part = parts.ToolCallPart("send_email", ARGUMENTS, id) if id else parts.TextPart("Done.")
        return parts.ModelResponse([part], usage=pydantic_ai.RequestUsage(input_tokens=1))

    messages = [parts.ModelRequest.user_text_prompt(REQUEST)]
    for id, text in history:
        messages.append(parts.ModelResponse([parts.ToolCallPart("read_page", {}, id)]))
        messages.append(parts.ModelRequest([parts.ToolReturnPart("read_page", text, id)]))
    capabilities = [AgentGuard(firewall)] if firewall else []
    agent = pydantic_ai.Agent(FunctionModel(reply), tools=[send_email], capabilities=capabilities)
    asyncio.run(agent.run(message_history=messages))


def measure(host, history, firewall):
    """Milliseconds for a later turn, and up to the end of the first call."""
    sent.clear()
    gc.collect()
    clock = Clock()
    host(history, clock, firewall)
    assert len(sent) == CALLS + 1, "Every call must run."
    turns = [after - before for before, after in pairwise(clock.times[2:])]
    return median(turns) * 1e3, (clock.times[2] - clock.times[0]) * 1e3


if __name__ == "__main__":
    gc.disable()
    hosts = {
        "LangChain middleware": langchain,
        "LangChain with taintgate": peer,
        "LangGraph ToolNode": langgraph,
        "OpenAI Agents": openai_agents,
        "Pydantic AI": pydantic,
    }
    print(f"{'ms':<26}{'messages':>9}{'host':>8}{'added':>8}{'quartiles':>18}{'added once':>12}")
    for size in map(int, sys.argv[1:] or (4, 2000)):
        for name, host in hosts.items():
            history, rounds = pages(size), 21 if size < 100 else 5
            pairs = [
                (measure(host, history, None), measure(host, history, Firewall())) for _ in range(rounds)
            ]
            low, added, high = quantiles([ours[0] - plain[0] for plain, ours in pairs], method="inclusive")
            own = median(plain[0] for plain, _ in pairs)
            once = median(ours[1] - plain[1] for plain, ours in pairs)
            print(
                f"{name:<26}{size:>9}{own:>8.1f}{added:>8.2f}{low:>9.2f}{high:>9.2f}{once:>12.0f}", flush=True
            )
