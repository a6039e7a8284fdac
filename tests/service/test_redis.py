from concurrent.futures import ThreadPoolExecutor

import pytest

from agentguard.evidence import StoreError
from agentguard.evidence.ledger import verify
from agentguard.evidence.redis import RedisStore
from tests.enforcement.store_contract import StoreContract
from tests.integrations.contract import INJECTION, STRANGER
from tests.service.conftest import Redis
from tests.service.harness import AGENT, APPROVER, bearer, codes, email, free_port, post, say, served

KIM = email("kim@example.com")


class TestRedis(StoreContract):
    @pytest.fixture
    def store(self, server):
        return RedisStore(server.url)

    @pytest.fixture
    def twin(self, server):
        return RedisStore(server.url)


def test_redis_that_evicts_or_has_another_version_is_refused(server):
    server.client.set("newer:version", 2)
    with pytest.raises(StoreError, match="version"):
        RedisStore(server.url, prefix="newer")
    server.client.config_set("maxmemory", "64mb", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreError, match="noeviction"):
        RedisStore(server.url)


def test_error_does_not_show_the_password():
    with pytest.raises(StoreError) as raised:
        RedisStore(f"redis://:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(raised.value)


@pytest.fixture(scope="module")
def primary(tmp_path_factory):
    running = Redis(tmp_path_factory.mktemp("redis"))
    yield running
    running.stop()


@pytest.fixture(scope="module")
def replicas(primary):
    shared = {
        "KEY": "k" * 32,
        "TOKEN": AGENT,
        "APPROVER_TOKEN": APPROVER,
        "STORE": primary.url,
        "HOME": primary.folder,
    }
    variables = {f"AGENTGUARD_{name}": str(value) for name, value in shared.items()}
    with served(**variables) as one, served(**variables) as two:
        yield one, two


def recorded(replica):
    lines = replica.get("/v1/ledger", headers=bearer(APPROVER)).content.splitlines()
    return verify(lines).number if lines else 0


def test_two_replicas_never_spend_one_receipt_twice(replicas):
    one, two = replicas
    before = recorded(one)
    say(one, "Email kim@example.com.")
    with ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            terms = {"call": KIM, "receipt": post(two, "authorize", call=KIM)["receipt"]}
            spends = [pool.submit(post, replica, "redeem", **terms) for replica in replicas * 2]
            assert sorted(spend.result()["decision"] for spend in spends) == ["allow", *["block"] * 3]
    assert recorded(one) == before + 250


def test_taint_and_approvals_cross_replicas(replicas):
    one, two = replicas
    id = one.post("/v1/conversations", json={"user": "unseen"}).json()["id"]
    assert post(two, "check", id, call=email(STRANGER))["decision"] == "allow"
    post(one, "results", id, call={"name": "read_page"}, result=INJECTION)
    held = post(two, "admit", id, call=email(STRANGER))
    assert held["decision"] == "escalate"
    one.post(f"/v1/approvals/{held['approval']}/approve", headers=bearer(APPROVER))
    decisions = [post(replica, "admit", id, call=email(STRANGER))["decision"] for replica in (two, one)]
    assert decisions == ["allow", "escalate"]


def test_expiry_and_erasure_cross_replicas(primary, replicas):
    one, two = replicas
    say(one, "Email kim@example.com.", "old")
    assert primary.client.delete("agentguard:list:conversation/old") == 1
    say(one, "Email kim@example.com.", "old")
    assert codes(post(two, "check", "old", call=KIM)) == ["conversation_expired"]
    one.delete("/v1/conversations/old")
    say(one, "Email kim@example.com.", "old")
    assert post(two, "check", "old", call=KIM)["decision"] == "allow"


def test_calls_are_blocked_while_redis_is_down_and_pass_when_it_is_back(primary, replicas):
    one, two = replicas
    weather = {"name": "get_weather"}
    receipt = post(one, "authorize", call=weather)["receipt"]
    primary.stop()
    for action, more in [("check", {}), ("admit", {}), ("authorize", {}), ("redeem", {"receipt": receipt})]:
        answer = post(one, action, call=weather, **more)
        assert (answer["decision"], codes(answer), answer["receipt"]) == ("block", ["store_error"], None)
    assert "withheld" in post(two, "results", call=weather, result=INJECTION)["result"]
    hello = {"messages": [{"role": "user", "content": "Hello."}]}
    assert (
        two.get("/health").status_code
        == two.post("/v1/conversations/a/messages", json=hello).status_code
        == 503
    )
    primary.start()
    assert post(one, "admit", call=weather)["decision"] == "allow"
    assert codes(post(two, "redeem", call=weather, receipt=receipt)) == ["receipt_replayed"]
