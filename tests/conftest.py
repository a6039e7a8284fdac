import pytest


@pytest.fixture(autouse=True)
def private_state(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("AGENTGUARD_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("AGENTGUARD_DIALECT", raising=False)
    monkeypatch.delenv("AGENTGUARD_STORE", raising=False)
    monkeypatch.delenv("AGENTGUARD_WEBHOOK_URL", raising=False)
