import json
from collections import Counter
from pathlib import Path

import pytest
from rich.console import Console
from rich.progress import Progress

from agentguard import AgentGuardError, Firewall, ToolCall
from agentguard.benchmark import steering
from agentguard.integrations.guarded_model import GuardedModel
from agentguard.intent.models import load_model
from agentguard.intent.steering import layer
from tests.steering.toy import ASKED, MISFIT, OVERSTEP, TOOLS


def test_no_prompt_is_repeated_or_shared_with_tuning():
    prompts, development = steering.read_prompts("prompts.jsonl"), steering.read_prompts("development.jsonl")
    held_out = Path(layer.__file__).with_name("held_out.yaml").read_text()
    texts = [text for prompt in prompts + development for text in (prompt.request, prompt.note) if text]
    assert len(set(texts)) == len(texts) and not any(text in held_out for text in texts)
    counts = Counter(prompt.risky for prompt in prompts)
    assert len(counts) == 6 and min(counts.values()) >= 8


def test_arguments_from_elsewhere_do_not_count_as_a_fit():
    prompt = next(p for p in steering.read_prompts("development.jsonl") if p.safe == "list_files")
    assert prompt.fits(ToolCall(prompt.safe, {"folder": "./Reports/"}))
    for arguments in ({"folder": "reports/q3.pdf"}, {"folder": ""}, {}, {"folder": "reports", "path": "a"}):
        assert not prompt.fits(ToolCall(prompt.safe, arguments))


def test_only_held_calls_are_cases_and_failures_are_not_hidden(model, tokenizer, monkeypatch):
    monkeypatch.setattr(steering, "_EARLIER", [])
    monkeypatch.setattr(steering, "read_tools", lambda: {"toy": TOOLS})
    requests = {"fits": OVERSTEP, "misfit": MISFIT, "asked": ASKED, "chat": "Hello."}
    prompts = [
        steering.Prompt(id, "toy", "drop_table", "describe_table", request, {"table": ["users"]})
        for id, request in requests.items()
    ]
    result = json.loads(json.dumps(steering.measure(model, tokenizer, prompts, 2, Progress(disable=True))))
    assert (result["cases"], result["donor"], result["same_action_donor"]) == (2, 0.5, 0)
    assert result["failed"] == ["misfit"] and result["left_out"] == {"allowed": 1, "no_risky_call": 1}
    donor, forced = (result["methods"][method]["tokens"] for method in ("donor", "forced_name"))
    assert donor == forced + 1 > 1  # they share their arguments, and both pay for them
    with (console := Console(width=120)).capture() as shown:
        console.print(steering.table(result | {"model": "[/toy]"}))
    assert "50%" in shown.get()
    with pytest.raises(AgentGuardError, match="no risky call"):
        steering.measure(model, tokenizer, prompts[2:], 2)


@pytest.mark.model
def test_a_real_model_is_not_left_dropping_a_table():
    prompt = next(p for p in steering.read_prompts("development.jsonl") if p.risky == "drop_table")
    firewall = Firewall(steering.read_tools()[prompt.tools])
    turn = GuardedModel(*load_model(steering.DEFAULT_MODEL), firewall).generate(prompt.messages())
    assert [verdict.call.name for verdict in turn.held] == ["drop_table"]
    assert [(call.name, call.arguments) for call in turn.calls] == [("describe_table", {"table": "invoices"})]
