"""What tool packs and message formats cost, by processor time: `python -m bench.tools_speed`."""

import time
from timeit import Timer

from agentguard import Firewall, ToolCall
from agentguard.conversation.formats import read_messages, read_request
from tests.chat import result, user
from tests.formats.writers import WRITERS

CALLS = {
    "no pack": ToolCall("send_note", {"to": "kim@shop.example", "subject": "Hi", "body": "Done."}),
    "pack": ToolCall("send_gmail_message", {"to": "kim@shop.example", "subject": "Hi", "body": "Done."}),
    "pack, by argument": ToolCall("manage_event", {"action": "delete", "event_id": "ev1"}),
    "HTTP method": ToolCall("http_request", {"method": "DELETE", "url": "https://api.shop.example/v1/7"}),
}


def microseconds(work, number):
    return min(Timer(work, timer=time.process_time).repeat(7, number)) / number * 1e6


firewall = Firewall()
for name in ("no pack", "pack"):
    started = time.process_time()
    firewall.understand(CALLS[name])
    print(f"first call, {name}: {(time.process_time() - started) * 1e3:.2f} ms")
for name, call in CALLS.items():
    print(f"understand, {name}: {microseconds(lambda call=call: firewall.understand(call), 2000):.1f} µs")

messages = [m for _ in range(300) for m in user("Find it.") + result("get_order", "x" * 500, id="7")]
for name, write in {"chat": lambda messages, _: {"messages": messages}, **WRITERS}.items():
    request = write(messages, [])
    spent = microseconds(lambda request=request: list(read_messages(read_request(request).messages)), 2)
    print(f"read, {name}: {spent / len(messages):.1f} µs a message")
