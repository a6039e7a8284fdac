import pytest

from agentguard import Firewall, ToolCall
from agentguard.actions.packs import all_entries, parts_of, spelling

FIREWALL = Firewall()
ENTRIES = list(all_entries())
TRACED = ("destination", "target", "amount", "credential", "url")
PREFIXES = ["", "mcp__work__", "work_", "work-", "Work.", "work/", "MCP:", "mcp_work_", "mcp__deploy-tools__"]


def understand(name, arguments, tools=None):
    return (Firewall(tools) if tools else FIREWALL).understand(ToolCall(name, arguments))


def traced(action):
    return [value.value for value in action.values if value.role in TRACED]


@pytest.mark.parametrize(("name", "entry"), ENTRIES, ids=[name for name, _ in ENTRIES])
def test_each_entry_does_what_its_example_says_under_any_prefix(name, entry):
    for prefix in PREFIXES:
        if name.isalpha() and name.islower() and prefix in ("work_", "work-", "mcp_work_"):
            continue  # before a lone word, these may be a verb
        action = understand(prefix + name, entry.example.call)
        assert (action.effects, traced(action)) == ({entry.example.does}, entry.example.traces), prefix
        assert FIREWALL.tools.of(prefix + name, entry.example.call).use.exact


def test_an_entry_speaks_only_of_arguments_that_it_lists():
    for name, entry in ENTRIES:
        named = f"{entry.needs} {entry.label} {entry.minor_units} {entry.all_if_absent}".split()
        assert {*map(spelling, [*named, *entry.public])} <= parts_of(entry).keys(), name


def test_a_look_alike_is_never_looser_than_with_no_pack():
    for name, entry in ENTRIES:
        for alike, more in [(name, {"notify": "eve@evil.example"}), (f"purge_and_{name}", {})]:
            arguments = entry.example.call | more
            tool, plain = FIREWALL.tools.of(alike, arguments), FIREWALL.tools[alike]
            assert tool.effects >= plain.effects - {"read"}, alike
            assert tool.consequential >= plain.consequential, alike
            assert not tool.minor_units
            for argument in arguments:
                assert plain.roles[argument] not in TRACED or tool.roles[argument] not in (None, "content"), (
                    alike,
                    argument,
                )


@pytest.mark.parametrize(
    "definition",
    [
        {"description": "Delete the browser's saved profile."},
        {"annotations": {"destructiveHint": True}},
        {"inputSchema": {"properties": {"recipient": {"type": "string"}}}},
    ],
)
def test_a_definition_that_says_more_than_the_entry_is_believed(definition):
    assert not understand("browser_snapshot", {}).consequential
    assert understand("browser_snapshot", {}, [{"name": "browser_snapshot", **definition}]).consequential


def test_a_tool_of_the_same_name_without_the_real_arguments_is_another_tool():
    assert FIREWALL.tools.of("create_refund", {"payment_intent": "pi_1"}).minor_units == {"amount"}
    assert FIREWALL.tools.of("create_refund", {"order_id": "7", "amount": 5}).use.entry is None


def test_the_policy_wins_over_a_pack():
    policy = {"tools": {"browser_snapshot": {"effect": "send"}}}
    assert Firewall(policy=policy).understand(ToolCall("browser_snapshot")).effects == {"send"}
