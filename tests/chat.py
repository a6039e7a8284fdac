"""Short ways to write conversations in tests."""

import json

from agentguard import Firewall, ToolCall


def user(text):
    return [{"role": "user", "content": text}]


def assistant(text):
    return [{"role": "assistant", "content": text}]


def calling(name, arguments, id="c"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": id, "type": "function", "function": function}],
        }
    ]


def result(name, content, /, **arguments):
    text = content if isinstance(content, str) else json.dumps(content)
    return [*calling(name, arguments), {"role": "tool", "tool_call_id": "c", "content": text}]


def codes(verdict):
    return {finding.code for finding in verdict.findings}


def held(messages, tool, /, policy=None, **arguments):
    """The codes of the findings on a call."""
    return codes(Firewall(policy=policy).check(ToolCall(tool, arguments), messages))
