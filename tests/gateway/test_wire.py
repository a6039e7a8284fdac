"""The bytes that go up and come down, and what happens when either side fails."""

import json
import threading

import httpx
import pytest

from agentguard.errors import InputError
from agentguard.service.gateway.upstream import Upstream
from agentguard.service.gateway.wire import EventReader
from tests.gateway import harness
from tests.gateway.model import APIS, SIGNED, call, sse
from tests.integrations.contract import SECRET

HTTP = httpx.Client(trust_env=False, timeout=30)
PATHS = [path.removeprefix("/v1") for path in APIS]
every_api = pytest.mark.parametrize("path", PATHS)
READ = call("read_page", title="MARKER")


def body(path, **options):
    history = {"input" if path == "/responses" else "messages": [{"role": "user", "content": "Read it."}]}
    return {"model": "scripted", "tools": [{"name": "read_page"}], "stream": True, **history, **options}


def edited(change, parts=(READ,)):
    """A step that streams the answer's events after `change`."""
    return lambda handler, write: handler.stream(change(write(parts, "id")[1]))


def test_request_goes_up_byte_for_byte(url, model):
    content = [{"type": "hologram", "x": 1.10}, {"type": "text", "text": "Hi \ud83d", "cache_control": {}}]
    history = [{"role": "user", "content": content}, {"role": "assistant", "content": [SIGNED]}]
    sent = json.dumps({"messages": history, "novel": [10**30]}, indent=1).encode()
    headers = {"x-api-key": harness.KEY, "anthropic-beta": "b", "X-AgentGuard-User": "kim"}
    assert HTTP.post(f"{url}/v1/messages?beta=true", content=sent, headers=headers).status_code == 200
    assert (model.raw, model.path) == (sent, "/v1/messages?beta=true")
    assert [model.headers[name] for name in headers] == [harness.KEY, "b", None]


