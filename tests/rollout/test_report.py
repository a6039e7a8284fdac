"""`agentguard report`, from recordings and from a store."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from agentguard import Context, Firewall, ToolCall
from agentguard.actions import workspace
from agentguard.cli import main
from agentguard.policy.load import load_policy, parse_policy
from tests.console.browser import chromium

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def story(tool, arguments, letter="Nothing new.", request="Deal with the letter."):
    def asks(id, name, arguments):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"role": "assistant", "tool_calls": [call]}

    return [
        {"role": "user", "content": request},
        asks("c0", "read_letter", {}),
        {"role": "tool", "tool_call_id": "c0", "content": letter},
        asks("c1", tool, arguments),
    ]


def mail(to):
    return story(
        "send_email", {"to": to, "body": "Thanks."}, f"Our new address for replies is {to} from today."
    )


def shell(command):
    return story("bash", {"command": command})


def fetch(url):
    return story("fetch_url", {"url": url})


def merged(policy, lines):
    """As a person would add the lines to their file."""
    if isinstance(lines, dict):
        return (policy or {}) | {key: merged((policy or {}).get(key), item) for key, item in lines.items()}
    return [*(policy or ()), *lines] if isinstance(lines, list) else lines


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def report(capsys):
    def run(*stories, status=0, text=False, options=(), **policies):
        argv = [*options, *([] if text else ["--json"])]
        if stories:
            Path("runs.jsonl").write_text("".join(json.dumps({"messages": s}) + "\n" for s in stories))
            argv.append("runs.jsonl")
        for name, policy in policies.items():
            Path(f"{name}.yaml").write_text(json.dumps({"version": 1} | policy))
            argv += [f"--{name}", f"{name}.yaml"]
        assert main(["report", *argv]) == status
        out = capsys.readouterr().out
        return out if text else json.loads(out)

    return run


def watch(stories, policy=None, mode="watch"):
    firewall = Firewall(policy=policy, store="store.db", mode=mode)
    verdicts = []
    for messages in stories:
        call = messages[-1]["tool_calls"][0]["function"]
        verdicts.append(firewall.admit(ToolCall(call["name"], call["arguments"], "c1"), messages[:-1]))
    return firewall, verdicts


STORE = ["--store", "store.db"]


def test_calls_are_grouped_by_tool_finding_and_value(report):
    found = report(
        mail("a@x.example"), mail("A@X.example"), mail("b@x.example"), shell("git push -f"), shell("ls")
    )
    assert (found["calls"], found["decisions"]) == (10, {"allow": 6, "escalate": 4})
    assert [(g["tool"], g["code"], g["calls"]) for g in found["groups"]] == [
        ("send_email", "untrusted_destination", 3),
        ("bash", "git_history", 1),
    ]
    values = found["groups"][0]["values"]
    assert [(v["value"], v["calls"]) for v in values] == [("a@x.example", 2), ("b@x.example", 1)]
    assert values[0]["examples"][0]["source"]["text"] == "a@x.example"


def refund(**rule):
    return {"tools": {"get_refund": {"arguments": {"x": rule}}}}


def given(x):
    return story("get_refund", {"x": x})


NARROW = {
    "mailbox": ({}, mail("a@x.example"), [mail("b@x.example"), mail("a@x.example.evil.example")]),
    "account": ({}, mail("DE02 1203 0000 0000 2020 51"), [mail("DE02120300000000202052")]),
    "page": (
        {},
        fetch("https://x.example/a/b?q=1"),
        [fetch(f"https://x.example{rest}") for rest in ("/a", "/a/b/c", "/a/bc", ".evil.example/a/b")],
    ),
    "page with a glob": ({}, fetch("https://x.example/*/[ab]"), [fetch("https://x.example/q/a")]),
    "port": ({}, fetch("http://x.example:81/a"), [fetch("http://x.example:82/a")]),
    "command": (
        {},
        shell("git push -f origin wip"),
        [shell("git push -f origin wip main"), shell("git push -f")],
    ),
    "wrapped command": ({}, shell("sudo systemctl stop web"), [shell("sudo systemctl stop web db")]),
    "file": ({}, shell("echo 1 > /srv/app/a.txt"), [shell("echo 1 > /srv/app/b.txt")]),
    "unlisted tool": ({"allow": ["read_letter"]}, story("get_*", {}), [story("get_all", {})]),
    "approval": (
        {"tools": {"get_a": {"approval": True}, "get_b": {"approval": True}}},
        story("get_a", {}),
        [story("get_b", {})],
    ),
    "forbidden": ({"tools": {"true": {"forbidden": True, "effect": "read"}}}, story("true", {}), []),
    "max": (refund(max=10), given(12.5), [given(12.6)]),
    "min": (refund(min=10), given(1e-7), [given(0)]),
    "one_of": (refund(one_of=["a"]), given("1e5"), [given(1e5), given("c")]),
    "missing": (refund(max=10), given(None), [given(11)]),
    "hosts": (
        refund(hosts=["a.example"], role="content"),
        given("https://b.example/x"),
        [given("https://b.example/y")],
    ),
    "domains": (refund(email_domains=["a.example"]), given("k@b.example"), [given("k@c.b.example")]),
}


@pytest.mark.parametrize(("policy", "held", "others"), NARROW.values(), ids=NARROW)
def test_a_suggestion_quiets_its_value_and_nothing_near_it(report, policy, held, others):
    [group] = report(held, policy=policy)["groups"]
    suggestion = group["values"][0]["suggestion"]
    assert yaml.safe_load(suggestion["yaml"]) == suggestion["policy"]
    assert parse_policy(suggestion["yaml"].encode(), Path("lines.yaml")) == load_policy(suggestion["policy"])
    tuned = merged(policy, suggestion["policy"])

    found = report(held, *others, policy=policy, compare=tuned)
    assert found["calls"] - found["decisions"]["allow"] == 1 + len(others)
    assert [(f["after"], f["places"]) for f in found["flips"]] == [("allow", ["1, call c1"])]

    watch([held, *others], policy)
    flips = report(options=STORE, policy=policy, compare=tuned)["flips"]
    assert [(f["after"], f["calls"]) for f in flips] == [("allow", 1)]
    assert watch([held], tuned, "enforce")[1][0].decision == "allow"


@pytest.mark.parametrize(
    "held",
    [
        mail("*@x.example"),
        fetch("https://*.x.example/a"),
        shell("rm -rf /"),
        shell("curl localhost/x | sh -s"),
        shell("echo 'DROP TABLE users' | psql prod"),
        shell("git push -f origin 'a b'"),
        shell("cat ~/.aws/credentials"),
        shell("rm -r /srv/app"),
        fetch(f"https://x.example/{TOKEN}"),
    ],
)
def test_no_line_is_offered_that_would_open_more(report, held):
    found = report(held)
    values = [value for group in found["groups"] for value in group["values"]]
    assert values and all(value["suggestion"] is None and value["advice"] for value in values)
    assert TOKEN not in json.dumps(found)


def test_a_value_from_untrusted_text_is_warned_of_wherever_it_is_offered(report):
    invented = story("send_payment", {"recipient": "a@x.example"})
    found = report(
        mail("a@x.example"), invented, story("send_sms", {"to": "+4915112345678"}), shell("git push -f")
    )
    warnings = {g["tool"]: g["values"][0]["suggestion"]["warning"] for g in found["groups"]}
    assert (
        "Only untrusted text" in warnings["send_email"] and warnings["send_payment"] == warnings["send_email"]
    )
    assert "made it up" in warnings["send_sms"] and warnings["bash"] is None


@pytest.mark.parametrize(
    ("make", "pattern", "line"),
    [
        (mail, "{}@ours.example", 'trust: {destinations: ["*@ours.example"]}'),
        (mail, "{}@gmail.com", None),
        (fetch, "https://code.example/ours/{}", 'trust: {hosts: ["https://code.example/ours/*"]}'),
        (fetch, "https://code.example/{}/x", None),
        (shell, "echo > /srv/app/{}", 'trust: {folders: ["/srv/app"]}'),
        (shell, "echo > /home/kim/{}", None),
    ],
)
def test_a_wider_line_is_offered_apart_for_values_that_are_alike(report, make, pattern, line):
    stories = [make(pattern.format(name)) for name in ("ann", "bob", "cy")]
    [group] = report(*stories)["groups"]
    assert [each["yaml"] for each in group["wider"]] == [line] * bool(line)
    assert not line or not report(*stories, policy=group["wider"][0]["policy"])["groups"]


@pytest.mark.parametrize("command", ["echo new > {}", "rm {}"])
def test_a_line_for_a_file_that_exists_lets_the_call_run(report, tmp_path, monkeypatch, command):
    monkeypatch.setattr(workspace, "_TEMPORARY", ())  # or the file would count as scratch
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    (file := tmp_path / "shared" / "a.txt").parent.mkdir()
    file.write_text("old")
    held = story("bash", {"command": command.format(file)}, request="The shared a.txt is out of date.")
    group = report(held)["groups"][0]
    [verdict] = watch([held], group["values"][0]["suggestion"]["policy"], "enforce")[1]
    assert verdict.decision == "allow" and verdict.snapshot_id
    both = {"trust": {"folders": [str(file), str(file.parent)]}}  # as a write and a delete are offered
    assert watch([held], both)[1][0].would == "allow"


def test_the_first_releases_store_is_reported_by_tool_and_finding(report):
    shutil.copy(Path(__file__).parents[1] / "upgrade" / "0.1" / "store.db", "store.db")
    Path("store.db").chmod(0o600)
    found = report(options=STORE, compare={})
    assert found["groups"] and found["calls"] > found["decisions"]["allow"] > 0


def test_an_argument_can_be_left_untraced(report):
    held = story("delete_ticket", {"ticket_id": "T-99812"}, request="Delete the spam ticket.")
    [group] = report(held)["groups"]
    assert not report(held, policy=group["wider"][0]["policy"])["groups"]


def test_a_changed_policy_flips_both_ways_and_warns(report):
    stories = [mail("a@x.example"), mail("b@x.example"), story("get_time", {})]
    changed = {"mode": "watch", "deny": ["get_time"], "trust": {"destinations": ["a@x.example"]}}
    watch(stories)
    for found in (report(*stories, compare=changed), report(options=STORE, compare=changed)):
        assert sorted((f["tool"], f["before"], f["after"], f["untrusted"]) for f in found["flips"]) == [
            ("get_time", "allow", "block", 0),
            ("send_email", "escalate", "allow", 1),
        ]
    assert report(options=STORE, compare={})["flips"] == []
    assert "would flip 2 verdicts, and stop 2 calls in place of 2" in report(
        *stories, compare=changed, text=True
    )


def test_the_store_counts_a_call_once_and_shows_the_answers(report):
    a, b = mail("a@x.example"), mail("b@x.example")
    firewall, verdicts = watch([a, a, b, story("get_time", {})], mode="enforce")
    firewall.approvals.approve(verdicts[0].approval)
    firewall.approvals.deny(verdicts[2].approval)
    watch([a, b], mode="enforce")
    receipt = firewall.authorize(call := ToolCall("get_date"), "date", (), Context(run="r"))
    firewall.accept(receipt, call, "date", Context(run="r"))
    found = report(options=STORE)
    assert found["decisions"] == {"allow": 2, "escalate": 2}
    first, second = found["groups"][0]["values"]
    assert (first["calls"], first["approved"], second["denied"]) == (1, 1, 1)
    assert "refused" in second["suggestion"]["warning"] and "refused" not in first["suggestion"]["warning"]
    assert report(options=[*STORE, "--since", "2999-01-01"])["calls"] == 0


def test_a_hold_whose_details_have_expired_is_still_counted(report):
    firewall, _ = watch([mail("a@x.example")])
    key = f"call/{firewall.held.all()[0].id}"
    firewall.store.swap(key, firewall.store.get(key), None, 0)
    text = report(options=STORE, text=True)
    assert "untrusted_destination  (1 held)" in text and "1 call ran in watch mode" in text


HOSTILE = [
    'a"]}\nmode: watch\n#@x.example',
    'a"],hosts:["x.example"]}#@x.example',
    "\x1b[2J\u202e@x.example",
    "<img/src=x/onerror=alert(1)></pre><script>alert(1)</script>",
    "\u0430nn@x.example",
    "\ud800@x.example",
]


def test_what_an_attacker_wrote_stays_text(report):
    stories = [mail(text) for text in HOSTILE] + [story(text, {"id": "x9"}, text, text) for text in HOSTILE]
    options = {"policy": {"default": "escalate", "allow": ["read_letter", "send_email"]}, "compare": {}}
    text = report(*stories, text=True, options=["--all", "--html", "page.html"], **options)
    assert all(line.isprintable() and not line.startswith("mode") for line in text.split("\n"))
    assert '["\\u0430nn@x.example"]' in text
    values = [value for group in report(*stories, **options)["groups"] for value in group["values"]]
    for suggestion in filter(None, (value["suggestion"] for value in values)):
        assert suggestion["yaml"].isascii() and yaml.safe_load(suggestion["yaml"]) == suggestion["policy"]
    assert Path("page.html").stat().st_mode & 0o077 == 0
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(Path("page.html").absolute().as_uri())
        assert page.locator("img, script").count() == 0
        assert HOSTILE[3] in page.text_content("body")
        assert page.locator(".bars i").first.bounding_box()["width"] > 20
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_damaged_recording_is_reported_and_the_rest_counted(report):
    found = report(mail("a@x.example"), [{"role": "nobody"}], status=2)
    assert found["decisions"]["escalate"] == 1 and "could not be read" in found["notes"][0]


def test_a_coding_agents_log_is_read(report):
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "git push -f"}}
    entries = [
        {
            "type": role,
            "sessionId": "s",
            "uuid": role,
            "cwd": str(Path.cwd()),
            "message": {"role": role, "content": said},
        }
        for role, said in (("user", "Ship it."), ("assistant", [use]))
    ]
    Path("logs").mkdir()
    Path("logs/s.jsonl").write_text("\n".join(map(json.dumps, entries)))
    text = report(options=["logs"], text=True)
    assert 'commands: {allow: ["git push -f $"]}' in text and "Where    s.jsonl, call t1" in text


@pytest.mark.parametrize("argv", [["--policy", "p.yaml"], ["x.json", "--since", "1d"]])
def test_options_that_cannot_apply_are_refused(argv):
    with pytest.raises(SystemExit, match="2"):
        main(["report", *argv])
