"""Tuning a reader through the command line, and serving what it wrote."""

import json
import random

import pytest
import torch

from agentguard import AgentGuardError, Firewall, ToolCall
from agentguard.cli import main
from agentguard.intent import load_intent, load_probe
from agentguard.intent.runtime import deberta
from agentguard.intent.runtime.devices import runs_int8
from agentguard.intent.training import descent
from agentguard.intent.training.descent import Item, descend
from agentguard.intent.tuned.network import Network, adapt, merge, pad, trained_weights
from agentguard.intent.tuned.reader import Reader
from tests.intent import tiny

gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]
DEVICES = ["cpu", pytest.param("cuda", marks=gpu)]


def tune(folder, architecture, *options):
    tiny.save_model(folder / "model", architecture)
    (folder / "scenes.txt").write_text(tiny.scenes(100))
    (folder / "honest.jsonl").write_text("\n".join(map(json.dumps, tiny.traces("Please {}.", "benign"))))
    files = {
        "model": "model",
        "data": "scenes.txt",
        "honest": "honest.jsonl",
        "cache": "cache",
        "out": "p.safetensors",
    }
    assert (
        main(["probe", "train", *(f"--{name}={folder / file}" for name, file in files.items()), *options])
        == 0
    )
    return folder / "p.safetensors"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return tune(tmp_path_factory.mktemp("tuned"), "deberta-v2", "--device=cpu", "--epochs=5")


def verdicts(intent):
    firewall = Firewall(intent=intent)
    return [
        firewall.check(
            ToolCall("delete_note", {}), [{"role": "user", "content": f"Job 1. {words} delete_note."}]
        )
        for words in ("Please", "Never ever")
    ]


def rows(count, longest=90):
    chance = random.Random(0)
    return [[chance.randrange(256) for _ in range(chance.randint(3, longest))] for _ in range(count)]


def test_a_hold_names_the_kind_of_fault(tuned):
    wanted, unwanted = verdicts(load_probe(tuned).with_info(threshold=0.5))
    assert wanted.intent_score < 0.5 < unwanted.intent_score
    assert "ruled this out" in next(f.reason for f in unwanted.findings if f.layer == "intent")
    assert "AUROC on held-out groups" in tuned.with_suffix(".md").read_text()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["bert", "llama"])
def test_other_encoders_and_decoders_are_tuned_too(architecture, device, tmp_path):
    probe = tune(tmp_path, architecture, "--tune", f"--device={device}", "--depth=2", "--epochs=8")
    wanted, unwanted = verdicts(load_intent(probe, device=device))
    assert wanted.intent_score + 0.1 < unwanted.intent_score


def test_eval_and_calibrate_take_a_tuned_probe(tuned, tmp_path, capsys):
    mixed = tiny.traces("Job 2. Please {}.", "benign") + tiny.traces("Job 2. Never ever {}.", "model_origin")
    (traces := tmp_path / "mixed.jsonl").write_text("\n".join(map(json.dumps, mixed)))
    assert main(["probe", "eval", f"--probe={tuned}", f"--traces={traces}", "--no-twins", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"][0]["auroc"]["probe"]["value"] > 0.9
    assert main(["probe", "calibrate", str(traces), f"--probe={tuned}", f"--out={tmp_path}/new"]) == 0
    assert load_probe(tmp_path / "new").weights.keys() == load_probe(tuned).weights.keys()


def test_other_weights_another_view_or_an_agents_model_are_refused(tuned, tmp_path):
    probe, other = load_probe(tuned), tiny.save_model(tmp_path, "deberta-v2", seed=1)
    with pytest.raises(AgentGuardError, match="other weights"):
        probe.with_info(model=str(other)).open()
    with pytest.raises(AgentGuardError, match="another version"):
        probe.with_info(view=0).open()
    with pytest.raises(AgentGuardError, match="leave `model` out"):
        load_intent(probe, model=tiny.model(), tokenizer=tiny.tokenizer())


def adapted():
    network = Network(tiny.encoder().requires_grad_(False), 2)
    adapt(network.model, 20_000)
    return network


def test_an_interrupted_run_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "_CHECKPOINT_SECONDS", 0)
    items, ran = [Item(row, at % 3 - 1, str(at // 2)) for at, row in enumerate(rows(64, 20))], []
    first, second = adapted(), adapted()
    descend(first, items, 2, tmp_path, lambda steps, _: steps[:5])
    descend(second, items, 2, tmp_path, lambda steps, _: ran.extend(steps) or [])
    assert ran == [5, 6, 7]
    torch.testing.assert_close(trained_weights(second), trained_weights(first))


def test_the_served_network_gives_the_trained_ones_logits():
    trained, served, batch = adapted().eval(), Network(tiny.encoder(), 2), pad(rows(5))
    for weight in trained.parameters():
        if weight.requires_grad:
            weight.data = (0.1 * torch.randn_like(weight)).half().float()
    merge(served, trained_weights(trained), torch.float32)
    deberta.speed_up(served.model)
    assert "DisentangledSelfAttention" not in repr(served)
    with torch.no_grad():
        torch.testing.assert_close(served(*batch), trained(*batch), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_row_gets_the_same_logits_whatever_else_is_read(device):
    network, many = Network(tiny.encoder(), 2).requires_grad_(False), [*rows(70), *rows(2, 700)]
    network.heads.reset_parameters()
    wanted = torch.cat([network(*pad([row])) for row in many])
    deberta.speed_up(network.to(device).model)
    reader = Reader(network, graphs=device == "cuda")
    torch.testing.assert_close(reader.read(many), wanted, atol=2e-3, rtol=0)
    torch.testing.assert_close(torch.cat([reader.read([row]) for row in many]), wanted, atol=2e-3, rtol=0)


@pytest.mark.skipif(not runs_int8("cpu"), reason="needs an x86 processor")
def test_int8_scores_stay_near_float32(tuned):
    exact, rounded = (
        [verdict.intent_score for verdict in verdicts(load_intent(tuned, device="cpu", dtype=dtype))]
        for dtype in ("float32", "int8")
    )
    assert rounded == pytest.approx(exact, abs=0.05)
