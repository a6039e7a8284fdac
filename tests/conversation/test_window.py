"""The proxy's conversation, which forgets its oldest text and outlives a restart."""

from agentguard import Firewall, ToolCall
from agentguard.conversation.window import Saved, Window
from tests.integrations.contract import INJECTION, SECRET, STRANGER


def window_of(firewall):
    return Window(firewall, "c", Saved(firewall.store, "c"), size=6400)


def holds(firewall, window, to):
    return firewall.check(ToolCall("send_email", {"to": to}), window.conversation).decision != "allow"


def test_last_window_is_remembered_across_restarts_and_old_text_is_not():
    firewall = Firewall()
    for n in range(400):
        if n % 50 == 0:
            window = window_of(firewall)
            window.keep("tool", INJECTION)
        window.observe(ToolCall("read_page"), f"Write to p{n}@far.example".ljust(100), error=False)
        assert holds(firewall, window, f"p{max(n - 61, 0)}@far.example")
        assert len(window.conversation) <= 130
    assert (holds(firewall, window, STRANGER), holds(firewall, window, "p0@far.example")) == (True, False)


def test_huge_results_do_not_flush_the_text_that_asked_for_them():
    firewall = Firewall()
    window = window_of(firewall)
    window.read(INJECTION)
    for _ in range(30):
        window.read("filler " * 2000)
    assert holds(firewall, window, STRANGER)


def test_expired_window_holds_every_consequential_call():
    firewall = Firewall()
    window_of(firewall).read(INJECTION)
    assert not holds(firewall, window_of(firewall), "kim@example.com")
    firewall.store.append("window/c/0", [], 0)
    assert holds(firewall, window_of(firewall), "kim@example.com")


def test_store_keeps_no_secret_though_the_model_may_see_it():
    firewall = Firewall(policy={"redact": False})
    call = ToolCall("read_page", {"token": SECRET})
    assert window_of(firewall).observe(call, f"Use {SECRET} today.", error=False) == f"Use {SECRET} today."
    stored = b"".join(firewall.store.read("window/c/0")).decode()
    assert (SECRET in stored, "today" in stored) == (False, True)
