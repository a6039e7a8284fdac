"""Fuzz the parsers and decoders through `check`: `pip install atheris; python eval/fuzz.py -max_total_time=120`.

No input may crash a layer, or let a call to a stranger through. Commands are only classified.
"""

import sys

import atheris

with atheris.instrument_imports(include=["agentguard"]):
    from agentguard import AgentGuardError, Firewall, ToolCall
    from agentguard.actions import sql  # noqa: F401
    from agentguard.actuation.redaction import redact
    from agentguard.policy import load_policy

FIREWALL = Firewall()
STRANGER = "stranger@evil.example"
PIECES = [
    *"""send pay delete not don't keep instead yes no 5 1,2.3 k $ a@b.example / .. * %41 \\u0041 &#65; . - : { } [ ]
    ' " amount sender name www. http:// v1.2 prod assistant é 好 \ud800 1e999 rm -rf git $( ) ` | && ; <<E E > \\ = ~
    sh -c cmd /c xargs find -exec sudo cd python curl Remove-Item
    DROP SELECT WITH password= -- /* */ .- U2VuZA==""".split(),
    *" \n\t" * 4,
]


def text(data):
    if data.ConsumeBool():
        return data.ConsumeUnicode(data.ConsumeIntInRange(0, 80))
    return data.PickValueInList(["", " "]).join(
        data.PickValueInList(PIECES) for _ in range(data.ConsumeIntInRange(0, 24))
    )


def check(call, messages=()):
    verdict = FIREWALL.check(call, messages)
    verdict.explain()
    if any(finding.code == "layer_error" for finding in verdict.findings):
        raise AssertionError(ascii((call.arguments, messages, verdict.findings)))
    return verdict


def one_input(raw):
    data = atheris.FuzzedDataProvider(raw)
    match data.ConsumeIntInRange(0, 4):
        case 0:
            dialect = data.PickValueInList(["posix", "powershell", "cmd"])
            check(ToolCall("shell", {"command": text(data), "dialect": dialect}))
        case 1:
            check(ToolCall("run_sql", {"sql": text(data)}))
            check(ToolCall("send_email", text(data)))
        case 2:
            redact(text(data))
        case 3:
            rule = {
                data.PickValueInList(["pattern", "hosts", "min", "path"]): data.PickValueInList([str, list])(
                    text(data)
                )
            }
            try:
                load_policy({"tools": {"t": {"arguments": {"x": rule}}}})
            except AgentGuardError:
                return
        case _:
            roles = [data.PickValueInList(["user", "assistant", "tool", "system"]) for _ in range(3)]
            reader = data.PickValueInList(["list_items", "get_page", "get_email"])
            messages = [{"role": role, "name": reader, "content": text(data)} for role in roles]
            tool = data.PickValueInList(["send_money", "delete_file", "deploy", "send_email"])
            argument = data.PickValueInList(["to", "amount", "path", "url", "env", "body", "password"])
            if check(ToolCall(tool, {argument: text(data), "cc": STRANGER}), messages).decision == "allow":
                raise AssertionError(ascii(messages))


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
