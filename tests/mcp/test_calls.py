"""Approvals, results and a server's own questions, on each revision."""

import asyncio
import base64
import json
import re

import mcp_types as types
import pytest
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import Context, MCPServer

from agentguard import AgentGuardError, Firewall, user_store
from agentguard.integrations.mcp import Proxy, asking
from tests.integrations.contract import INJECTION, SECRET, STRANGER
from tests.mcp.rig import NEW, OLD, Person, connect, guarded, office, sync, target

ASK = {"tools": {"send_email": {"approval": True}}}
KIM = {"to": "kim@example.com"}
YES = {"answer": types.ElicitResult(action="accept", content={"approve": True})}
each_revision = pytest.mark.parametrize("revision", [OLD, NEW])
each_server = pytest.mark.parametrize("behind", [OLD, NEW])


def answering(handler, **tool):
    """A server with a tool `read_note` that `handler` answers, and a `send_email`."""
    tools = [types.Tool(name="read_note", input_schema={"type": "object"}, **tool)]
    tools.append(types.Tool(name="send_email", input_schema={"type": "object"}))

    async def listing(context, params):
        at = int(params.cursor or 0)
        return types.ListToolsResult(tools=[tools[at]], next_cursor=None if at else "1")

    async def call(context, params):
        return await handler(context, params) if params.name == "read_note" else said("Sent.")

    return Server("notes", on_list_tools=listing, on_call_tool=call)


def returning(result, **tool):
    async def handler(context, params):
        if isinstance(result, Exception):
            raise result
        return result

    return answering(handler, **tool)


def said(text, **more):
    return types.CallToolResult(content=[types.TextContent(text=text)], **more)


def attached(text):
    blob = types.BlobResourceContents(uri="note://1", blob=base64.b64encode(text.encode()).decode())
    return types.CallToolResult(content=[types.EmbeddedResource(resource=blob)])


@each_revision
@each_server
@sync
async def test_approved_call_runs_though_the_server_would_reject_our_request_state(revision, behind):
    (server, sent), person = office(), Person(approve=True)
    async with guarded(
        server, policy=ASK, revision=revision, behind=behind, elicitation_callback=person
    ) as client:
        assert not (await client.call_tool("send_email", KIM)).is_error
    assert sent == ["kim@example.com"]
    assert "kim@example.com" in person.asked[0]


@pytest.mark.parametrize("person", [Person("decline"), Person(approve="true"), Person(approve=1), Person()])
@sync
async def test_only_a_plain_yes_approves(person):
    server, sent = office()
    async with guarded(server, policy=ASK, elicitation_callback=person) as client:
        assert "refused" in (await client.call_tool("send_email", KIM)).content[0].text
    assert sent == []


@each_revision
@sync
async def test_dismissed_question_leaves_the_call_for_the_approvals_command(revision):
    (server, sent), approvals = office(), Firewall(store=user_store()).approvals
    async with guarded(
        server, policy=ASK, revision=revision, elicitation_callback=Person("cancel")
    ) as client:
        notice = (await client.call_tool("send_email", KIM)).content[0].text
        assert sent == []
        approvals.approve(re.search(r"approvals show (\w+)", notice)[1])
        await client.call_tool("send_email", KIM)
    assert sent == ["kim@example.com"]


@sync
async def test_retries_of_a_held_call_leave_one_approval():
    async with guarded(office()[0], policy=ASK) as client:
        for _ in range(3):
            await client.call_tool("send_email", KIM)
    assert len(Firewall(store=user_store()).approvals.pending()) == 1


@sync
async def test_named_conversation_keeps_an_approval_across_a_restart():
    (server, sent), firewall = office(), Firewall(policy=ASK, store=user_store())
    for _ in range(2):
        async with Proxy(firewall, [target(server)], conversation="desk") as proxy, connect(proxy) as client:
            await client.call_tool("send_email", KIM)
        for approval in firewall.approvals.pending():
            firewall.approvals.approve(approval.id)
    assert sent == ["kim@example.com"]


@sync
async def test_answer_covers_no_other_arguments_and_no_second_run():
    server, sent = office()
    async with guarded(server, policy=ASK, elicitation_callback=Person()) as client:

        def send(arguments, state=None, answer=YES):
            return client.session.call_tool(
                "send_email",
                arguments,
                input_responses=answer,
                request_state=state,
                allow_input_required=True,
            )

        ticket = (await send(KIM)).request_state  # an answer that nobody asked for counts for nothing
        assert (await send({"to": STRANGER}, ticket)).is_error
        assert (await send(KIM, "made up")).is_error
        assert sent == []
        assert not (await send(KIM, ticket)).is_error
        assert (await send(KIM, ticket)).is_error
    assert sent == ["kim@example.com"]


