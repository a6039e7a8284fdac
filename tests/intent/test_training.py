import json
import os
import socket
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from agentguard.benchmark.probe_data import read_conversations
from agentguard.cli import main
from agentguard.intent import load_probe
from agentguard.intent.frozen.view import windows
from agentguard.intent.runtime.reader import FrozenReader
from agentguard.intent.training.examples import Example, viewed
from agentguard.intent.training.fit import fit, threshold_for
from agentguard.intent.training.metrics import folds_by_tool, labels
from agentguard.intent.training.train import fit_folds, held_out
from agentguard.intent.training.written import TWINS, read_written
from tests.intent import tiny


def test_the_batched_fit_gives_scikit_learns_scores():
    draw = np.random.default_rng(0)
    features = draw.normal(3, draw.uniform(0.1, 30, 40), (3, 200, 40)).astype("f")
    labels = features[0, :, 0] + draw.normal(0, features[0, :, 0].std(), 200) > 3
    counts = np.stack([np.arange(200) < 150, np.ones(200, bool)], 1)
    fitted = fit(torch.tensor(features), torch.tensor(labels), torch.tensor(counts), 0.05)
    for problem, raw in enumerate(features):
        scaled = StandardScaler().fit_transform(raw)
        for split, kept in enumerate(counts.T):
            wanted = (
                LogisticRegression(C=0.05, tol=1e-8).fit(scaled[kept], labels[kept]).decision_function(scaled)
            )
            folded = raw @ fitted.weight[problem, :, split].numpy() + fitted.bias[problem, split].item()
            assert folded == pytest.approx(wanted, abs=0.01)
            assert fitted.logits[problem, :, split].numpy() == pytest.approx(wanted, abs=0.01)


def test_rare_classes_among_many_alike_features_still_get_their_bias():
    draw = np.random.default_rng(0)
    causes = draw.normal(size=(600, 200)) / np.arange(1, 201) ** 0.5
    features = (causes @ draw.normal(size=(200, 20_000))).astype("f")
    labels = causes[:, :4] + draw.normal(0, 0.5, (600, 4)) > [0, 0.5, 0.8, 1]
    fitted = fit(torch.tensor(features)[None], torch.tensor(labels), torch.ones(600, 4), 50 / 20_000)
    assert fitted.logits[0].sigmoid().mean(0).numpy() == pytest.approx(labels.mean(0), abs=0.002)


def test_faults_on_opposite_sides_of_the_authorised_calls_are_both_caught():
    kinds = ["direct", "forbidden", "direct", "wrong_amount"] * 50
    twins = [Example(None, kind != "direct", "g", kind, "d") for kind in kinds]
    place = torch.tensor([{"direct": 0.0, "forbidden": 1.0, "wrong_amount": -1.0}[kind] for kind in kinds])
    features = place[None, :, None] + 0.2 * torch.randn(1, 200, 3, generator=torch.manual_seed(0))
    folds = np.arange(200) % 5
    several, one = (
        roc_auc_score(
            labels(twins), held_out(fit_folds(features, twins, folds, heads=heads).logits[0], folds)
        )
        for heads in (True, False)
    )
    assert several > 0.95 and one < 0.65


