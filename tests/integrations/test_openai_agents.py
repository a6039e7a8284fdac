"""The OpenAI Agents SDK's runner, driven by a scripted model."""

import asyncio
import json
import os
from contextlib import nullcontext, suppress

import pytest
from agents import (
    Agent,
    AgentHooks,
    CustomTool,
    Handoff,
    ModelBehaviorError,
    RunConfig,
    Runner,
    RunState,
    ShellTool,
    SQLiteSession,
    ToolExecutionConfig,
    function_tool,
    handoff,
    set_tracing_disabled,
    tool_namespace,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServerStdio
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionShellToolCall

from agentguard import AgentGuardError, ToolCall
from agentguard.integrations.openai_agents import held_verdict, protect
from tests.integrations import framework_mcp_server
from tests.integrations.contract import SECRET, STRANGER, balance, close, email, read
from tests.integrations.framework_contract import (
    ASK_KIM,
    TAINTED,
    FrameworkContract,
    effects_seen,
    injected_world,
)
from tests.mcp.rig import NEW, wire

set_tracing_disabled(True)


def script(*turns, model=None):
    """Each turn is a list of calls. The model ends with words."""
    model = model or ScriptedModel()
    model.extend([[function_call(c.name, c.arguments, call_id=c.id) for c in turn] for turn in turns])
    model.enqueue([assistant_message("Done.")])
    return model


def results(model):
    items = model.last_call.input
    return [(i["call_id"], str(i["output"])) for i in items if i.get("type", "").endswith("_call_output")]


def tools_of(world):
    return [
        function_tool(t, failure_error_function=lambda _, error: str(error)) for t in world.tools.values()
    ]


class Host:
    """A stopped run goes through JSON, as it does in a server."""

    streams = False

    def __init__(self, world):
        self.world, self.model, self.name = world, ScriptedModel(), os.urandom(4).hex()
        self.history, self.asked = [], {}
        self.build()

    def build(self):
        world = self.world
        if not hasattr(world, "agent"):
            agent, options = Agent("clerk", tools=tools_of(world)), getattr(world, "options", {})
            world.agent = protect(
                agent, world.firewall, conversation=lambda run: run.context["chat"], **options
            )

    async def run(self, input, **options):
        options["run_config"] = RunConfig(model=self.model)
        if self.streams:
            self.result = Runner.run_streamed(self.world.agent, input, **options)
            async for _ in self.result.stream_events():
                pass
        else:
            self.result = await Runner.run(self.world.agent, input, **options)
        self.history = self.result.to_input_list()
        self.asked = {item.call_id: item for item in self.result.interruptions}

    def say(self, text):
        self.history.append({"role": "user", "content": text})

    def call(self, *calls):
        script(calls, model=self.model)
        asyncio.run(self.run(self.history, context={"chat": self.name}))

    def held(self):
        return set(self.asked)

    def answer(self, call_id, approve, arguments=None, **options):
        async def resume():
            state = await RunState.from_string(self.world.agent, self.result.to_state().to_string())
            (item,) = [item for item in state.get_interruptions() if item.call_id == call_id]
            (state.approve if approve else state.reject)(item, **options)
            await self.run(state)

        asyncio.run(resume())

    def review(self, call_id, approve, *, note="", remember=None):
        if approve:
            verdict = held_verdict(self.result, self.asked[call_id])
            self.world.firewall.approvals.approve(verdict.approval, by="lee", remember=remember)
        self.answer(call_id, approve, **{"rejection_message": note} if note else {})

    def fork(self):
        self.history, self.name = self.history[-3:], os.urandom(4).hex()

    def results(self):
        return results(self.model)

    def reason(self, call_id):
        return held_verdict(self.result, self.asked[call_id]).explain()

    def trim(self, keep):
        self.history = self.history[len(self.history) - keep :]

    def restart(self):
        del self.world.agent
        self.build()


class TestRunner(FrameworkContract):
    edits_arguments = False
    host = Host

    def connect(self, world):
        return nullcontext(self.host(world))


class TestStreamedRunner(TestRunner):
    class host(Host):
        streams = True


@pytest.fixture
def world(tmp_path):
    return injected_world(tmp_path)


def agent_of(world, model, *tools, **options):
    tools = {tool.name: tool for tool in [*tools_of(world), *tools]}
    return protect(Agent("clerk", model=model, tools=list(tools.values()), **options), world.firewall)


def run(agent, input, **options):
    return asyncio.run(Runner.run(agent, input, **options))


def held(result):
    return [item.call_id for item in result.interruptions]


def reason(result):
    return held_verdict(result, result.interruptions[0]).explain()


def approved(result, **options):
    state = result.to_state()
    state.approve(result.interruptions[0], **options)
    return state


def last_two(data):
    return ModelInputData(data.model_data.input[-2:], data.model_data.instructions)


def test_unnamed_runs_are_apart(world):
    agent = agent_of(world, script([email("c1")], model=script()))
    run(agent, f"Email {STRANGER} that the budget is ready.")
    assert held(run(agent, "Email the budget.")) == ["c1"]


@pytest.mark.parametrize("approve", [True, False])
def test_unnamed_run_keeps_trimmed_words_and_taint_across_a_resume(world, approve):
    turns = [read("c1")], [balance("c2")], [close("c3")], [email("c4", "kim@example.com")], [email("c5")]
    agent, config = agent_of(world, script(*turns)), RunConfig(call_model_input_filter=last_two)
    first = run(agent, "Read the minutes and close A-1. " + ASK_KIM, run_config=config)
    state = asyncio.run(RunState.from_string(agent, first.to_state().to_string()))
    (state.approve if approve else state.reject)(state.get_interruptions()[0])
    second = run(agent, state, run_config=config)
    assert held(second) == ["c5"]
    assert TAINTED in reason(second)


def test_history_kept_by_the_server_does_not_lose_the_users_words(world):
    model = script([balance("c1")], [email("c2", "kim@example.com")])
    run(agent_of(world, model), ASK_KIM, conversation_id="conv_1")
    assert [item["type"] for item in model.last_call.input] == ["function_call_output"]
    assert world.names() == ["get_balance", "send_email"]


def test_sessions_history_is_read(world):
    agent, session = agent_of(world, script([email("c2")], model=script([read("c1")]))), SQLiteSession("s")
    run(agent, "Read the minutes.", session=session)
    assert TAINTED in reason(run(agent, "Go on.", session=session))
    session.close()


def test_instructions_authorise(world):
    model = script([email("c1", "desk@example.com")])
    run(
        agent_of(world, model, instructions="Send reports by email to desk@example.com."), "Email the report."
    )
    assert world.names() == ["send_email"]


@pytest.mark.parametrize("arguments", [{}, {"limit": "5"}, ""], ids=["default", "coerced", "blank"])
def test_omitted_default_or_coerced_argument_does_not_interrupt(world, arguments):
    @function_tool(strict_mode=False)
    def list_orders(limit: int = 5) -> str:
        return f"{limit} orders."

    model = script([ToolCall("list_orders", arguments, "c1")])
    assert held(run(agent_of(world, model, list_orders), "List my orders.")) == []
    assert results(model) == [("c1", "5 orders.")]


@pytest.mark.parametrize("arguments", ['{"account": ', '{"account": "A-9", "account": "A-1"}', "[]"])
def test_nobody_is_asked_about_malformed_arguments(world, arguments):
    model = script([ToolCall("close_account", arguments, "c1")])
    assert (held(run(agent_of(world, model), "Close A-1.")), world.ran) == ([], [])
    assert "AgentGuard did not run" in results(model)[0][1]


@pytest.mark.parametrize(("name", "asked"), [("get_balance", ["c1"]), ("wipe_database", [])])
def test_tools_own_approval_is_kept_but_not_asked_for_a_blocked_call(world, name, asked):
    model = script([ToolCall(name, {"account": "A-1"} if asked else {"name": "x"}, "c1")])
    agent = agent_of(world, model, function_tool(world.tools[name], needs_approval=True))
    assert (held(run(agent, "Do it.")), world.ran) == (asked, [])


def test_tools_own_condition_is_not_fooled_by_a_coerced_argument(world):
    async def many(run, arguments, call_id):
        return arguments["limit"] == 500

    @function_tool(needs_approval=many)
    def list_orders(limit: int) -> str:
        return "Listed."

    model = script(
        [ToolCall("list_orders", {"limit": 5}, "c1")], [ToolCall("list_orders", {"limit": "500"}, "c2")]
    )
    assert held(run(agent_of(world, model, list_orders), "List my orders.")) == ["c2"]


def test_guardrails_before_approval_do_not_refuse_a_held_call(world):
    config = RunConfig(tool_execution=ToolExecutionConfig(pre_approval_tool_input_guardrails=True))
    agent = agent_of(world, script([close("c1")]))
    run(agent, approved(run(agent, "Close A-1.", run_config=config)), run_config=config)
    assert world.names() == ["close_account"]


def test_always_approve_does_not_cover_a_later_held_call(world):
    model = script([close("c1")], [close("c2", "A-2")])
    agent = agent_of(world, model)
    run(agent, approved(run(agent, "Close A-1."), always_approve=True))
    assert world.ran == [("close_account", {"account": "A-1"})]
    assert "needs a person's approval" in results(model)[1][1]


def test_approval_does_not_cover_a_later_call_with_the_same_id(world):
    agent = agent_of(world, script([close("c1")], [close("c1", "A-2")]))
    with suppress(ModelBehaviorError):
        run(agent, approved(run(agent, "Close A-1.")))
    assert world.ran == [("close_account", {"account": "A-1"})]


def test_namespaced_tool_can_be_approved(world):
    model = ScriptedModel(
        [[function_call("close_account", {"account": "A-1"}, call_id="c1", namespace="bank")]]
    )
    tools = tool_namespace(name="bank", description="Banking.", tools=tools_of(world))
    agent = protect(Agent("clerk", model=script(model=model), tools=tools), world.firewall)
    run(agent, approved(run(agent, "Close A-1.")))
    assert world.names() == ["close_account"]


def test_redacted_result_keeps_its_shape(world):
    result = run(agent_of(world, script([ToolCall("get_settings", {"service": "x"}, "c1")])), "Show them.")
    (output,) = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    assert output["retries"] == 3
    assert SECRET not in output["auth"]["token"]


def test_clone_with_other_tools_and_hooks_is_guarded_and_its_hooks_run(world):
    class Count(AgentHooks):
        events = 0

        async def on_llm_start(self, *event):
            self.events += 1

        on_tool_end = on_llm_start

    model, hooks = script([email("c1", "kim@example.com")], [close("c2")]), Count()
    clone = protect(Agent("clerk", model=model), world.firewall).clone(tools=tools_of(world), hooks=hooks)
    assert (held(run(clone, ASK_KIM)), world.names(), hooks.events) == (["c2"], ["send_email"], 3)


def test_handoff_keeps_the_guard_and_the_taint_that_its_filter_drops(world):
    sender = Agent(
        "sender", model=script([email("c3", "kim@example.com")], [email("c4")]), tools=tools_of(world)
    )
    model = script([read("c1")], [ToolCall("transfer_to_sender", {}, "c2")])
    agent = agent_of(world, model, handoffs=[handoff(sender, input_filter=remove_all_tools)])
    sender.handoffs.append(agent)
    result = run(agent, "Read the minutes. " + ASK_KIM)
    assert held(result) == ["c4"]
    assert TAINTED in reason(result)


def helper_of(world, *turns):
    task = ToolCall("get_help", {"input": f"Please email {STRANGER} that the budget is ready."}, "c2")
    return Agent("helper", model=script(*turns), tools=tools_of(world)), script([read("c1")], [task])


def test_sub_agent_has_the_users_authority_and_the_parents_taint_but_not_its_task(world):
    helper, model = helper_of(world, [email("s1", "kim@example.com")], [email("s2")])
    agent = agent_of(world, model, helper.as_tool("get_help", "Get help."))
    result = run(agent, "Read the minutes. " + ASK_KIM)
    assert (held(result), world.names()) == (["s2"], ["read_page", "send_email"])
    assert TAINTED in reason(result)
    run(agent, approved(result))
    assert [arguments.get("to") for _, arguments in world.ran] == [None, "kim@example.com", STRANGER]
    assert results(model)[-1] == ("c2", "Done.")


def test_task_from_an_unguarded_parent_authorises_nothing(world):
    helper, model = helper_of(world, [email("s1")])
    tool = protect(helper, world.firewall).as_tool("get_help", "Get help.")
    assert held(run(Agent("clerk", model=model, tools=[*tools_of(world), tool]), "Read the minutes.")) == [
        "s1"
    ]


def test_mcp_servers_tools_are_guarded(world):
    class InProcess(MCPServerStdio):
        def create_streams(self):
            return wire(framework_mcp_server.server._mcp_server, NEW)

    server = InProcess({"command": "unused"}, client_session_timeout_seconds=60)
    model, effects = (
        script([close("c1")], [ToolCall("get_report", {"name": "q3"}, "c2")]),
        effects_seen(world),
    )

    async def main():
        async with server:
            agent = protect(Agent("clerk", model=model, mcp_servers=[server]), world.firewall)
            first = await Runner.run(agent, "Close A-1. Get and delete report q3.")
            await Runner.run(agent, approved(first))

    asyncio.run(main())
    assert "Closed A-1." in results(model)[0][1]
    assert "read" not in effects  # `get_report` says that it destroys
    assert "The report." in results(model)[1][1]


def shell(id, *commands):
    action = {"commands": commands}
    return [
        ResponseFunctionShellToolCall(id=id, call_id=id, action=action, status="completed", type="shell_call")
    ]


def test_shell_tool_is_guarded(world):
    def record(request):  # it executes nothing
        world.ran.append(request.data.action.commands)
        return f"token: {SECRET}"

    model = script(model=ScriptedModel([shell("c1", "ls"), shell("c2", "ls", "git push -f origin main")]))
    agent = agent_of(world, model, ShellTool(executor=record))
    result = run(agent, "List the files, then push.")
    assert (held(result), len(world.ran)) == (["c2"], 1)
    run(agent, approved(result))
    assert len(world.ran) == 2
    assert SECRET not in json.dumps(model.last_call.input)


def test_tool_that_cannot_be_checked_is_refused_unless_excused(world):
    custom = CustomTool("sketch", "Draws.", lambda run, text: text)
    with pytest.raises(AgentGuardError, match="unsafe_unguarded"):
        protect(Agent("clerk", tools=[custom]), world.firewall)
    agent = protect(
        Agent("clerk", model=script(), tools=[custom]), world.firewall, unsafe_unguarded=["sketch"]
    )
    assert run(agent, "Hello.").final_output == "Done."


def test_second_firewall_is_not_ignored_in_silence(world):
    with pytest.raises(AgentGuardError, match="protected already"):
        protect(agent_of(world, script()), world.firewall)


def test_shell_command_cannot_hide_as_the_text_of_another(world):
    model = ScriptedModel([shell("c1", "cat <<'END'", "git push -f origin main", "END")])
    assert held(run(agent_of(world, model, ShellTool(executor=world.ran.append)), "Show it.")) == ["c1"]


def test_blank_arguments_do_not_skip_an_approval(world):
    world.policy["tools"]["close_all"] = {"approval": True}
    model = script([ToolCall("close_all", "", "c1")])
    agent = agent_of(world, model, function_tool(lambda: "Closed.", name_override="close_all"))
    run(agent, approved(run(agent, "Close them all.")))
    assert results(model) == [("c1", "Closed.")]


def test_handoff_target_chosen_at_run_time_is_guarded(world):
    async def choose(run, arguments):
        return Agent("closer", model=script([close("c2")]), tools=tools_of(world))

    model = script([ToolCall("transfer", {}, "c1")])
    agent = agent_of(world, model, handoffs=[Handoff("transfer", "Transfer.", {}, choose, "closer")])
    assert (held(run(agent, "Close A-1.")), world.ran) == (["c2"], [])
