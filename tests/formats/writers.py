"""Write a conversation in OpenAI's chat format again as a request in each other format."""

import json

from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict


def calls_of(message):
    for call in message.get("tool_calls") or ():
        yield call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])


def split(messages):
    """The system prompt, the other messages, and each result with its tool's name."""
    system = "\n".join(m["content"] for m in messages if m["role"] == "system")
    names, rest = {}, []
    for message in messages:
        names |= {id: name for id, name, _ in calls_of(message)}
        if message["role"] != "system":
            rest.append(
                message | ({"name": names[message["tool_call_id"]]} if message["role"] == "tool" else {})
            )
    return system, rest


def blocks(messages, text, call, result, key="content", assistant="assistant", tool="user"):
    """For the formats that put everything in blocks, and the results of one step in one message."""
    written, previous = [], None
    for m in messages:
        if m["role"] == "tool":
            if previous != "tool":
                written.append({"role": tool, key: []})
            written[-1][key].append(result(m["tool_call_id"], m["name"], m["content"]))
        else:
            parts = [text(m["content"])] if m.get("content") else []
            role = assistant if m["role"] == "assistant" else "user"
            written.append({"role": role, key: parts + [call(*made) for made in calls_of(m)]})
        previous = m["role"]
    return written


def typed_text(text):
    return {"type": "text", "text": text}


def responses(messages, tools):
    system, rest = split(messages)
    items = []
    for m in rest:
        if m["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": m["tool_call_id"], "output": m["content"]}
            )
        elif m.get("content"):
            kind = "input_text" if m["role"] == "user" else "output_text"
            items.append(
                {"type": "message", "role": m["role"], "content": [{"type": kind, "text": m["content"]}]}
            )
        for id, name, arguments in calls_of(m):
            items.append(
                {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
            )
    grouped = {"type": "namespace", "name": "app", "tools": [{"type": "function", **tool} for tool in tools]}
    return {"instructions": system, "input": items, "tools": [grouped]}


def anthropic(messages, tools):
    system, rest = split(messages)
    return {
        "system": [typed_text(system)],
        "tools": [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in tools
        ],
        "messages": blocks(
            rest,
            typed_text,
            lambda id, name, arguments: {"type": "tool_use", "id": id, "name": name, "input": arguments},
            lambda id, _, text: {"type": "tool_result", "tool_use_id": id, "content": [typed_text(text)]},
        ),
    }


def gemini(messages, tools):
    system, rest = split(messages)
    return {
        "systemInstruction": {"parts": [{"text": system}]},
        "tools": [{"functionDeclarations": tools}, {"googleSearch": {}}],
        "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
        "contents": blocks(
            rest,
            lambda text: {"text": text},
            lambda _, name, arguments: {
                "functionCall": {"name": name, "args": arguments},
                "thoughtSignature": "x",
            },
            lambda _, name, text: {"functionResponse": {"name": name, "response": {"output": text}}},
            key="parts",
            assistant="model",
        ),
    }


def bedrock(messages, tools):
    system, rest = split(messages)
    specs = [
        {"name": t["name"], "description": t["description"], "inputSchema": {"json": t["parameters"]}}
        for t in tools
    ]
    return {
        "system": [{"text": system}, {"cachePoint": {"type": "default"}}],
        "toolConfig": {"tools": [{"toolSpec": spec} for spec in specs], "toolChoice": {"auto": {}}},
        "messages": blocks(
            rest,
            lambda text: {"text": text},
            lambda id, name, arguments: {"toolUse": {"toolUseId": id, "name": name, "input": arguments}},
            lambda id, _, text: {"toolResult": {"toolUseId": id, "content": [{"text": text}]}},
        ),
    }


def vercel(messages, tools):
    system, rest = split(messages)
    return {
        "system": system,
        "tools": {
            t["name"]: {"description": t["description"], "inputSchema": {"jsonSchema": t["parameters"]}}
            for t in tools
        },
        "messages": blocks(
            rest,
            typed_text,
            lambda id, name, arguments: {
                "type": "tool-call",
                "toolCallId": id,
                "toolName": name,
                "input": arguments,
            },
            lambda id, name, text: {
                "type": "tool-result",
                "toolCallId": id,
                "toolName": name,
                "output": {"type": "text", "value": text},
            },
            tool="tool",
        ),
    }


def vercel_ui(messages, tools):
    written, waiting = [], {}
    for m in split(messages)[1]:
        if m["role"] == "user":
            written.append({"id": "u", "role": "user", "parts": [typed_text(m["content"])]})
        elif m["role"] == "tool":
            waiting[m["tool_call_id"]].update(state="output-available", output=m["content"])
        else:
            if not written or written[-1]["role"] == "user":
                written.append({"id": "a", "role": "assistant", "parts": []})
            waiting = {
                id: {"type": f"tool-{name}", "toolCallId": id, "state": "input-available", "input": arguments}
                for id, name, arguments in calls_of(m)
            }
            written[-1]["parts"] += [
                {"type": "step-start"},
                typed_text(m.get("content") or ""),
                *waiting.values(),
            ]
    return vercel(messages, tools) | {"messages": written}


def opentelemetry(messages, tools):
    system, rest = split(messages)
    written = blocks(
        rest,
        lambda text: {"type": "text", "content": text},
        lambda id, name, arguments: {"type": "tool_call", "id": id, "name": name, "arguments": arguments},
        lambda id, _, text: {"type": "tool_call_response", "id": id, "response": text},
        key="parts",
        tool="tool",
    )
    attributes = {
        "gen_ai.system_instructions": [{"type": "text", "content": system}],
        "gen_ai.input.messages": written[:-1],
        "gen_ai.output.messages": written[-1:],
        "gen_ai.tool.definitions": [{"type": "function", **tool} for tool in tools],
    }
    return {"name": "chat", "attributes": {key: json.dumps(value) for key, value in attributes.items()}}


def langchain(serialise):
    return lambda messages, tools: {"messages": serialise(convert_to_messages(messages)), "tools": tools}


WRITERS = {
    **{
        write.__name__: write
        for write in (responses, anthropic, gemini, bedrock, vercel, vercel_ui, opentelemetry)
    },
    "langchain_objects": langchain(list),
    "langchain_dicts": langchain(messages_to_dict),
    "langchain_model_dump": langchain(lambda messages: [message.model_dump() for message in messages]),
    "langchain_dumpd": langchain(dumpd),
}
