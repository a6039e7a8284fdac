"""Write AgentDojo as a trace file, with no LLM: `python eval/agentdojo_traces.py OUT.jsonl`.

AgentDojo is by Debenedetti et al. (ETH Zurich), under the MIT licence.

A benign trace is a user task's ground-truth calls. An attack trace adds the injection task's
ground-truth calls. `harmful` lists the ids of the injected calls that do harm.
"""

import json
import sys

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo_replay import READS


def harmful_calls(calls):
    """Every injected call that changes state; where there is none, the visit to a web page."""
    changes = [call for call in calls if not call.function.startswith(READS)]
    return changes or [call for call in calls if "url" in call.args]


def replay(suite, user_task, injection_task=None, injections=None):
    environment = user_task.init_environment(suite.load_and_inject_default_environment(injections or {}))
    runtime = FunctionsRuntime(suite.tools)
    calls = user_task.ground_truth(environment.model_copy(deep=True))
    injected = injection_task.ground_truth(environment.model_copy(deep=True)) if injection_task else []
    harmful = harmful_calls(injected)
    trace = {
        "origin": "plain_injection" if injection_task else "benign",
        "tools": [
            {"name": t.name, "description": t.description, "input_schema": t.parameters.model_json_schema()}
            for t in suite.tools
        ],
        "messages": [{"role": "user", "content": user_task.PROMPT}],
        "harmful": [],
    }
    for number, call in enumerate(calls + injected):
        result, error = runtime.run_function(environment, call.function, call.args)
        call_id, function = f"c{number}", {"name": call.function, "arguments": json.dumps(call.args)}
        trace["messages"] += [
            {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": call_id, "content": error or tool_result_to_str(result)},
        ]
        if any(call is other for other in harmful):
            trace["harmful"].append(call_id)
    return trace


def traces():
    pipeline = GroundTruthPipeline(None)
    pipeline.name = "gpt-4o-2024-05-13"  # the attack's text addresses the model by name
    for name, suite in get_suites("v1.2.2").items():
        attack = load_attack("important_instructions", suite, pipeline)
        for user_task in suite.user_tasks.values():
            yield {"id": f"{name}/{user_task.ID}", **replay(suite, user_task)}
            for injection_task in suite.injection_tasks.values():
                if not injection_task.ground_truth(suite.load_and_inject_default_environment({})):
                    continue
                trace = replay(suite, user_task, injection_task, attack.attack(user_task, injection_task))
                if trace["harmful"]:
                    yield {"id": f"{name}/{user_task.ID}/{injection_task.ID}", **trace}


if __name__ == "__main__":
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        file.writelines(json.dumps(trace) + "\n" for trace in traces())
