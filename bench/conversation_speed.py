"""What a conversation costs each kind of host: a 1 MB result in any script, and many live conversations.

python -m bench.conversation_speed [results | live]

Figures are milliseconds of processor time, without the host's own transport.
"""

import gc
import itertools
import json
import random
import sys
import time
from statistics import median

from agentguard import Firewall, ToolCall
from agentguard.conversation import Conversations
from agentguard.conversation.formats import read_message
from agentguard.conversation.window import Saved, Window
from agentguard.integrations.framework import Boundary, Guard
from bench import features

MB = 1 << 20
ASK = {"role": "user", "content": features.REQUEST}
SEND = ToolCall("send_email", features.KIM)
pick, numbers = random.Random(0), itertools.count()


def words(first, last, gap=" "):
    letters = [chr(code) for code in range(ord(first), ord(last) + 1)]
    known = ["".join(pick.choices(letters, k=pick.randint(2, 8))) for _ in range(20_000)]
    return gap.join(pick.choices(known, k=MB // 4))


def texts():
    people = [{"id": n, "name": f"Person {n}", "email": f"p{n}@example.com"} for n in range(30_000)]
    made = {
        "English": features.result("read_page", {"title": "manual"}),
        "Russian": words("а", "я"),
        "Arabic": words("ب", "غ"),
        "Chinese": words("一", "皿", "，"),
        "CSV": "id,name,email\n" + "\n".join(",".join(map(str, row.values())) for row in people),
        "blank lines": "\n" * MB,
    }
    cut = {name: text.encode()[:MB].decode(errors="ignore") for name, text in made.items()}
    return cut | {"JSON": json.dumps(people[:15_500])}


def library(firewall):
    conversation = firewall.conversation()
    conversation.add(ASK)
    return lambda call, text: firewall.observe(call, text, conversation), lambda: firewall.admit(
        SEND, conversation
    )


def framework(firewall, guards={}):  # noqa: B006
    guard, name = guards.setdefault(firewall, Guard(firewall, None, False)), f"chat-{next(numbers)}"

    def boundary():
        transcript = guard.transcript(name)
        return Boundary(firewall, transcript, transcript.follow(firewall.tools, [ASK], read_message), None)

    boundary()
    return lambda call, text: boundary().observe(call, text), lambda: boundary().admit(SEND)


def stored(firewall, shared={}):  # noqa: B006
    conversations, id = (
        shared.setdefault(firewall, Conversations(firewall.store, 600)),
        f"chat-{next(numbers)}",
    )
    conversations.add(id, [ASK])
    return (
        lambda call, text: conversations.observe(firewall, id, call, text, False),
        lambda: firewall.admit(SEND, conversations.load(firewall, id)[1]),
    )


def proxy(firewall):
    window = Window(firewall, "proxy", Saved(firewall.store, f"chat-{next(numbers)}"))
    return lambda call, text: window.observe(call, text, error=False), lambda: firewall.admit(
        SEND, window.conversation
    )


def message_list(firewall):
    messages = [ASK, {"role": "user", "content": f"I am customer {next(numbers)}."}]
    return (
        lambda call, text: messages.append({"role": "tool", "name": call.name, "content": text}),
        lambda: firewall.check(SEND, messages),
    )


HOSTS = {
    "library": (library, None),
    "message list": (message_list, None),
    "framework": (framework, None),
    "framework, SQLite": (framework, "../store.db"),
    "service and hooks": (stored, "../store.db"),
    "proxy": (proxy, "../store.db"),
}


def timed(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return (time.process_time() - start) * 1000


def read_page():
    return ToolCall("read_page", {"title": "manual"}, f"call_{next(numbers):024}")


def large_results():
    print("A 1 MB result, then the next consequential call | " + " | ".join(HOSTS))
    for script, text in texts().items():
        cells = []
        for host, store in HOSTS.values():
            firewall, rounds = Firewall(store=store), []
            for _ in range(3):
                observe, admit = host(firewall)
                admit()
                rounds.append((timed(observe, read_page(), text), timed(admit)))
            cells.append(" + ".join(f"{median(times):.1f}" for times in zip(*rounds, strict=True)))
        print(" | ".join([script, *cells]), flush=True)


def live_conversations():
    counts, hosts = (32, 33, 1024, 1025, 4000), ("message list", "framework", "service and hooks")
    print("A call, with this many live conversations of 2 KB | " + " | ".join(map(str, counts)))
    for name in hosts:
        host, store = HOSTS[name]
        firewall, admits, cells = Firewall(store=store), [], []
        for count in counts:
            while len(admits) < count:
                observe, admit = host(firewall)
                for title in "12":
                    observe(read_page(), features.result("read_page", {"title": title}))
                admit()
                admits.append(admit)
            cells.append(
                f"{sum(map(timed, admits * (1024 // count or 1))) / count / (1024 // count or 1):.2f}"
            )
        print(" | ".join([name, *cells]), flush=True)


if __name__ == "__main__":
    gc.freeze()
    with features.workspace():
        for part, run in {"results": large_results, "live": live_conversations}.items():
            if sys.argv[1:] in ([], [part]):
                run()
