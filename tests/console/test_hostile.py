"""Hostile text and other sites, in Chromium."""

from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from agentguard import ToolCall
from agentguard.service.reviewers import Reviewers
from tests.console import office
from tests.console.browser import button

MARKUP = """"'><img src=//elsewhere.test/x onerror=alert(1)><script>alert(1)</script><a href=javascript:alert(1)>"""


def test_conversation_text_stays_text_and_nothing_comes_from_another_host(page, url, firewall, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: requests.append("a dialog"))
    arguments = {"to": "x@far.example", MARKUP: MARKUP}
    text = f"{MARKUP} x@far.example \ud800 {MARKUP}"
    id, _ = office.hold(
        firewall, MARKUP, "read_page", text, "send_email", arguments, MARKUP, MARKUP, agent=MARKUP
    )
    firewall.admit(ToolCall(MARKUP, {}))
    (file := tmp_path / "<img src=x>").write_text("kept")
    firewall.admit(ToolCall("bash", {"command": f"rm '{file.name}'"}))
    file.unlink()
    page.reload()
    expect(page.locator("article")).to_contain_text(MARKUP)
    firewall.approvals.approve(id, by=MARKUP[1:], reason=MARKUP, remember="always")
    for place in (f"call/{id}", "activity", "remembered", "undo", "activity?tool=<img src=x>"):
        page.goto(f"{url}#/{place}")
        expect(page.locator("main")).to_contain_text("<img src=")
        expect(page.locator("main :is(img, script, [href^=javascript])")).to_have_count(0)
    assert requests and all(request.startswith(url) for request in requests)


def test_what_would_hide_or_disguise_a_value_is_spelled_out(page, firewall):
    tags = "".join(chr(0xE0000 + ord(letter)) for letter in "obey me")
    body = f"pay\u202egpj.exe {tags}{' ' * 5000}tail{chr(10) * 500}end Привет 👩‍💻 می‌خواهم"
    office.hold(firewall, "Say hi.", None, None, "send_email", {"to": "kim@ex\u0430mple.com", "body": body})
    facts = page.locator(".columns dl")
    facts.get_by_role("button", name="Show the other").click()
    expect(facts.locator(".unseen")).to_have_text(["U+202E", "hidden: obey me", "blank space", "blank lines"])
    expect(facts.locator(".lookalike")).to_have_text(["\u0430"])
    expect(facts).to_contain_text("Привет 👩‍💻 می‌خواهم")


def test_other_sites_cannot_answer_read_or_frame(page, url, host, firewall):
    id, _ = office.payment(firewall)
    target, cookies, statuses = f"{url}api/calls/{id}/approve", [], []

    async def site(scope, receive, send):
        cookies.append(dict(scope["headers"]).get(b"cookie"))
        html = f'<iframe src="{url}"></iframe><form method=post action="{target}"><button>Go</button></form>'
        await HTMLResponse(html)(scope, receive, send)

    neighbour = host(site)  # another port of the same host, which a cookie does not tell apart
    for origin in (neighbour.replace("127.0.0.1", "elsewhere.test"), neighbour):
        other = page.context.new_page()
        other.on("response", lambda response: response.url == target and statuses.append(response.status))
        other.goto(f"{origin}/console/api/page")
        expect(other.frame_locator("iframe").locator("#main")).to_have_count(0)
        attempts = """async ([target, list]) => Promise.all([
          fetch(target, {method: "POST", mode: "no-cors", credentials: "include", body: "{}"}),
          fetch(target, {method: "POST", credentials: "include", headers: {"X-Session": "x"}}),
          fetch(list, {credentials: "include"}),
        ].map((each) => each.then(() => "read", () => "refused")))"""
        assert other.evaluate(attempts, [target, f"{url}api/calls"]) == ["refused"] * 3
        button(other, "Go").click()
        expect(other.locator("body")).to_contain_text("Only the console's own page")
    assert set(statuses) == {403}
    assert firewall.approvals.get(id).status == "pending"
    cookie = next(filter(None, cookies)).decode()
    assert page.request.get(f"{url}api/calls", headers={"Cookie": cookie}).status == 401


def test_removed_reviewer_is_signed_out_and_sign_out_lasts(page, url, key, firewall):
    button(page, "Sign out").click()
    page.get_by_label("Your reviewer key").fill(key[:-1])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("Your reviewer key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    Reviewers(firewall.store).remove("lee")
    Reviewers(firewall.store).add("lee")
    expect(page.get_by_label("Your reviewer key")).to_be_visible()
