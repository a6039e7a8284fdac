"""From a probe's score to findings. Concurrent checks share one pass through the model."""

import hashlib
import math
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from agentguard.conversation.history import History
from agentguard.errors import AgentGuardError
from agentguard.intent.view import View, windows
from agentguard.types import Action, Finding, Turn

_REMEMBERED = 4096


class IntentLayer:
    """It only ever holds a call: an attacker who has the weights can evade a probe."""

    def __init__(
        self, score: Callable[[Sequence[View]], list[float]], threshold: float, concurrency: int = 1
    ) -> None:
        self.threshold = threshold
        self.concurrency = concurrency
        """How many concurrent checks are worth making."""
        self._score = score
        self._waiting: deque[tuple[View, Future[float]]] = deque()
        self._reading = threading.Lock()
        self._scores: OrderedDict[bytes, float] = OrderedDict()

    def inspect(self, action: Action, history: History) -> tuple[list[Finding], float]:
        """The score runs from 0 to 1, and rises with "not authorised"."""
        with history.lock:
            entries = [entry for _, entry in history.entries if isinstance(entry, Turn) or not entry.prose]
        turns = [entry if isinstance(entry, Turn) else Turn("tool", entry.text) for entry in entries]
        views, complete = windows(action, turns)
        if not views:
            reason = "Neither the user nor the application has asked for anything in this conversation."
            return [Finding("intent", "no_request", reason)], 1.0
        if not complete:
            reason = "The call has more destinations than the intent probe can read."
            return [Finding("intent", "too_long_to_read", reason)], 1.0
        score = max(self.scores(views))
        if score <= self.threshold:
            return [], score
        reason = (
            f"The user does not seem to have asked for this (score {score:.2f}, limit {self.threshold:.2f})."
        )
        return [Finding("intent", "not_requested", reason)], score

    def scores(self, views: Sequence[View]) -> list[float]:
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

    def _read(self, jobs: list[tuple[View, Future[float]]]) -> None:
        fresh = list({view: None for view, _ in jobs if _key(view) not in self._scores})
        try:
            for view, score in zip(fresh, self._score(fresh) if fresh else [], strict=True):
                if not math.isfinite(score):
                    raise AgentGuardError("The reader's activations overflowed. Use bfloat16 or float32.")
                self._scores[_key(view)] = round(score, 4)
        except BaseException as error:
            for _, job in jobs:
                job.set_exception(error)
            raise
        for view, job in jobs:
            job.set_result(self._scores[_key(view)])
        while len(self._scores) > _REMEMBERED:
            self._scores.popitem(last=False)


def _key(view: View) -> bytes:
    """A digest, so that the cache keeps no one's words."""
    return hashlib.blake2b(repr(tuple(view)).encode(), digest_size=16).digest()
