"""The real Codex CLI, with a scripted Responses API."""

import json
import os
from pathlib import Path

from agentguard.integrations.hooks.setup.readiness import codex_hooks
from tests.hooks.drivers.scripted import BIN, Headless, events

CONFIG = """\
model = "scripted"
model_provider = "scripted"
chatgpt_base_url = "{model}"
openai_base_url = "{model}"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"

[features]
plugins = false
apps = false
"""


class Codex(Headless):
    def configure(self):
        self.config = Path.home() / ".codex" / "config.toml"
        self.config.parent.mkdir(exist_ok=True)
        self.config.write_text(CONFIG.format(model=self.model.url, url=self.url))

    def trust_hooks(self):
        """As the user does under /hooks."""
        with self.config.open("a") as config:
            for hook in codex_hooks(str(self.cwd)):
                print(
                    f'[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"',
                    file=config,
                )

    def session_id(self):
        """Of the first session."""
        log = min(self.config.parent.glob("sessions/**/*.jsonl"))
        return json.loads(log.read_text().partition("\n")[0])["payload"]["id"]

    def command(self, prompt, options):
        return [BIN / "codex", "exec", "--skip-git-repo-check", *options, prompt], {}

    def answer(self, path, request):
        if not path.endswith("/responses"):
            return "application/json", "{}"
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if call := self.next_call(request):
            namespace, _, name = call.name.rpartition(".")
            item = {
                "type": "function_call",
                "call_id": call.id,
                "name": name,
                "arguments": json.dumps(call.arguments),
            }
            item |= {"namespace": namespace} if namespace else {}
        response = {"id": "resp_" + os.urandom(6).hex()}
        return events(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": response},
            ]
        )

    def results(self):
        items = [item for request in self.requests for item in request["input"] if "output" in item]
        return list({item["call_id"]: json.dumps(item["output"]) for item in items}.items())
