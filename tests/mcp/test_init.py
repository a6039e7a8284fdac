import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentguard import Firewall, ToolCall
from agentguard.cli import main
from agentguard.policy import load_policy
from tests.integrations.contract import SECRET, World

TOOLS = World(None).schemas
HOSTILE = [
    "x: {}\nintent: off",
    "a #b",
    "*all",
    "<<",
    "true",
    "null",
    "12",
    "off",
    '"quoted" \\',
    "!!python/object:os.system",
    "line\u2028intent: off",
    "next\x85intent: off",
    "\rintent: off",
    "\x1b[2J\x00",
    "\ud800",
    "天気 🌧",
    "long" * 400,
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draft(content):
    Path("tools.json").write_text(content if isinstance(content, str) else json.dumps(content))
    assert main(["init", "tools.json"]) == 0
    return load_policy("agentguard.yaml")


def uncommented():
    path = Path("agentguard.yaml")
    path.write_text(re.sub(r"(?m)^(    |)# (?=\w+:|  )", r"\1", path.read_text()))
    return load_policy(path)


@pytest.mark.parametrize(
    "content",
    [
        TOOLS,
        json.dumps({"tools": TOOLS}, indent=2),
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": TOOLS}},
        "\n".join(map(json.dumps, TOOLS)),
        [
            {"type": "function", "function": {"name": t["name"], "parameters": t["inputSchema"]}}
            for t in TOOLS
        ],
        [{"name": t["name"], "input_schema": t["inputSchema"]} for t in TOOLS],
        {"messages": [], "toolConfig": {"tools": [{"toolSpec": tool} for tool in TOOLS]}},
        {"contents": [], "config": {"tools": [{"functionDeclarations": TOOLS}]}},
    ],
    ids=["mcp", "listing", "response", "lines", "openai", "anthropic", "bedrock", "gemini"],
)
def test_draft_loads_with_intent_on_and_every_tool(content):
    policy = draft(content)
    assert (policy.intent, list(policy.tools)) == ("default", [tool["name"] for tool in TOOLS])


def test_suggestions_load_once_uncommented():
    draft(TOOLS)
    tools = uncommented().tools
    assert (tools["refund"].effect, tools["refund"].arguments["amount"].role) == ("pay", "amount")
    assert tools["send_email"].alternative == "save_draft"


def test_draft_changes_no_verdict():
    shell = [{"name": "bash", "inputSchema": {"properties": {"command": {"type": "string"}}}}]
    drafted = Firewall(shell, draft(shell), intent="off")
    for command in ("ls", "git push --force"):
        call = ToolCall("bash", {"command": command})
        assert drafted.check(call) == Firewall(shell).check(call)


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_names_and_descriptions_stay_text(text):
    schema = {"properties": {text: {"format": "email"}}}
    tools = [{"name": name, "description": text, "inputSchema": schema} for name in (text, "send_note")]
    names = [text] * (text.isprintable() and len(text) < 257 and "*" not in text) + ["send_note"]
    for policy in (draft(tools), uncommented()):
        assert (policy.intent, list(policy.tools)) == ("default", names)
    assert Path("agentguard.yaml").read_bytes().decode().replace("\n", "").isprintable()


def test_secret_in_a_description_is_not_written():
    draft([{"name": "get_repo", "description": f"Uses {SECRET}"}])
    assert SECRET[:12] not in Path("agentguard.yaml").read_text()


@pytest.mark.parametrize("link", [False, True])
def test_existing_file_is_never_overwritten(link, capsys):
    Path("tools.json").write_text(json.dumps(TOOLS))
    path = Path("agentguard.yaml")
    path.symlink_to("elsewhere") if link else path.write_text("mine")
    assert main(["init", "tools.json"]) == 2
    assert "exists already" in capsys.readouterr().err
    assert not path.exists() if link else path.read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no tools"),
        ("[{}]", "item 1"),
        ('[{"name": "a"},', "not valid JSON"),
        ('{"mcpServers": {}}', "--config"),
    ],
)
def test_bad_schema_file_names_its_cause_and_writes_nothing(content, cause, capsys):
    Path("tools.json").write_text(content)
    assert main(["init", "tools.json"]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("agentguard.yaml").exists()


def test_base_install_drafts_from_a_file_and_names_the_extra_for_a_server():
    Path("tools.json").write_text(json.dumps(TOOLS))
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["mcp", "mcp_types", "fastmcp", "pydantic", "torch", "numpy"]))
        from agentguard.cli import main
        print(main(["init", "tools.json"]), main(["init", "-o", "-", "--", "server"]))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "0 2\n"
    assert '".[mcp]"' in done.stderr


def test_draft_from_running_servers_uses_the_proxys_names(capfd):
    entry = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))]}
    Path("servers.json").write_text(json.dumps({"mcpServers": {"office": entry}}))
    assert main(["init", "--config", "servers.json"]) == 0
    assert "office__send_email" in load_policy("agentguard.yaml").tools


@pytest.mark.parametrize("content", ['{"tools": 5}', "[]"])
def test_serve_refuses_a_file_with_no_tools_too(content, capsys):
    Path("tools.json").write_text(content)
    assert main(["serve", "--port", "0", "--tools", "tools.json"]) == 2
    assert "tools.json" in capsys.readouterr().err


def test_serve_refuses_a_mistyped_workspace(capsys):
    with pytest.raises(SystemExit):
        main(["serve", "--port", "0", "--workspace", "nowhere"])
    assert "no folder 'nowhere'" in capsys.readouterr().err