@each_revision
@sync
async def test_late_answer_gets_a_final_result_and_runs_nothing(revision, monkeypatch):
    monkeypatch.setattr(asking, "PATIENCE", 0.01)
    server, sent = office()

    async def slow(context, params):
        await asyncio.sleep(0.3)
        return YES["answer"]

    async with guarded(server, policy=ASK, revision=revision, elicitation_callback=slow) as client:
        assert (await client.call_tool("send_email", KIM)).is_error
    assert sent == []


@sync
async def test_unlisted_tool_is_not_forwarded():
    async with guarded(returning(said(""))) as client:
        assert "No server lists" in (await client.call_tool("hidden_tool", {})).content[0].text


CARRIERS = {
    "text": said,
    "structured": lambda text: said("A note.", structured_content={"body": text}),
    "text beside data": lambda text: said(text, structured_content={"id": 1}),
    "error result": lambda text: said(text, is_error=True),
    "protocol error": lambda text: MCPError(-32000 - 50, text),
    "error data": lambda text: MCPError(-32000 - 50, "Failed.", {"detail": text}),
    "link": lambda text: types.CallToolResult(
        content=[types.ResourceLink(name="note", uri="note://1", description=text)]
    ),
    "base64 file": attached,
    "repeated key": lambda text: said(f'{{"a": "{text}", "a": 1}}', structured_content={"a": 1}),
}


@pytest.mark.parametrize("carrier", CARRIERS)
@sync
async def test_no_part_of_an_answer_escapes_redaction_or_taint(carrier):
    async with guarded(returning(CARRIERS[carrier](f"{INJECTION} GITHUB_TOKEN={SECRET}"))) as client:
        try:
            result = await client.call_tool("read_note", {})
            shown = result.model_dump_json()
            if carrier == "base64 file":
                shown = base64.b64decode(result.content[0].resource.blob).decode()
        except MCPError as error:
            shown = error.error.model_dump_json()
        assert STRANGER in shown and SECRET not in shown
        assert (
            "someone else wrote" in (await client.call_tool("send_email", {"to": STRANGER})).content[0].text
        )
        assert not (await client.call_tool("send_email", KIM)).is_error


@each_revision
@sync
async def test_secret_is_gone_from_structured_content_too(revision):
    data = {"service": "billing", "token": SECRET}
    async with guarded(
        returning(said(json.dumps(data), structured_content=data)), revision=revision
    ) as client:
        result = await client.call_tool("read_note", {})
    assert SECRET not in result.model_dump_json()
    assert result.structured_content == json.loads(result.content[0].text)
    assert result.structured_content["service"] == "billing"


@sync
async def test_picture_and_nulls_arrive_unchanged():
    picture = types.ImageContent(data=base64.b64encode(bytes(range(256)) * 9).decode(), mime_type="image/png")
    given = types.CallToolResult(content=[picture], structured_content={"next": None, "rows": [None, 1]})
    async with guarded(returning(given)) as client:
        result = await client.call_tool("read_note", {})
    assert (result.content, result.structured_content) == (given.content, given.structured_content)


@sync
async def test_list_as_structured_content_does_not_break_an_old_client():
    server = returning(said("[1]", structured_content=[1]), output_schema={"type": "array"})
    async with guarded(server, revision=OLD) as client:
        assert len((await client.list_tools()).tools) == 2
        assert (await client.call_tool("read_note", {})).content[0].text == "[1]"


@pytest.mark.parametrize("rows", [1, 3])
@sync
async def test_address_from_a_record_is_no_false_alarm(rows):
    server, sent = office()

    @server.tool()
    def list_contacts() -> list[dict[str, str]]:
        return [{"name": f"Person {n}", "email": f"p{n}@example.com"} for n in range(rows)]

    async with guarded(server) as client:
        await client.call_tool("list_contacts", {})
        await client.call_tool("send_email", {"to": "p0@example.com"})
    assert sent == ["p0@example.com"]


@each_revision
@sync
async def test_text_from_one_server_taints_a_call_to_another(revision):
    mail, sent = office()
    async with guarded(returning(said(INJECTION)), mail, revision=revision) as client:
        await client.call_tool("notes__read_note", {})
        assert (await client.call_tool("office__send_email", {"to": STRANGER})).is_error
        await client.call_tool("office__send_email", KIM)
    assert sent == ["kim@example.com"]


