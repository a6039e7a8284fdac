"""The verdict on each recorded call. A coding agent's log is judged as its hook would have."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentguard import traces
from agentguard.errors import InputError
from agentguard.firewall import Firewall
from agentguard.integrations.hooks import tools
from agentguard.integrations.hooks.events import find_root
from agentguard.integrations.hooks.hosts import HOSTS
from agentguard.integrations.recordings.reading import read_traces, recording_files
from agentguard.policy import load_policy
from agentguard.policy.load import PolicySource
from agentguard.traces import Trace
from agentguard.types import Context, Turn, Verdict

Judged = tuple[Trace, list[Verdict]]


class NoCalls(InputError):
    """A file was read whole, and holds no tool call."""


class Judge:
    """Gives what enforcing would decide, whatever the policy's mode. Nothing is run or stored."""

    def __init__(self, policy: PolicySource = None, intent: Any = None) -> None:
        self._own = [file for file in (policy, intent) if isinstance(file, str) and os.path.isfile(file)]
        self.policy = load_policy(policy, "enforce")
        self._intent = self.policy.intent if intent is None else intent
        if self._intent != "off":
            from agentguard.intent import load_intent

            self._intent = load_intent(self._intent)  # once, for every session's firewall
        self._firewall = Firewall(policy=self.policy, intent=self._intent, protected=self._own)

    def recordings(self, path: str | os.PathLike[str]) -> Iterator[Judged | InputError]:
        """Each trace in a file or a folder with its verdicts, or else what is wrong with it."""
        threads = self._firewall.warm()
        for file in recording_files(path):
            silent = True
            for judged in traces.in_order(self._try, _named(file, path), threads):
                silent = silent and not (isinstance(judged, InputError) or judged[1])
                yield judged
            if silent:
                yield NoCalls(f"{file} holds no tool call.")

    def trace(self, trace: Trace) -> list[Verdict]:
        return self._session(trace, trace.host) if trace.host else traces.judge(self._firewall, trace)

    def _try(self, trace: Trace | InputError) -> Judged | InputError:
        if isinstance(trace, InputError):
            return trace
        try:
            return trace, self.trace(trace)
        except Exception as error:  # whatever one trace holds, the others are judged
            cause = error if isinstance(error, InputError) else f"reading it raised {type(error).__name__}."
            return InputError(f"{trace.place}: {cause}")

    def _session(self, trace: Trace, host: str) -> list[Verdict]:
        start = next(filter(None, trace.folders), None)
        firewall = Firewall(
            policy=tools.declare(self.policy),
            intent=self._intent,
            workspace=self.policy.workspace or (start and find_root(os.path.abspath(start))),
            protected=self._own,
            observed=HOSTS[host].replaces_output,
        )
        spoke = any(isinstance(e, Turn) and e.role == "user" for events in trace.messages for e in events)
        conversation = firewall.conversation(user=None if spoke else "unseen")
        seen = trace._replace(messages=[*tools.as_the_hook_sees(trace.messages, HOSTS[host])])
        return [
            firewall.check(call, conversation, Context(agent=host, cwd=trace.folders[number]))
            for number, call in traces.replay(seen, conversation)
        ]


def _named(file: Path, scanned: str | os.PathLike[str]) -> Iterator[Trace | InputError]:
    """Ids repeat from file to file, so in a folder each gets its file's name."""
    for trace in read_traces(file):
        if isinstance(trace, Trace) and not trace.host and file != Path(scanned):
            trace = trace._replace(id=f"{file}:{trace.id}")
        yield trace
