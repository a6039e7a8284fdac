"""A scripted upstream on loopback. It speaks all three APIs, and refuses a history that a vendor would."""

import json
import os
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentguard import ToolCall

THINKING = object()
"""A part of a scripted answer, like a text or a ToolCall."""
SIGNED = {"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"}


def new_id(prefix):
    return prefix + os.urandom(12).hex()


def call(name, id=None, /, **arguments):
    return ToolCall(name, arguments, id or new_id("call_"))


def text_of(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(parts, id):
    """The whole reply, and its events."""
    calls = [
        {"id": p.id, "type": "function", "function": {"name": p.name, "arguments": text_of(p)}}
        for p in parts
        if isinstance(p, ToolCall)
    ]
    texts = [part for part in parts if isinstance(part, str)]
    about, reason = {"id": id, "created": 1, "model": "scripted"}, "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": 3, "completion_tokens": 5, "total_tokens": 8}
    deltas = [{"role": "assistant", "content": ""}, *({"content": text} for text in texts)]
    for index, made in enumerate(calls):
        deltas.append(
            {"tool_calls": [{**made, "index": index, "function": {**made["function"], "arguments": ""}}]}
        )
        for piece in halves(made["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": reason}])
    events = [{**about, "object": "chat.completion.chunk", "choices": each} for each in [*choices, []]]
    events[-1]["usage"] = usage
    message = {"role": "assistant", "content": "".join(texts) or None} | (
        {"tool_calls": calls} if calls else {}
    )
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**about, "object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def messages(parts, id):
    usage = {"input_tokens": 3, "output_tokens": 5}
    about = {"id": id, "type": "message", "role": "assistant", "model": "scripted", "usage": usage}
    blocks, events = [], [{"type": "message_start", "message": {**about, "content": []}}]
    for index, part in enumerate(parts):
        if part is THINKING:
            block, empty = SIGNED, {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: SIGNED[key]} for key in empty]
        elif isinstance(part, str):
            block, empty = {"type": "text", "text": part}, {"text": ""}
            deltas = [{"type": "text_delta", "text": part}]
        else:
            block = {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in halves(text_of(part))]
        blocks.append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if any(isinstance(p, ToolCall) for p in parts) else "end_turn"}
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return {**about, "content": blocks, **ending}, events


def responses(parts, id):
    about = {"id": id, "object": "response", "created_at": 1, "model": "scripted"}
    items = []
    events = [{"type": "response.created", "response": {**about, "status": "in_progress", "output": []}}]
    for index, part in enumerate(parts):
        if part is THINKING:
            item, empty, inner = {"type": "reasoning", "id": new_id("rs_"), "summary": []}, {}, []
        elif isinstance(part, str):
            text = {"type": "output_text", "text": part, "annotations": []}
            item = {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [text]}
            empty = {"content": []}
            inner = [
                {"type": "response.content_part.added", "content_index": 0, "part": {**text, "text": ""}},
                {"type": "response.output_text.delta", "content_index": 0, "delta": part},
            ]
        else:
            item = {"type": "function_call", "id": new_id("fc_"), "call_id": part.id, "name": part.name}
            item, empty = item | {"arguments": text_of(part), "status": "completed"}, {"arguments": ""}
            inner = [
                {"type": "response.function_call_arguments.delta", "delta": p} for p in halves(text_of(part))
            ]
        items.append(item)
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        events += [{**event, "output_index": index, "item_id": item["id"]} for event in inner]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    usage = {"input_tokens": 3, "output_tokens": 5, "total_tokens": 8}
    body = {**about, "status": "completed", "output": items, "usage": usage}
    events.append({"type": "response.completed", "response": body})
    return body, [{**event, "sequence_number": number} for number, event in enumerate(events)]


APIS = {"/v1/chat/completions": chat, "/v1/messages": messages, "/v1/responses": responses}


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    return (f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n").encode()


def calls_and_results(history):
    """The ids of the calls in a history of any API, and each result's id and text."""
    calls, results = [], []
    for message in history:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        calls += [made["id"] for made in message.get("tool_calls") or ()]
        for each in [message, *blocks]:
            if each.get("type") in ("tool_use", "function_call"):
                calls.append(each.get("call_id") or each["id"])
            elif id := each.get("tool_call_id") or each.get("tool_use_id") or each.get("call_id"):
                results.append((id, str(each.get("output", each.get("content")))))
    return calls, results


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        model, raw = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        model.raw, model.headers, model.path = raw, self.headers, self.path
        if (write := APIS.get(self.path.partition("?")[0])) is None:
            return self.reply(200, b'{"data": [], "input_tokens": 1}')
        model.requests.append(request := json.loads(raw))
        try:
            model.history = model.validated(request)
        except (AssertionError, KeyError) as error:
            return self.reply(400, json.dumps({"error": {"message": f"Invalid history: {error!r}"}}).encode())
        step = model.script.popleft() if model.script and request.get("tools") else ["Done."]
        if callable(step):
            return step(self, write)
        body, events = write(step, new_id("resp_"))
        if request.get("store") is not False:
            model.stored[body["id"]] = [*model.history, *body.get("output", ())]
            model.items |= {item["id"]: item for item in body.get("output", ())}
        if request.get("stream"):
            return self.stream(events)
        return self.reply(200, json.dumps(body).encode())

    do_GET = do_POST

    def reply(self, status, body, kind="application/json", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events):
        self.reply(200, b"".join(map(sse, events)), "text/event-stream")

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Each step of `script` is the parts of an answer, or a function of the handler and the API's writer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.history = deque(), [], []
        self.stored, self.items = {}, {}
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def validated(self, request):
        given = request.get("messages", request.get("input"))
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        assert not any("agentguard" in item.get("id", "") for item in given), "an unknown item"
        history = [self.items[item["id"]] if item.get("type") == "item_reference" else item for item in given]
        if previous := request.get("previous_response_id"):
            history = self.stored[previous] + history
        calls, results = calls_and_results(history)
        assert sorted(calls) == sorted(id for id, _ in results), "each call needs one result"
        for item, following in zip(history, [*history[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                assert following.get("id", "").startswith(("fc_", "msg_")), "reasoning needs its next item"
            assert item.get("content") != [], "an empty message"
        return history

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