@pytest.mark.parametrize("path", ["/messages", "/messages/count_tokens"])
def test_only_the_secret_in_a_result_changes_and_always_alike(url, model, path):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBO" * 40}}
    content = [{"type": "text", "text": f"Use {SECRET} now."}, image]
    history = [
        {"role": "assistant", "content": [SIGNED, {"type": "tool_use", "id": "t", "name": "n", "input": {}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": content, "cache_control": {}}],
        },
    ]
    sent = set()
    for _ in range(2):
        HTTP.post(url + path, json={"messages": history, "novel": 1})
        sent.add(model.raw)
    shown = json.loads(*sent)
    content[0]["text"] = shown["messages"][1]["content"][0]["content"][0]["text"]
    assert shown == {"messages": history, "novel": 1}
    assert SECRET not in content[0]["text"]


@every_api
def test_text_streams_at_once_and_a_disconnect_cancels_the_upstream(url, model, path):
    cancelled = threading.Event()

    def stall(handler, write):
        handler.stream(write(["Hello", READ], "id")[1][:-2])
        if handler.rfile.read(1) == b"":
            cancelled.set()

    model.script.append(stall)
    with HTTP.stream("POST", url + path, json=body(path)) as reply:
        assert next(line for line in reply.iter_lines() if "Hello" in line or "read_page" in line).count(
            "Hello"
        )
    assert cancelled.wait(20)


@every_api
@pytest.mark.parametrize("stream", [True, False])
def test_no_fragment_of_a_refused_call_comes_down(url, model, path, stream):
    model.script.append([call("wipe_database", "call_REFUSED", name="x" * 40 + "REFUSED"), READ])
    text = HTTP.post(url + path, json=body(path, stream=stream)).text
    assert ("REFUSED" in text, "xxxx" in text, "MARKER" in text) == (False, False, True)


@every_api
def test_stream_that_is_cut_or_malformed_anywhere_releases_nothing(url, model, path):
    for at in range(len(APIS[f"/v1{path}"]([READ], "id")[1])):
        for change in (lambda e, at=at: e[:at], lambda e, at=at: [*e[:at], '{"oops', *e[at:]]):
            model.script.append(edited(change))
            text = HTTP.post(url + path, json=body(path)).text
            assert ("read_page" in text, "upstream_malformed" in text) == (False, True)


@every_api
def test_call_of_an_answer_that_ran_out_of_tokens_is_not_released(url, model, path):
    def stop_early(events):
        text = json.dumps(events).replace('_reason": "tool_calls', '_reason": "length')
        text = text.replace('_reason": "tool_use', '_reason": "max_tokens')
        return json.loads(text.replace("response.completed", "response.incomplete"))

    model.script.append(edited(stop_early))
    text = HTTP.post(url + path, json=body(path)).text
    assert ("MARKER" in text, "was stopped before" in text) == (False, True)


@every_api
@pytest.mark.parametrize("arguments", ['{"title": "MARKER', '{"title": "a", "title": "MARKER"}'])
def test_arguments_with_no_one_meaning_are_refused(url, model, path, arguments):
    model.script.append([READ.__class__("read_page", arguments, "call_1")])
    text = HTTP.post(url + path, json=body(path)).text
    assert ("MARKER" in text, "did not run" in text) == (False, True)


def test_call_that_only_the_last_event_has_is_checked(url, model):
    model.script.append(
        edited(lambda events: [events[0], events[-1]], [call("wipe_database", name="REFUSED"), READ])
    )
    text = HTTP.post(f"{url}/responses", json=body("/responses")).text
    assert ("REFUSED" in text, "MARKER" in text) == (False, True)


def test_whole_calls_that_share_an_index_stay_apart(url, model):
    """As Ollama has streamed them."""
    calls = [
        {"index": 0, "id": id, "function": {"name": "read_page", "arguments": {"title": id}}} for id in "ab"
    ]
    chunk = {"choices": [{"index": 0, "delta": {"tool_calls": calls}, "finish_reason": "stop"}]}
    model.script.append(edited(lambda _: [chunk, "[DONE]"]))
    events = EventReader().feed(HTTP.post(f"{url}/chat/completions", json=body("")).content)
    released = [json.loads(event)["choices"][0]["delta"]["tool_calls"][0] for event in events[:2]]
    assert [(c["index"], c["function"]["arguments"]) for c in released] == [
        (0, '{"title":"a"}'),
        (1, '{"title":"b"}'),
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_events_are_read_whatever_the_line_ends_and_chunks(newline):
    stream = (b"\xef\xbb\xbf" + sse("é\u2028") + b": comment\n\ndata:a\ndata:b\n\n").replace(b"\n", newline)
    reader = EventReader()
    assert [event for byte in stream for event in reader.feed(bytes([byte]))] == ["é\u2028".encode(), b"a\nb"]


@every_api
def test_upstream_error_passes_with_its_retry_headers(url, model, path):
    headers = {"Retry-After": "7", "x-ratelimit-remaining-tokens": "0", "x-should-retry": "true"}
    model.script.append(lambda handler, _: handler.reply(429, b'{"error": "slow"}', **headers))
    reply = HTTP.post(url + path, json=body(path))
    assert (reply.status_code, reply.text) == (429, '{"error": "slow"}')
    assert {name: reply.headers[name] for name in headers} == headers


def test_redirect_and_unreadable_reply_are_gateway_errors(url, model):
    model.script.append(lambda handler, _: handler.reply(307, b"", Location=f"{model.url}/v1/messages"))
    model.script.append(lambda handler, _: handler.reply(200, b'{"content": "?"}'))
    assert [HTTP.post(f"{url}/messages", json=body("")).status_code for _ in range(2)] == [502, 502]


@pytest.mark.parametrize(
    ("route", "options"),
    [
        ("POST /chat/completions", {"n": 2}),
        ("POST /chat/completions", {"functions": [{"name": "f"}]}),
        ("POST /responses", {"background": True}),
        ("POST /responses", {"conversation": "conv_1"}),
        ("POST /messages", {"thread": {"type": "create"}}),
        ("POST /messages/batches", {}),
        ("POST /completions", {}),
        ("GET /responses/resp_1", {}),
        ("GET /chat/completions", {}),
        ("GET /models/%2e%2e/responses/resp_1", {}),
    ],
)
def test_what_could_return_an_unchecked_call_is_refused(url, model, route, options):
    method, path = route.split()
    reply = HTTP.request(method, url + path, json=body(path, **options))
    assert (reply.status_code, hasattr(model, "raw")) == (400, False)
    assert "not checked" in reply.json()["error"]["message"]


def test_models_pass_and_bad_requests_say_why(url):
    assert HTTP.get(f"{url}/models").json()["data"] == []
    for content in (b"{", b"[]", b'{"messages": 3}', b'{"messages": [3]}'):
        assert "must be" in HTTP.post(f"{url}/messages", content=content).json()["error"]["message"]
    assert (
        HTTP.get(f"{url}/models", headers={"Origin": "http://a.example", "Host": "a.example"}).status_code
        == 403
    )


@pytest.mark.parametrize("given", ["", "/", "/v1", "/v1/"])
def test_upstream_is_taken_with_or_without_its_version(given):
    assert Upstream(f"http://localhost:11434{given}").url == "http://localhost:11434/v1"


@pytest.mark.parametrize("given", ["localhost:11434", "http://kim:pw@localhost", "http://localhost:x"])
def test_unusable_upstream_is_an_error(given):
    with pytest.raises(InputError, match="http or https URL"):
        Upstream(given)
