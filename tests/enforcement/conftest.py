import pytest


@pytest.fixture(autouse=True)
def no_shared_key(monkeypatch):
    monkeypatch.delenv("AGENTGUARD_KEY", raising=False)
    monkeypatch.delenv("AGENTGUARD_KEY_FILE", raising=False)
