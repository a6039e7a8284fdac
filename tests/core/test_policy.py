import asyncio
import time

import pytest

from agentguard import AgentGuardError, Context, Firewall, Policy, ToolCall, provenance
from agentguard.policy import deny, hold, load_policy
from tests.chat import codes


def decide(policy, name, state=None, **arguments):
    return Firewall(policy=policy).check_policy(ToolCall(name, arguments), Context(state)).decision


def broken(rule, value, **options):
    firewall = Firewall(policy={"tools": {"t": {"arguments": {"x": rule}}}}, **options)
    return codes(firewall.check_policy(ToolCall("t", {} if value is None else {"x": value})))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tools:\n  refund:\n    efect: pay\n", r"line 3 at `tools.refund.efect`.*Did you mean `effect`"),
        ("deny: [a]\ndeny: [b]\n", r"line 2: duplicate key 'deny'. Merge"),
        (
            "tools:\n  a:\n    arguments:\n      x: {pattern: '(?=a)'}\n",
            r"line 4 at `tools.a.arguments.x`.*RE2",
        ),
        ("tools:\n  a:\n    effect: explode\n", r"line 3 at `tools.a.effect`.*Use one of: read"),
        ("tools:\n  a:\n    arguments:\n      x: {min: 5, max: 1}\n", "Swap them"),
        ("tools:\n  a:\n    arguments:\n      x: {max: .nan}\n", "must be finite"),
        ("tools:\n  a:\n    arguments:\n      x: {hosts: ['*example.org']}\n", "bad host"),
        ("version: 2\n", "at `version`.*Use one of: 1"),
        ("deny: send_email\n", "line 1 at `deny`: Expected `array`"),
        ("tools: [\n", "line 2"),
        ("intent: off\nallow:\n  # - get_time\n", "line 2: 'allow' has no value"),
        ("tools:\n  a:\n    arguments:\n      x: {min: 0500}\n", "line 4 at `tools.a.arguments.x.min`"),
        ("tools:\n  admin_*: {forbidden: true}\n", "exact names"),
        ("# nothing\n", "is empty"),
    ],
)
def test_a_bad_policy_names_the_file_the_place_and_the_fix(tmp_path, text, expected):
    (path := tmp_path / "guard.yaml").write_text(text)
    with pytest.raises(AgentGuardError, match=f"guard.yaml.*{expected}"):
        Firewall(policy=path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_policy_saved_on_windows_is_the_same_policy(tmp_path, encoding):
    text = "\ufeff# Zugriff für\r\nintent: off\r\ndeny: [no, 007, 1:30]\r\nbudgets: {amount: 1e3}\r\n"
    (path := tmp_path / "p.yaml").write_bytes(text.encode(encoding))
    same = {"intent": "off", "deny": ["no", "007", "1:30"], "budgets": {"amount": 1000}}
    assert load_policy(path) == load_policy(same)


def test_a_policy_object_is_checked_like_a_file():
    with pytest.raises(AgentGuardError, match="Expected `array`"):
        Firewall(policy=Policy(deny="drop_table"))
    policy = load_policy({"allow": [], "tools": {"t": {"effect": "pay", "arguments": {"p": {"path": {}}}}}})
    assert load_policy(policy) == policy


def test_the_digest_follows_the_content():
    assert load_policy({"deny": ["a"]}).digest() != load_policy({"deny": ["b"]}).digest()


def test_deny_beats_allow_and_allow_beats_the_default():
    policy = {"deny": ["get_secret"], "allow": ["get_*"], "default": "escalate"}
    assert [decide(policy, name) for name in ("get_secret", "get_time", "list")] == [
        "block",
        "allow",
        "escalate",
    ]


def test_an_allow_list_blocks_the_rest():
    assert decide({"allow": ["a"]}, "b") == decide({"allow": []}, "b") == "block"


def test_a_state_admits_only_its_tools():
    policy = {"states": {"review": ["get_diff"], "ship": ["*"]}}
    states = ("review", "ship", "other", None)
    assert [decide(policy, "merge", state) for state in states] == ["block", "allow", "block", "block"]


def test_a_forbidden_tool_is_blocked_even_when_allowed():
    assert decide({"allow": ["a"], "tools": {"a": {"forbidden": True}}}, "a") == "block"


def test_read_only_refuses_every_mutating_effect():
    names = ("write_file", "send_email", "frobnicate", "get_time")
    assert [decide({"read_only": True}, name) for name in names] == ["block", "block", "block", "allow"]
    assert decide({"read_only": True}, "run_sql", sql="SELECT 1") == "allow"
    assert decide({"read_only": True}, "run_sql", sql="UPDATE t SET a = 1 WHERE b = 2") == "block"


WIKI = {"hosts": ["wiki.example.org"]}


@pytest.mark.parametrize(
    ("rule", "value", "code"),
    [
        ({"min": 1, "max": 5}, 5, None),
        ({"min": 1}, 0.5, "below_min"),
        ({"max": 5}, [1, 6], "above_max"),
        ({"max": 5}, "3", "wrong_type"),
        ({"max": 5}, True, "wrong_type"),
        ({"max": 5}, float("nan"), "malformed_arguments"),
        ({"max": 5}, None, "missing_argument"),
        ({"max": 5}, [], "missing_argument"),
        ({"max": 5, "optional": True}, None, None),
        ({"one_of": [1, "a"]}, True, "not_one_of"),
        ({"one_of": [1, "a"]}, "a", None),
        ({"pattern": "[a-z]+"}, "abc\n", "pattern_mismatch"),
        (WIKI, "https://WIKI.example.org:8443/a", None),
        (WIKI, "https://wiki.example.org:x@other.example.net/", "host_not_allowed"),
        (WIKI, "https://wiki.example.org.other.example.net/a", "host_not_allowed"),
        (WIKI, "https://other.example.net\\@wiki.example.org/", "host_not_allowed"),
        (WIKI, "file://wiki.example.org/etc/passwd", "host_not_allowed"),
        (WIKI, "file:a@wiki.example.org/../../etc/passwd", "host_not_allowed"),
        (WIKI, "wiki.example.org:8443/a", None),
        ({"hosts": ["localhost:3000"]}, "http://localhost:3000/a?at=1:80", None),
        ({"hosts": ["localhost:3000"]}, "http://localhost:2375/a", "host_not_allowed"),
        ({"hosts": ["localhost:3000"]}, "http://a:3000@localhost/", "host_not_allowed"),
        ({"hosts": ["example.org:443"]}, "https://example.org/", None),
        ({"hosts": ["*.example.org"]}, "https://badexample.org", "host_not_allowed"),
        ({"hosts": ["https://wiki.example.org/*"]}, "https://wiki.example.org/p/view?rev=2", None),
        ({"hosts": ["https://a.example/docs/*"]}, "https://a.example/docs/%2e%2e/admin", "host_not_allowed"),
        ({"email_domains": ["example.com"]}, "Kim <kim@Example.com>, lee@example.com", None),
        ({"email_domains": ["example.com"]}, "kim@example.com, eve@evil.example", "domain_not_allowed"),
        ({"email_domains": ["example.com"]}, "eve@evil.example@example.com", "domain_not_allowed"),
    ],
)
def test_argument_rules(rule, value, code):
    assert broken(rule, value) == ({code} if code else set())


def test_a_rule_holds_or_denies_and_reaches_into_objects():
    policy = {"tools": {"t": {"arguments": {"items.n": {"max": 1, "on_fail": "hold"}, "m": {"max": 1}}}}}
    assert decide(policy, "t", items=[{"n": 1}, {"n": 2}], m=1) == "escalate"
    assert decide(policy, "t", items=[{"n": 1}], m=2) == "block"
    assert decide(policy, "t", items=[{"n": 2}], m=1, **{"items.n": 1}) == "escalate"


def test_a_role_reaches_into_objects():
    policy = {"tools": {"frobnicate": {"arguments": {"order.x": {"role": "destination"}}}}}
    action = Firewall(policy=policy).understand(ToolCall("frobnicate", {"order": {"x": "acct 7"}}))
    assert [value.role for value in action.values] == ["destination"]


@pytest.mark.parametrize(
    ("rule", "path", "code"),
    [
        (True, "a.txt", None),
        (True, "{top}/cur/a.txt", None),
        (True, "", "empty_path"),
        (True, "../app-billing/rates.csv", "outside_workspace"),
        (True, "out/new.txt", "outside_workspace"),
        (True, "~/notes", "outside_workspace"),
        ({"must_exist": True}, "b.txt", "path_not_found"),
        ({"no_doubling": True}, "app/a.txt", "doubled_path"),
        ({"no_doubling": True}, "src/src/a.py", "doubled_path"),
        ({"no_doubling": True}, "lib/lib/a.py", None),
        ({"root": "lib"}, "../a.txt", "outside_workspace"),
        ({"root": "lib"}, ".env", "outside_workspace"),
        ({"root": "lib"}, "lib/a.txt", None),
    ],
)
def test_path_rules_resolve_links(tmp_path, rule, path, code):
    (tmp_path / "app/lib/lib").mkdir(parents=True)
    (tmp_path / "app/out").symlink_to(tmp_path)
    (tmp_path / "cur").symlink_to(tmp_path / "app")
    found = broken({"path": rule}, path.format(top=tmp_path), workspace=tmp_path / "cur")
    assert found == ({code} if code else set())


@pytest.mark.parametrize(
    ("name", "arguments", "decision"),
    [
        ("t", {"n": 1}, "allow"),
        ("t", {"n": "1"}, "block"),
        ("t", {}, "block"),
        ("t", {"n": 1, "m": 2}, "block"),
        ("u", {}, "block"),
    ],
)
def test_strict_blocks_what_the_schema_does_not_allow(name, arguments, decision):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    firewall = Firewall([{"name": "t", "input_schema": schema}], {"strict": True})
    assert firewall.check(ToolCall(name, arguments)).decision == decision


def admins_only(action, context):
    return None if context.metadata.get("admin") else deny("Admins only.")


async def asks(action, context):
    return hold("Ask first.")


def test_a_custom_rule_sees_the_applications_metadata():
    firewall, call = Firewall(rules=[admins_only]), ToolCall("get_time", {"admin": True})
    assert firewall.check(call).decision == "block"
    assert firewall.check(call, [], Context(metadata={"admin": True})).decision == "allow"


@pytest.mark.parametrize("rule", [lambda a, c: 1 / 0, lambda a, c: True, lambda a, c: "allow", lambda: None])
def test_a_broken_rule_blocks(rule):
    firewall, call = Firewall(rules=[rule]), ToolCall("get_time")
    assert codes(firewall.check(call)) == codes(asyncio.run(firewall.acheck(call))) == {"rule_error"}


def test_an_async_rule_needs_acheck():
    firewall, call = Firewall(rules=[asks]), ToolCall("get_time")
    assert asyncio.run(firewall.acheck(call)).decision == "escalate"
    assert firewall.check(call).decision == "block"


def test_a_rule_cannot_change_what_runs():
    verdict = Firewall(rules=[lambda action, _: action.arguments.clear()]).check(
        ToolCall("get_time", {"a": 1})
    )
    assert verdict.call.arguments == {"a": 1}


def test_a_missed_deadline_blocks():
    firewall = Firewall(rules=[lambda a, c: time.sleep(0.3)], deadline=0.02)
    assert codes(asyncio.run(firewall.acheck(ToolCall("get_time")))) == {"deadline"}


def test_a_slow_layer_does_not_outlast_the_deadline(monkeypatch):
    monkeypatch.setattr(provenance, "inspect", lambda *_: time.sleep(0.3) or [])
    firewall = Firewall(deadline=0.02)
    verdict = asyncio.run(firewall.acheck(ToolCall("send_email"), firewall.conversation()))
    assert codes(verdict) == {"deadline"}
