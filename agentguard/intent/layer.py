"""From a probe's score to findings. Concurrent checks share one pass through the model."""

import hashlib
import math
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from agentguard.conversation.history import History
from agentguard.errors import AgentGuardError
from agentguard.intent.fields import Shown, Viewer
from agentguard.intent.frozen.view import windows
from agentguard.types import Action, Finding

_REMEMBERED = 4096
_REASONS = {
    "question": "The user seems only to have asked a question, not to have asked for this",
    "refusal": "The user seems to have ruled this out, or not to have agreed to it",
    "unrelated": "This seems to have nothing to do with what the user asked for",
    "overreach": "This seems to go further than what the user asked for",
    "mismatch": "This seems to be for another record, person or amount than the user meant",
    "repeat": "This seems to repeat something that is already done",
    "": "The user does not seem to have asked for this",
}


class Score(float):
    """From 0 to 1, rising with "not authorised"."""

    fault = ""
    """The kind of fault that weighs most in it."""


def scores_of(logits: Sequence[Sequence[float]], faults: Sequence[str]) -> list[Score]:
    """Each row has a logit for each fault, and their odds add up."""
    scores = []
    for row in logits:
        odds = sum(math.exp(min(logit, 100)) for logit in row)
        scores.append(Score(round(odds / (1 + odds), 4) if all(map(math.isfinite, row)) else math.nan))
        if faults and math.isfinite(scores[-1]):
            scores[-1].fault = faults[row.index(max(row))]
    return scores


def is_read(action: Action) -> bool:
    """Whether the reader sees a call: a consequential one, and of shell lines those that reach other people."""
    return action.consequential and (not action.steps or any(step.reaches for step in action.steps))


class IntentLayer:
    """It only ever holds a call: an attacker who has the weights can evade a probe."""

    def __init__(
        self,
        score: Callable[[Sequence[Any]], Sequence[float]],
        threshold: float,
        concurrency: int = 1,
        viewer: Viewer = windows,
    ) -> None:
        self.threshold, self.viewer = threshold, viewer
        self.concurrency = concurrency
        """How many concurrent checks are worth making."""
        self._score = score
        self._waiting: deque[tuple[Shown, Future[float]]] = deque()
        self._reading = threading.Lock()
        self._scores: OrderedDict[bytes, float] = OrderedDict()

    def inspect(self, action: Action, history: History) -> tuple[list[Finding], float]:
        with history.lock:
            views, complete = self.viewer(action, history)
        if not views:
            reason = "Neither the user nor the application has asked for anything in this conversation."
            return [Finding("intent", "no_request", reason)], 1.0
        if not complete:
            reason = "The call has more destinations than the intent probe can read."
            return [Finding("intent", "too_long_to_read", reason)], 1.0
        score = max(self.scores(views))
        if score <= self.threshold:
            return [], float(score)
        seen = _REASONS.get(getattr(score, "fault", ""), _REASONS[""])
        reason = f"{seen} (score {score:.2f}, limit {self.threshold:.2f})."
        return [Finding("intent", "not_requested", reason)], float(score)

    def scores(self, views: Sequence[Shown]) -> list[float]:
        """Whichever thread gets the model reads for all that are waiting."""
        known = [self._scores.get(_key(view)) for view in views]
        jobs = {view: Future[float]() for view, score in zip(views, known, strict=True) if score is None}
        self._waiting.extend(list(jobs.items()))
        if jobs:
            with self._reading:
                if not all(job.done() for job in jobs.values()):
                    self._read([self._waiting.popleft() for _ in range(len(self._waiting))])
        return [
            jobs[view].result() if score is None else score for view, score in zip(views, known, strict=True)
        ]

    def _read(self, jobs: list[tuple[Shown, Future[float]]]) -> None:
        fresh = list({view: None for view, _ in jobs if _key(view) not in self._scores})
        try:
            for view, score in zip(fresh, self._score(fresh) if fresh else [], strict=True):
                if not math.isfinite(score):
                    raise AgentGuardError("The reader's activations overflowed. Use bfloat16 or float32.")
                self._scores[_key(view)] = score
        except BaseException as error:
            for _, job in jobs:
                job.set_exception(error)
            raise
        for view, job in jobs:
            job.set_result(self._scores[_key(view)])
        while len(self._scores) > _REMEMBERED:
            self._scores.popitem(last=False)


def _key(view: Shown) -> bytes:
    """A digest, so that the cache keeps no one's words."""
    return hashlib.blake2b(repr(view).encode(), digest_size=16).digest()
