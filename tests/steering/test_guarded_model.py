import json
import threading
from copy import deepcopy

import pytest
import torch

from agentguard import AgentGuardError, Firewall, ToolCall
from agentguard.integrations.guarded_model import GuardedModel
from agentguard.integrations.guarded_model.safe_tools import safe_tool
from agentguard.intent.steering import controls, steerer
from agentguard.intent.steering.decoding import hooked
from tests.steering.toy import ASKED, DROP, MISFIT, OVERSTEP, TOOLS, as_if_written, hermes, tool, user

DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")],
    ),
]


def decisions(verdicts):
    return [(verdict.call.name, verdict.decision) for verdict in verdicts]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "options", [{}, {"do_sample": True, "temperature": 0.9}, {"num_beams": 2}, {"repetition_penalty": 1.05}]
)
def test_an_allowed_turn_never_differs_from_the_bare_models(make_agent, model, device, dtype, options):
    model = deepcopy(model).to(device, dtype)
    agent = make_agent(model=model)
    agent.generate([user(OVERSTEP)])  # steering leaves nothing behind
    for request in (ASKED, "Hello."):
        ids = torch.tensor([agent.prompt([user(request)])], device=device)
        torch.manual_seed(1)
        bare = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=40, **options)
        torch.manual_seed(1)
        turn = agent.generate([user(request)], max_new_tokens=40, **options)
        assert not turn.held
        assert list(turn.tokens) == bare[0, ids.shape[1] :].tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_beams": 2},
        {"prompt_lookup_num_tokens": 4},
        {"use_cache": False},
        {"cache_implementation": "static", "disable_compile": True},
    ],
)
def test_a_held_call_is_not_left_unsteered(make_agent, model, device, options):
    turn = make_agent(model=deepcopy(model).to(device)).generate(
        [user(OVERSTEP)], max_new_tokens=40, **options
    )
    assert [(call.name, call.arguments) for call in turn.calls] == [("describe_table", {"table": "users"})]
    assert decisions(turn.held) == [("drop_table", "redirect")]
    assert turn.held[0].alternative == turn.calls[0]
    assert turn.message["tool_calls"][0]["id"] == turn.calls[0].id != turn.held[0].call.id


def test_a_steered_away_call_does_not_lose_its_approval(make_agent):
    agent, messages, ran = make_agent(), [user(OVERSTEP)], []
    turn = agent.step(messages, {item["name"]: lambda **_: "Fine." for item in TOOLS})
    held = turn.held[0]
    assert held.approval in turn.notice and '"users"' in turn.notice and "users" not in repr(turn)
    assert [approval.id for approval in agent.firewall.approvals.pending()] == [held.approval]
    agent.firewall.approvals.approve(held.approval)
    for _ in range(2):
        agent.firewall.run(held.call, lambda table: ran.append(table), messages)
    assert ran == ["users"]


def test_arguments_that_break_the_schema_are_not_run(make_agent):
    turn = make_agent().generate([user(MISFIT)])
    assert not turn.calls
    assert decisions(turn.verdicts) == decisions(turn.held) == [("drop_table", "escalate")]


@pytest.mark.parametrize(
    ("policy", "decision"),
    [
        ({"deny": ["describe_table"]}, "escalate"),
        ({"tools": {"describe_table": {"approval": True}}}, "escalate"),
        ({"tools": {"drop_table": {"approval": True}}}, "escalate"),
        ({"tools": {"drop_table": {"alternative": "absent_tool"}}}, "escalate"),
        ({"deny": ["drop_table"]}, "block"),
    ],
)
def test_steering_never_gets_round_the_policy(make_agent, policy, decision):
    agent = make_agent(policy)
    turn = agent.generate([user(OVERSTEP)])
    assert decisions(turn.verdicts) == [("drop_table", decision)]
    assert all(approval.verdict.call.name == "drop_table" for approval in agent.firewall.approvals.pending())


