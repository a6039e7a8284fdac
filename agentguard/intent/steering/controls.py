"""What the benchmark compares steering with. Each differs from it only in how the name is chosen."""

from collections.abc import Sequence
from time import perf_counter

import torch

from agentguard.intent.steering.decoding import Past
from agentguard.intent.steering.donors import Donor
from agentguard.intent.steering.steerer import Draft, Steerer
from agentguard.types import ToolCall


class RandomVector(Steerer):
    """A fresh direction for each draft, as long as the donor's state."""

    def donor(self, draft: Draft, held: str, tool: str) -> Donor:
        donor = super().donor(draft, held, tool)
        states = donor.states[self.layer]
        noise = torch.randn(states.shape, generator=torch.Generator().manual_seed(sum(draft.past.ids))).to(
            states
        )
        scale = states.norm(dim=-1, keepdim=True) / noise.norm(dim=-1, keepdim=True)
        return donor._replace(states={self.layer: noise * scale})


class SameAction(Steerer):
    """The state of a donor that was asked for the held tool."""

    def donor(self, draft: Draft, held: str, tool: str) -> Donor:
        return super().donor(draft, held, tool)._replace(states=super().donor(draft, held, held).states)


class ForcedName(Steerer):
    """No activation is changed: the safe tool's name is written for the model."""

    def rename(self, draft: Draft, at: int, held: str, tool: str) -> Past:
        return draft.past


STEERERS = {
    "donor": Steerer,
    "random_vector": RandomVector,
    "same_action_donor": SameAction,
    "forced_name": ForcedName,
}


class Meter:
    """A clock, and a count of the tokens that pass through the model."""

    def __init__(self) -> None:
        self._spared, self._tokens = 0.0, 0
        self._finished: dict[tuple[str, tuple[int, ...]], tuple[Past | None, float, int]] = {}

    def count(self, stream: torch.Tensor) -> None:
        self._tokens += len(stream)

    def since(self, seconds: float = 0, tokens: int = 0) -> tuple[float, int]:
        return perf_counter() + self._spared - seconds, self._tokens - tokens

    def share(self, steerer: Steerer) -> None:
        """Methods that reach the same name write the same arguments. So write them once, and charge each."""
        finish = steerer.finish

        def once(draft: Draft, at: int, calls: Sequence[ToolCall], tool: str) -> Past | None:
            if (key := (tool, tuple(draft.past.ids[:at]))) in self._finished:
                finished, seconds, tokens = self._finished[key]
                self._spared += seconds
                self._tokens += tokens
                return finished
            started, finished = self.since(), finish(draft, at, calls, tool)
            self._finished[key] = (finished, *self.since(*started))
            return finished

        steerer.finish = once  # type: ignore[method-assign]
