from agentguard import Firewall
from agentguard.evidence.redis import RedisStore
from tests.enforcement.helpers import WEATHER, Spy, codes, injected, mail
from tests.service.conftest import Redis


def test_a_redis_that_forgets_its_last_writes_revives_no_receipt_and_no_approval(tmp_path):
    server = Redis(tmp_path)
    try:
        firewall, spy = Firewall(store=RedisStore(server.url)), Spy()
        chat = injected(firewall)
        receipt = firewall.authorize(WEATHER, "weather")
        firewall.approvals.approve(approval := firewall.admit(mail(), chat).approval)
        server.client.save()
        assert firewall.accept(receipt, WEATHER, "weather").decision == "allow"
        assert firewall.run(mail(), spy, chat).status == "executed"
        server.process.kill()
        server.process.wait()
        server.start()
        firewall = Firewall(store=RedisStore(server.url))
        assert codes(firewall.accept(receipt, WEATHER, "weather")) == ["receipt_replayed"]
        assert firewall.run(mail(), spy, chat).status == "not_executed"
        assert [waiting.id for waiting in firewall.approvals.pending()] == [approval]
        firewall.approvals.approve(approval)
        assert firewall.run(mail(), spy, chat).status == "executed"
    finally:
        server.stop()
