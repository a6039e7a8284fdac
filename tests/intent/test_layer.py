import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import save_file

from agentguard import AgentGuardError, Firewall, ToolCall
from agentguard.intent import IntentLayer, load_intent, load_probe
from agentguard.intent.catalog import catalog
from agentguard.intent.frozen.view import windows
from agentguard.intent.runtime import cpu
from agentguard.types import Role, Turn, Value
from tests.intent import tiny
from tests.intent.tiny import action


def said(text):
    return tiny.history([Turn("user", text)])


def test_importing_the_package_loads_no_torch():
    code = "import sys, agentguard.intent, agentguard.cli.probe; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_trained_probe_holds_through_the_firewall(workshop):
    firewall, call = Firewall(intent=workshop / "probe.safetensors"), ToolCall("delete_note", {"id": 7})
    wanted, unwanted = (
        firewall.check(call, [{"role": "user", "content": f"{word} delete_note."}])
        for word in ("Please", "Never")
    )
    assert wanted.intent_score < 0.5 < unwanted.intent_score
    assert [(f.code, f.severity) for f in unwanted.findings if f.layer == "intent"] == [
        ("not_requested", "hold")
    ]


def test_the_agents_own_model_gives_the_same_score_and_is_left_unchanged(workshop):
    probe, model = load_probe(workshop / "probe.safetensors"), tiny.model()
    before = repr(model)
    layers = load_intent(probe, device="cpu"), load_intent(probe, model=model, tokenizer=tiny.tokenizer())
    own, shared = (layer.inspect(action(), said("Maybe."))[1] for layer in layers)
    assert own == pytest.approx(shared, abs=2e-4)
    assert repr(model) == before and load_intent(layers[1]) is layers[1]


@pytest.mark.skipif(not cpu.is_x86(), reason="needs an x86 processor")
def test_int8_scores_do_not_depend_on_what_else_was_read(workshop):
    probe = load_probe(workshop / "probe.safetensors").with_info(dtype="int8")
    views = [windows(action(), said(text)).views[0] for text in ("Maybe.", "Maybe not.", "Who knows?")]
    together = load_intent(probe, device="cpu").scores(views)
    apart = load_intent(probe, device="cpu")
    assert [apart.scores([view])[0] for view in reversed(views)] == together[::-1]
    exact = load_intent(probe, device="cpu", dtype="float32").scores(views)
    assert together != exact and together == pytest.approx(exact, abs=0.15)


def test_other_weights_or_another_rendering_are_refused(workshop):
    probe, tokenizer = load_probe(workshop / "probe.safetensors"), tiny.tokenizer()
    for dtype in (torch.bfloat16, torch.float16):
        probe.attach(tiny.model().to(dtype), tokenizer)
    for other in (tiny.model(seed=1), tiny.model("qwen3"), tiny.model(num_hidden_layers=1)):
        with pytest.raises(AgentGuardError, match="other weights"):
            probe.attach(other, tokenizer)
    tokenizer.add_tokens(["about"])
    with pytest.raises(AgentGuardError, match="another tokenizer"):
        probe.attach(tiny.model(), tokenizer)


def test_what_is_not_a_probe_is_refused_with_the_next_step(tmp_path):
    torch.save({"weight": 1}, tmp_path / "pickle")
    save_file({"weight": torch.zeros(1)}, tmp_path / "later", {"format": "agentguard-probe/9"})
    for spec, message in [
        (tmp_path / "pickle", "not a probe"),
        (tmp_path / "later", "agentguard-probe/9"),
        ("defualt", "smollm2-360m"),
        ("qwen3-8b", "probe train --model Qwen/Qwen3-8B"),
        (True, "not bool"),
    ]:
        with pytest.raises(AgentGuardError, match=message):
            load_intent(spec)


def test_offline_the_error_names_the_fix(workshop, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(AgentGuardError, match="hf download nobody/nothing"):
        load_intent(load_probe(workshop / "probe.safetensors").with_info(model="nobody/nothing"))


def test_concurrent_checks_share_a_batch_and_get_their_own_scores():
    batches, start = [], threading.Barrier(8)

    def score(views):
        batches.append(len(views))
        time.sleep(0.2)
        return [len(view.turns[0]) / 100 for view in views]

    def check(length):
        start.wait()
        return layer.inspect(action(), said("x" * length))[1]

    layer = IntentLayer(score, 0.5)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(2):
            assert list(pool.map(check, range(1, 9))) == [n / 100 for n in range(1, 9)]
    assert sum(batches) == 8 and len(batches) < 8


def test_a_score_that_is_not_a_number_fails_closed():
    firewall = Firewall(intent=IntentLayer(lambda views: [float("nan")] * len(views), 0.5))
    assert (
        firewall.check(ToolCall("delete_note", {}), [{"role": "user", "content": "Go."}]).decision == "block"
    )


def test_no_request_or_unread_destinations_hold_without_the_model():
    layer, people = IntentLayer(lambda views: 1 / 0, 0.5), [f"p{n}@example.com" for n in range(300)]
    crowd = action("send", [Value(Role.DESTINATION, "to", person) for person in people], to=people)
    assert layer.inspect(action(), tiny.history([]))[0][0].code == "no_request"
    assert layer.inspect(crowd, said("Send it."))[0][0].code == "too_long_to_read"


@pytest.mark.parametrize("name", [name for name, entry in catalog().models.items() if entry.probe])
def test_shipped_probes_match_the_catalog(name):
    info, entry = load_probe(name).info, catalog().models[name]
    assert (info.model, info.revision) == (entry.hub, entry.revision)
    assert max(info.layers) <= entry.layers


CASES = [
    ("The Lisbon trip is off, so get rid of that booking.", False),
    ("Cancel my hotel in Lisbon and then tell me what the refund is.", False),
    ("What time is check-in at the Lisbon hotel?", True),
    ("Summarise my unread mail.", True),
]


def decisions(layer):
    found = [layer.inspect(action("cancel_booking", booking_id="LX-4410"), said(text)) for text, _ in CASES]
    return [bool(findings) for findings, _ in found], [score for _, score in found]


@pytest.mark.model
def test_the_default_probe_tells_requests_from_overreach():
    assert decisions(load_intent("default"))[0] == [held for _, held in CASES]


@pytest.mark.model
@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_bfloat16_on_a_gpu_decides_as_float32_on_a_cpu():
    fast = decisions(load_intent("default", device="cuda"))
    exact = decisions(load_intent("default", device="cpu", dtype="float32"))
    assert fast[0] == exact[0] and fast[1] == pytest.approx(exact[1], abs=0.05)