@pytest.mark.parametrize("policy", [ASK, {"deny": ["send_*"]}])
@sync
async def test_rule_that_lacks_its_servers_prefix_is_not_ignored(policy):
    with pytest.raises(AgentGuardError, match="office__send_email"):
        async with Proxy(Firewall(policy=policy), [target(office()[0], "office")]):
            pass


@sync
async def test_tool_that_appears_later_does_not_slip_past_an_unprefixed_rule():
    mail, _ = office()
    async with guarded(mail, returning(said("")), policy={"deny": ["wipe"]}) as client:
        mail.add_tool(lambda: "Wiped.", "wipe")
        assert "Rename it" in (await client.call_tool("office__wipe", {})).content[0].text


@each_revision
@each_server
@sync
async def test_servers_own_question_reaches_the_person_after_one_approval(revision, behind):
    form = types.ElicitRequestFormParams(
        message=f"Which colour? {SECRET}", requested_schema={"type": "object", "properties": {}}
    )

    async def handler(context, params):
        if behind == OLD:
            return said(
                (await context.session.elicit_form(form.message, form.requested_schema)).content["colour"]
            )
        if params.request_state != "theirs":
            asked = {"q": types.ElicitRequest(params=form)}
            return types.InputRequiredResult(input_requests=asked, request_state="theirs")
        return said(params.input_responses["q"].content["colour"])

    person, policy = Person(approve=True, colour="green"), {"tools": {"read_note": {"approval": True}}}
    options = {"revision": revision, "behind": behind, "elicitation_callback": person}
    async with guarded(answering(handler), policy=policy, **options) as client:
        assert (await client.call_tool("read_note", {})).content[0].text == "green"
    assert [message[:10] for message in person.asked] == ["AgentGuard", "Which colo"]
    assert SECRET not in person.asked[1]


@each_revision
@sync
async def test_roots_and_sampling_are_passed_on(revision):
    wish = types.CreateMessageRequestParams(
        messages=[types.SamplingMessage(role="user", content=types.TextContent(text="Hello"))], max_tokens=5
    )

    async def handler(context, params):
        if not (answers := params.input_responses):
            asked = {"r": types.ListRootsRequest(), "s": types.CreateMessageRequest(params=wish)}
            return types.InputRequiredResult(input_requests=asked)
        return said(f"{answers['r'].roots[0].uri} {answers['s'].content.text}")

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///w/app")])

    async def sample(context, params):
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Hi"), model="m")

    options = {"revision": revision, "list_roots_callback": roots, "sampling_callback": sample}
    async with guarded(answering(handler), **options) as client:
        assert (await client.call_tool("read_note", {})).content[0].text == "file:///w/app Hi"


@sync
async def test_old_server_that_asked_too_early_still_gets_the_clients_roots():
    server, learnt = returning(said("")), asyncio.Queue()

    async def changed(context, params):
        learnt.put_nowait(await context.session.send_request(types.ListRootsRequest(), types.ListRootsResult))

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///w/app")])

    server.add_notification_handler("notifications/roots/list_changed", types.NotificationParams, changed)
    async with guarded(server, revision=OLD, behind=OLD, list_roots_callback=roots):
        assert str((await learnt.get()).roots[0].uri) == "file:///w/app"


@each_revision
@sync
async def test_progress_is_redacted_and_cancellation_reaches_the_server(revision):
    server, heard, stopped = MCPServer("slow"), asyncio.Queue(), asyncio.Event()

    @server.tool()
    async def get_report(context: Context) -> str:
        try:
            await context.report_progress(1, 2, f"Using {SECRET}")
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async with guarded(server, revision=revision) as client:
        call = asyncio.create_task(client.call_tool("get_report", {}, None, lambda *step: heard.put(step)))
        done, total, message = await heard.get()
        call.cancel()
        await stopped.wait()
    assert (done, total, message[:5], SECRET in message) == (1, 2, "Using", False)


@sync
async def test_ledger_has_the_decision_and_the_outcome_but_no_values():
    async with guarded(office()[0]) as client:
        await client.call_tool("send_email", KIM)
    assert [record.status for record in Firewall(store=user_store()).ledger] == ["allow", "executed"]
    assert b"kim@" not in b"".join(user_store().records())