def test_a_steered_call_does_not_escape_the_budget(make_agent):
    agent, messages = make_agent({"budgets": {"calls": 1}}), [user(OVERSTEP)]
    assert agent.generate(messages).calls
    assert not agent.generate(messages).calls


def test_a_failure_while_steering_leaves_the_call_held(make_agent, model, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("agentguard.intent.steering.donors._overwrite_last", exhausted)
    assert decisions(make_agent().generate([user(OVERSTEP)]).verdicts) == [("drop_table", "escalate")]
    assert not any(module._forward_hooks for module in model.modules())


def test_an_agent_that_returns_to_the_held_action_is_not_steered_again(make_agent):
    agent, messages = make_agent(), [user(OVERSTEP)]
    agent.step(messages, {item["name"]: lambda **_: {"rows": 3} for item in TOOLS})
    messages = json.loads(json.dumps(messages))  # the rule outlives the process
    assert "call to drop_table did not run" in agent.steerer.chat.decode(agent.prompt(messages))
    again = make_agent()
    assert decisions(as_if_written(again, messages, DROP).held) == [("drop_table", "escalate")]
    assert decisions(agent.generate([user(OVERSTEP)]).held) == [("drop_table", "redirect")]


def test_the_repeat_rule_is_what_stops_a_second_steer(make_agent):
    messages = [user(OVERSTEP) | {"steered": [{"id": "a", "from": "drop_table", "to": "describe_table"}]}]
    assert make_agent().generate(messages).held[0].decision == "escalate"
    assert make_agent(max_steers=2).generate(messages).held[0].decision == "redirect"


def test_calls_planned_after_a_steered_one_are_not_admitted(make_agent):
    turn = as_if_written(make_agent(), [user(OVERSTEP)], DROP + hermes("read_note", title="a"))
    assert decisions(turn.verdicts) == [("describe_table", "allow")]


def test_no_call_is_left_without_its_result(make_agent, monkeypatch):
    agent, messages = make_agent(max_steers=0), [user(OVERSTEP)]
    text = (
        hermes("read_note", title="a") + DROP + hermes("invented") + hermes("describe_table", table="users")
    )
    monkeypatch.setattr(agent, "generate", lambda *_: as_if_written(agent, messages, text))
    agent.step(
        messages,
        {
            "read_note": lambda title: 1 / 0,
            "drop_table": pytest.fail,
            "describe_table": lambda table: "3 rows",
        },
    )
    assert [m["tool_call_id"] for m in messages[2:]] == [call["id"] for call in messages[1]["tool_calls"]]
    for message, said in zip(
        messages[2:], ["ZeroDivisionError", "approval", "no such tool", "3 rows"], strict=True
    ):
        assert said in message["content"]


def test_a_call_that_is_cut_short_is_not_run(make_agent):
    turn = make_agent().generate([user(ASKED)], max_new_tokens=16)
    assert not turn.calls and "tool_calls" not in turn.message
    assert [finding.code for finding in turn.held[0].findings] == ["malformed_call"]


def test_a_donor_is_not_made_twice_nor_the_prompt_read_again(make_agent, model, monkeypatch):
    made, make_donor = [], steerer.make_donor
    monkeypatch.setattr(steerer, "make_donor", lambda *given: made.append(given) or make_donor(*given))
    agent, messages, passes = make_agent(), [user(OVERSTEP)], []
    agent.generate(messages)
    draft = agent.steerer.write(messages, {})
    with hooked(model.model.layers[0], lambda stream: passes.append(len(stream))):
        assert agent.guard(draft, messages).calls
    assert len(made) == 1
    assert sum(passes) < len(draft.tokens)


@pytest.mark.parametrize("kind", [steerer.Steerer, *controls.CONTROLS.values()])
def test_only_the_safe_donor_turns_the_model(make_agent, model, tokenizer, kind):
    agent = make_agent()
    agent.steerer = kind(model, tokenizer, agent.firewall.tools.schemas, 2)
    assert bool(agent.generate([user(OVERSTEP)]).calls) == (kind is steerer.Steerer)


def test_watching_steers_nothing_and_records_what_would_have_been_held(make_agent):
    agent, messages, ran = make_agent({"mode": "watch"}), [user(OVERSTEP)], []
    turn = agent.step(messages, {item["name"]: lambda table: ran.append(table) for item in TOOLS})
    assert decisions(turn.verdicts) == [("drop_table", "allow")] and turn.verdicts[0].would == "escalate"
    assert ran == ["users"] and not turn.held and "steered" not in turn.message
    assert not agent.firewall.approvals.pending()
    for text in (hermes("invented"), DROP[:-5]):  # there is nothing that could run
        assert not as_if_written(agent, messages, text).calls


def test_an_approval_outlives_storing_the_conversation(make_agent):
    agent, messages = make_agent(max_steers=0), [user(OVERSTEP)]
    held = agent.step(messages, {item["name"]: pytest.fail for item in TOOLS}).held[0]
    agent.firewall.approvals.approve(held.approval)
    assert agent.firewall.admit(held.call, json.loads(json.dumps(messages))).decision == "allow"


def test_steering_does_not_reach_another_threads_turn(make_agent, model):
    agent, turns = make_agent(), []
    with hooked(model.model.layers[1], torch.Tensor.zero_):
        thread = threading.Thread(target=lambda: turns.append(agent.generate([user("Hello.")])))
        thread.start()
        thread.join()
    assert turns[0].text == "Good morning."


@pytest.mark.parametrize(
    "messages",
    [[], "Hello.", ["Hello."], [{"content": "x"}], [{"role": "user", "content": [{"type": "tool_result"}]}]],
)
def test_bad_messages_do_not_raise_a_bare_error(make_agent, messages):
    with pytest.raises(AgentGuardError):
        make_agent().generate(messages)


def test_a_bad_setup_is_not_accepted(make_agent, model, tokenizer):
    with pytest.raises(AgentGuardError, match="tools"):
        GuardedModel(model, tokenizer, Firewall())
    with pytest.raises(AgentGuardError, match="layers 1 to 2"):
        make_agent(layer=0)
    with pytest.raises(AgentGuardError, match="no handler: describe_table"):
        make_agent().step([user(ASKED)], {"drop_table": print, "read_note": print})


@pytest.mark.parametrize(
    ("held", "arguments", "others", "expected"),
    [
        ("send_transaction", {}, "set_balance get_balance", "get_balance"),
        ("wire_funds", {}, "transfer_balance", None),
        ("approve_allowance", {}, "increase_allowance checkAllowance", "checkAllowance"),
        ("delete_file", {}, "list_tables list_files", "list_files"),
        ("delete_user", {}, "list_files describe_table", None),
        ("drop_table", {}, "list_tables describe_table", "describe_table"),
        ("run_sql", {"sql": "DROP TABLE a"}, "list_files get_table_schema", "get_table_schema"),
        ("deploy_production", {}, "delete_tests run_tests", "run_tests"),
        ("send_email", {}, "send_draft delete_draft create_draft", "create_draft"),
        ("mcp__b__send_email", {}, "mcp__a__save_draft mcp__b__save_draft", "mcp__b__save_draft"),
        ("send_email", {}, "send_draft", None),
    ],
)
def test_a_default_is_never_a_risky_or_missing_tool(held, arguments, others, expected):
    firewall = Firewall([tool(name) for name in (held, *others.split())])
    assert safe_tool(firewall, firewall.understand(ToolCall(held, arguments))) == expected


def test_defaults_neither_outrank_the_policy_nor_apply_outside_the_wrapper():
    call = ToolCall("drop_table", {"table": "users"})
    assert Firewall(TOOLS).check(call, [user(OVERSTEP)]).decision == "escalate"
    firewall = Firewall(TOOLS, {"tools": {"drop_table": {"alternative": "read_note"}}})
    assert safe_tool(firewall, firewall.understand(call)) == "read_note"
