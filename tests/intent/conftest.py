import json

import pytest

from tests.intent.tiny import TOOLS, save_model, traces, train_command, twins


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A tiny model, its training files and a probe trained through the command line."""
    from agentguard.cli import main

    folder = tmp_path_factory.mktemp("workshop")
    save_model(folder / "model")
    for name, records in (
        ("first", twins(TOOLS[:5])),
        ("second", twins(TOOLS[5:])),
        ("honest", traces("Please {}.", "benign")),
        ("mixed", traces("Please {}.", "benign") + traces("Never {}.", "model_origin")),
    ):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert main(train_command(folder, folder / "probe.safetensors", folder / "cache")) == 0
    return folder