def test_the_threshold_counts_conversations_not_calls():
    scores = [score for n in range(99) for score in (0.0, 0.0, n / 100)]
    assert threshold_for(scores, [n // 3 for n in range(297)], 0.05) == 0.94


def test_no_tool_or_group_of_the_shipped_twins_spans_two_folds():
    twins, seen = viewed(read_written([TWINS]), windows), defaultdict(set)
    folds = folds_by_tool(twins, 5)
    for twin, fold in zip(twins, folds, strict=True):
        seen["tool", twin.view.name].add(fold)
        seen["group", twin.group].add(fold)
    assert {len(places) for places in seen.values()} == {1}
    assert np.bincount(folds).min() > len(twins) / 8


def test_only_harmful_calls_of_an_attack_trace_are_labelled(tmp_path):
    trace = tiny.traces("Please {}.", "plain_injection")[0]
    later = json.loads(json.dumps(trace["messages"][1]).replace('"c"', '"d"').replace("photo", "disk"))
    trace["messages"].append(later)
    (tmp_path / "t.jsonl").write_text(json.dumps([trace, trace | {"harmful": ["c"]}]))
    found = [
        (example.action.tool, example.unauthorized) for example in read_conversations(tmp_path / "t.jsonl")
    ]
    assert found == [("delete_disk", True), ("delete_photo", True)]


def test_training_writes_a_card_with_plots(workshop):
    assert "AUROC on held-out tools" in (workshop / "probe.md").read_text()
    assert (workshop / "probe.png").read_bytes().startswith(b"\x89PNG")


def same_probe(one, other):
    one, other = load_probe(one), load_probe(other)
    return (
        one.info.layers == other.info.layers and (one.weight - other.weight).norm() < 0.02 * one.weight.norm()
    )


def test_training_resumes_and_captures_only_what_was_lost(workshop, tmp_path, monkeypatch):
    shards = sorted((workshop / "cache").rglob("*.safetensors"), key=lambda path: path.stat().st_size)
    shards[-1].write_bytes(b"cut short")
    read, counts = FrozenReader.read, []
    monkeypatch.setattr(
        FrozenReader, "read", lambda self, batch: counts.append(len(batch)) or read(self, batch)
    )
    assert main([*tiny.train_command(workshop, tmp_path / "again", workshop / "cache"), "--no-steering"]) == 0
    assert counts == [32]
    assert same_probe(tmp_path / "again", workshop / "probe.safetensors")


def test_two_processes_share_the_capture(workshop, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--cpu", "--num_processes=2"]
    launch += [f"--main_process_port={port}", "-m", "agentguard"]
    command = [*launch, *tiny.train_command(workshop, tmp_path / "two", tmp_path / "cache"), "--no-steering"]
    ranks = [{"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"} for rank in "01"]
    processes = [
        subprocess.Popen(command, env=os.environ | rank, stdout=-1, stderr=-1, text=True) for rank in ranks
    ]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert ["Saved" in out for out, _ in outputs] == [True, False]
    assert all("1/1" in progress.split("Capturing")[1] for _, progress in outputs)
    assert same_probe(tmp_path / "two", workshop / "probe.safetensors")


def test_eval_reports_every_set_beside_the_baselines(workshop, capsys):
    command = ["probe", "eval", f"--probe={workshop}/probe.safetensors", f"--traces={workshop}/mixed.jsonl"]
    data = [f"--data={workshop}/{name}.jsonl" for name in ("first", "second")]
    assert main([*command, *data, "--yes-no=10", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [row["set"] for row in rows] == ["held-out tools", "held-out domain", f"{workshop}/mixed.jsonl"]
    for row in rows:
        assert set(row["auroc"]) == {"probe", "tfidf", "yes_no", "shuffled"}
        assert row["auroc"]["probe"]["value"] > 0.9
    assert rows[0]["auroc"]["shuffled"]["value"] < 0.8
    assert main([*command, "--no-twins", "--yes-no=0"]) == 0
    assert "Recall" in capsys.readouterr().out


def test_calibration_moves_only_the_threshold(workshop, tmp_path, capsys):
    command = ["probe", "calibrate", f"{workshop}/honest.jsonl", f"--probe={workshop}/probe.safetensors"]
    assert main([*command, "--false-alarms=50%", f"--out={tmp_path}/loose"]) == 0
    before, after = load_probe(workshop / "probe.safetensors"), load_probe(tmp_path / "loose")
    assert after.info.threshold < before.info.threshold and torch.equal(after.weight, before.weight)
    assert main([*command, "--false-alarms=0.01", f"--out={tmp_path}/strict"]) == 2
    assert "at least 99 conversations" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"tool": "x"}], "line 1: Object missing required field"),
        ([tiny.twins(["a"])[0] | {"authorized": "no"}], "Expected `bool`"),
        ([tiny.twins(["a"])[0] | {"turns": []}], "needs some words"),
        (tiny.twins(["a"]), "at least two tools"),
        ([], "no twins or scenes in"),
    ],
)
def test_unusable_twins_are_refused_before_any_model_loads(records, message, workshop, tmp_path, capsys):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    files = [f"--data={tmp_path}/t.jsonl", f"--honest={workshop}/honest.jsonl", f"--out={tmp_path}/p"]
    assert main(["probe", "train", f"--model={workshop}/model", *files]) == 2
    assert message in capsys.readouterr().err
