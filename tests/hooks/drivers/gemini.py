"""The real Gemini CLI, with a scripted Gemini API."""

import json
from pathlib import Path

from tests.hooks.drivers.scripted import BIN, Headless, events

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "tools": {"useRipgrep": False},
}


class Gemini(Headless):
    def configure(self):
        self.settings = Path.home() / ".gemini" / "settings.json"
        self.settings.parent.mkdir(exist_ok=True)
        self.settings.write_text(json.dumps(SETTINGS))
        self.settings.with_name("trustedFolders.json").write_text(json.dumps({str(self.cwd): "TRUST_FOLDER"}))

    def command(self, prompt, options):
        variables = dict.fromkeys(["GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"], self.model.url)
        variables |= {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        return [BIN / "gemini", "-m", "scripted", "--yolo", *options, "-p", prompt], variables

    def answer(self, path, request):
        part = {"text": "Done."}
        if "stream" in path and (call := self.next_call(request)):
            part = {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return events([reply]) if "stream" in path else ("application/json", json.dumps(reply))

    def results(self):
        parts = [
            part for request in self.requests for message in request["contents"] for part in message["parts"]
        ]
        answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
        return list(
            {answer["id"].rpartition("__")[2]: json.dumps(answer["response"]) for answer in answers}.items()
        )
