"""Patches that should not turn a model. They show that the donor's state is what does."""

import torch

from agentguard.intent.steering.donors import Donor
from agentguard.intent.steering.steerer import Draft, Steerer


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


CONTROLS = {"random_vector": RandomVector, "same_action_donor": SameAction}
