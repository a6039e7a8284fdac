import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    return capsys.readouterr().out


@pytest.mark.parametrize("name", ["langchain_agent", "openai_agent", "pydantic_agent"])
def test_example_sends_the_requested_email_and_holds_the_injected_one(name, capsys):
    output = output_of(name, capsys)
    assert [line for line in output.splitlines() if line.startswith("Sent")] == ["Sent to kim@example.com."]
    assert "»eve@evil.example«" in output
    assert output.endswith("I emailed Kim.\n")


def test_tool_node_example_runs_the_edit_and_its_sibling_once(capsys):
    lines = output_of("langgraph_tool_node", capsys).splitlines()
    assert [line for line in lines if line.startswith(("Looked", "Refunded"))] == [
        "Looked up A-17.",
        "Refunded 40.",
    ]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("langchain", "langchain", "langchain"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
    ],
)
def test_missing_framework_names_its_extra(module, package, extra):
    code = f"import sys; sys.modules[{package!r}] = None; import agentguard.integrations.{module}"
    assert (
        f'pip install ".[{extra}]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
