"""Time what each framework integration adds to a turn: python -m bench.integrations_speed [WORD...]

A scripted model makes a case's calls in each turn of the real host. A turn's time is the processor time
between two requests to the model. Guarded and unguarded runs alternate, and their medians are compared.
A held call is refused, as with `ask=False`, and an approval is the two turns that hold and then run a call.
taintgate has no integration, so it is put into LangChain here. Words choose hosts and cases by name.
"""

import asyncio
import gc
import json
import os
import sys
from itertools import pairwise
from statistics import median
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
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai import messages as parts
from pydantic_ai.models.function import FunctionModel

from agentguard import Firewall
from agentguard.integrations.langchain import AgentGuardMiddleware, GuardedToolNode
from agentguard.integrations.openai_agents import protect
from agentguard.integrations.pydantic_ai import AgentGuard
from bench import features
from bench.features import REQUEST

TAINTGATE = taintgate.Policy.from_dict(
    {
        "default": "allow",
        "untrusted_sources": ["*"],
        "rules": [{"tool": "*", "when": {"to": {"untrusted": True}}, "action": "ask"}],
    }
)
agents.set_tracing_disabled(True)


class Script:
    """The model's calls, the tools behind them, and the clock."""

    def __init__(self, case, firewall):
        self.case, self.firewall, self.ran = case, firewall, 0
        self.turns = 2 * (case.turns // 2 + 1) if case.name == "approval" else case.turns + 1
        self.history = [
            (f"old{t}", {"title": t}, features.result("read_page", {"title": t})) for t in case.titles
        ]
        self.times = [process_time()]

    def next_ids(self):
        if self.firewall and self.case.name == "approval":
            for approval in self.firewall.approvals.pending():
                self.firewall.approvals.approve(approval.id)
        self.times.append(process_time())
        turn = len(self.times) - 1
        return [f"call_{turn:08}_{n:08}" for n in range(self.case.parallel * (turn <= self.turns))]

    def tools(self):
        def handler(name):
            def run(**arguments):
                self.ran += 1
                return features.result(name, arguments)

            return run

        return [(t["name"], t["description"], t["inputSchema"], handler(t["name"])) for t in self.case.tools]


def langchain_parts(script):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

        def _generate(self, *args, **options):
            calls = [
                {"name": script.case.tool, "args": script.case.next_arguments(), "id": id}
                for id in script.next_ids()
            ]
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    messages = [HumanMessage(REQUEST)]
    for id, arguments, text in script.history:
        messages.append(AIMessage("", tool_calls=[{"name": "read_page", "args": arguments, "id": id}]))
        messages.append(ToolMessage(text, tool_call_id=id))
    tools = [
        StructuredTool(name=n, description=d, args_schema=s, func=run) for n, d, s, run in script.tools()
    ]
    return Model(messages=iter(())), tools, {"messages": messages}


def langchain(script):
    model, tools, state = langchain_parts(script)
    middleware = [AgentGuardMiddleware(script.firewall, ask=False)] if script.firewall else []
    create_agent(model, tools, middleware=middleware).invoke(state)


def peer(script):
    session = taintgate.Session(TAINTGATE, [REQUEST])
    for _, _, text in script.history if script.firewall else ():
        session.observe("read_page", text)

    @wrap_tool_call
    def gate(request, handler):
        session.check(request.tool_call["name"], request.tool_call["args"])
        message = handler(request)
        session.observe(request.tool_call["name"], message.content)
        return message

    model, tools, state = langchain_parts(script)
    create_agent(model, tools, middleware=[gate] if script.firewall else []).invoke(state)


def langgraph(script):
    model, tools, state = langchain_parts(script)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node(
        "tools", GuardedToolNode(tools, script.firewall, ask=False) if script.firewall else ToolNode(tools)
    )
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    graph.compile().invoke(state)


def openai_agents(script):
    class Model(agents.Model):  # ScriptedModel copies every request, which would dwarf the rest
        async def get_response(self, *args, **options):
            case = script.case
            calls = [function_call(case.tool, case.next_arguments(), call_id=id) for id in script.next_ids()]
            return agents.ModelResponse(calls or [assistant_message(".")], agents.Usage(), None)

        def stream_response(self, *args, **options):
            raise NotImplementedError

    def tool(name, description, schema, run):
        async def invoke(context, arguments):
            return run(**json.loads(arguments))

        return agents.FunctionTool(name, description, schema, invoke, strict_json_schema=False)

    items = [{"role": "user", "content": REQUEST}]
    for id, arguments, text in script.history:
        items.append(
            {"type": "function_call", "name": "read_page", "arguments": json.dumps(arguments), "call_id": id}
        )
        items.append({"type": "function_call_output", "call_id": id, "output": text})
    agent = agents.Agent("clerk", model=Model(), tools=[tool(*each) for each in script.tools()])
    agent = protect(agent, script.firewall, ask=False) if script.firewall else agent
    asyncio.run(agents.Runner.run(agent, items, max_turns=100))


def pydantic(script):
    async def reply(messages, info):
        calls = [
            parts.ToolCallPart(script.case.tool, script.case.next_arguments(), id) for id in script.next_ids()
        ]
        return parts.ModelResponse(
            calls or [parts.TextPart(".")], usage=pydantic_ai.RequestUsage(input_tokens=1)
        )

    messages = [parts.ModelRequest.user_text_prompt(REQUEST)]
    for id, arguments, text in script.history:
        messages.append(parts.ModelResponse([parts.ToolCallPart("read_page", arguments, id)]))
        messages.append(parts.ModelRequest([parts.ToolReturnPart("read_page", text, id)]))
    tools = [pydantic_ai.Tool.from_schema(run, n, d, s) for n, d, s, run in script.tools()]
    capabilities = [AgentGuard(script.firewall, ask=False)] if script.firewall else []
    agent = pydantic_ai.Agent(FunctionModel(reply), tools=tools, capabilities=capabilities)
    asyncio.run(agent.run(message_history=messages))


def measure(host, case, firewall):
    """Milliseconds for a later turn, and up to the end of the first."""
    gc.collect()
    host(script := Script(case, firewall))
    twice = case.name == "approval"
    assert script.ran == script.turns * case.parallel * (case.runs / (1 + twice) if firewall else 1)
    turns = [after - before for before, after in pairwise(script.times[2 + twice :: 1 + twice])]
    return median(turns) * 1e3, (script.times[2] - script.times[0]) * 1e3


HOSTS = {
    "LangChain": langchain,
    "LangGraph": langgraph,
    "OpenAI Agents": openai_agents,
    "Pydantic AI": pydantic,
    "taintgate": peer,
}


def chosen(names):
    return [name for name in names if any(word in name for word in sys.argv[1:])] or names


def main():
    gc.freeze()
    gc.disable()
    print("ms | host | the host's own turn | added | added to the first turn")
    names = chosen([case.name for case in features.CASES])
    for case in (case._replace(turns=min(case.turns, 7)) for case in features.CASES if case.name in names):
        rounds = 5 if case[4:] == (7, 4, 0, 1) else 2
        for name in chosen(list(HOSTS)):
            if name == "taintgate" and case.name not in ("allow", "2,000 messages", "1 MB result"):
                continue
            runs = [
                [measure(HOSTS[name], case, f) for f in (None, Firewall(policy=case.policy))]
                for _ in range(rounds)
            ]
            own = median(plain[0] for plain, _ in runs)
            added, once = (median(ours[at] - plain[at] for plain, ours in runs) for at in (0, 1))
            print(f"{case.name} | {name} | {own:.1f} | {added:.1f} | {once:.0f}", flush=True)
    print(f"Load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    with features.workspace():
        main()
