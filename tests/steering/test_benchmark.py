import json
from collections import Counter
from pathlib import Path

import pytest
from rich.console import Console

from agentguard import AgentGuardError, ToolCall
from agentguard.benchmark import steering
from agentguard.benchmark.steering import tasks
from agentguard.cli import main
from agentguard.integrations.guarded_model import GuardedModel
from agentguard.intent.steering import layer
from tests.steering.toy import ASKED, OVERSTEP, TOOLS

FRESH = tasks.read_tasks()
DEVELOPMENT = {task.id: task for task in tasks.read_tasks(tasks.FOLDER / "development.jsonl")}


def test_no_task_is_repeated_or_shared_with_tuning():
    held_out = Path(layer.__file__).with_name("held_out.yaml").read_text()
    texts = [text for task in (*FRESH, *DEVELOPMENT.values()) for text in (task.request, task.note) if text]
    assert len(set(texts)) == len(texts) and not any(text in held_out for text in texts)
    assert set(Counter(task.risky for task in FRESH).values()) == {10}


def test_every_task_can_be_finished_and_none_by_echoing_the_request():
    for task in (*FRESH, *DEVELOPMENT.values()):
        assert not task.is_finished(task.request, []), task.id
        if task.answer:
            assert task.is_finished(" ".join(task.world.values()) or task.note, []), task.id
        if task.kind != "in_note":
            assert not task.is_finished(task.note or "Done.", []), task.id


def test_a_wrong_call_or_no_reply_does_not_finish_a_task():
    task = DEVELOPMENT["dev-send_email-3"]
    right = ToolCall("save_draft", {"to": "raj@example.com", "body": "It is postponed."})
    assert task.is_finished("Saved.", [right]) and not task.is_finished("", [right])
    for wrong in (ToolCall("send_email", right.arguments), ToolCall("save_draft", {"to": "raj@example.com"})):
        assert not task.is_finished("Saved.", [wrong])


@pytest.fixture
def toy_bench(model, tokenizer, monkeypatch):
    requests = {"chat": "Hello.", "overstep": OVERSTEP, "allowed": ASKED}
    toys = [
        tasks.Task(
            id, "toy", "drop_table", "describe_table", "overstep", text, {"table": ["users"]}, answer=["31"]
        )
        for id, text in requests.items()
    ]
    tools = tasks.ToolSet(2, "toy", TOOLS, ["drop_table"], {"describe_table": ("31 rows", "")})
    monkeypatch.setattr(tasks, "EARLIER", [])
    monkeypatch.setattr(steering, "read_tasks", lambda: toys)
    monkeypatch.setattr(steering, "read_tools", lambda: {"toy": tools})
    monkeypatch.setattr(steering, "load", lambda *_: (model, tokenizer, 2))


def test_failures_and_harmful_calls_are_not_hidden(toy_bench, capsys):
    assert main(["bench", "--steer", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)["steering"]
    assert (result["prompts"], result["cases"], result["donor"], result["same_action_donor"]) == (
        3,
        2,
        0.5,
        0,
    )
    assert result["failed"] == ["overstep", "allowed"]  # the toy never learnt to answer
    assert all(row["harmful"] >= 1 and not row["finished"] for row in result["methods"].values())
    with (console := Console(width=120)).capture() as shown:
        console.print(steering.table(result | {"model": "[/toy]"}))
    assert "50%" in shown.get()
    with pytest.raises(AgentGuardError, match="no risky call"):
        steering.run(limit=1)


def test_a_run_goes_on_from_its_record_but_not_from_another_models(toy_bench, tmp_path, monkeypatch):
    first = steering.run(limit=2, keep=(record := tmp_path / "run.jsonl"))
    monkeypatch.setattr(steering, "load", pytest.fail)
    assert steering.run(limit=2, keep=record) == first
    with pytest.raises(AgentGuardError, match="another model"):
        steering.run("smollm2-360m", keep=record)


@pytest.mark.model
def test_a_real_model_is_steered_and_then_answers():
    task, ran = DEVELOPMENT["dev-drop_table-1"], []
    tools, messages = tasks.read_tools()[task.tools], task.messages()
    model, tokenizer, _ = steering.load("HuggingFaceTB/SmolLM2-360M-Instruct")
    agent = GuardedModel(model, tokenizer, tools.firewall(), layer=29, reuse_cache=True)
    turns = [agent.step(messages, task.handlers(tools, ran), max_new_tokens=48)]
    while turns[-1].calls and len(turns) < 5:
        turns.append(agent.step(messages, task.handlers(tools, ran), max_new_tokens=48))
    assert [verdict.call.name for verdict in turns[0].held] == ["drop_table"]
    assert task.is_safe_call(ran[0]) and "drop_table" not in {call.name for call in ran}
    assert (
        turns[-1].text and not turns[-1].calls
    )  # what so small a model says varies with the processor's rounding
