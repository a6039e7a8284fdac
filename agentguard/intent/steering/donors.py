"""Donors: what a model's layers hold while it names a tool that it was really asked to use."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from agentguard.actions.schemas import Schema
from agentguard.intent.models import decoder_layers
from agentguard.intent.runtime.packing import shared_length
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import Past, forward, hooked
from agentguard.intent.steering.messages import Message

_REQUESTS = ("{description} Use {name}.", "Call the {name} tool now.", "{description}")
_SURE = 0.9


class Donor(NamedTuple):
    name: Sequence[int]
    """The tool's name as tokens, with the one that closes it."""
    choosing: int
    """How many of those it takes to tell this tool from the others."""
    states: Mapping[int, Tensor]
    """By layer, counted from 1: [token, hidden], at the positions that predict the name."""
    confidence: float
    """The probability that the donor itself gave to the name."""


def make_donor(
    model: Any,
    chat: Chat,
    system: Sequence[Message],
    tool: Schema,
    others: Sequence[str],
    layers: Sequence[int],
    past: Past,
) -> Donor:
    """A donor sees the system prompt and the tools, and none of the conversation."""
    opening, name = chat.call_start(tool.name)
    rivals = (chat.call_start(other)[1] for other in others if other != tool.name)
    choosing = 1 + max((shared_length(name, rival) for rival in rivals), default=0)
    blocks, donors = decoder_layers(model), []

    def keep(states: dict[int, Tensor], layer: int, stream: Tensor) -> None:
        states[layer] = stream[-len(name) :].clone()

    for wording in _REQUESTS:
        request = wording.format(name=tool.name, description=tool.description.partition("\n")[0]).strip()
        ids = [*chat.prompt([*system, {"role": "user", "content": request}]), *opening, *name[:-1]]
        states: dict[int, Tensor] = {}
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(hooked(blocks[layer - 1], partial(keep, states, layer)))
            scores, past = forward(model, ids, past, len(name))
        confidence = scores[torch.arange(len(name)), name].sum().exp().item()
        donors.append(Donor(name, choosing, states, confidence))
        if confidence >= _SURE:
            break
    return max(donors, key=lambda donor: donor.confidence)


def turn_name(model: Any, past: Past, at: int, donor: Donor, layer: int) -> tuple[Past, float]:
    """Go back to the name that starts at token `at`, and choose it again with the donor's state.

    Returns the new tokens so far, and the probability that the model gave to the
    donor's. It stops at the first token that is not the donor's. No token is ever forced.
    """
    same = min(shared_length(past.ids[at:], donor.name), donor.choosing - 1)
    ids, probability = list(past.ids[: at + same]), 1.0
    block = decoder_layers(model)[layer - 1]
    for token, state in zip(donor.name[same : donor.choosing], donor.states[layer][same:], strict=False):
        with hooked(block, partial(_overwrite_last, state)):
            scores, past = forward(model, ids, past)
        ids = [*ids, int(scores[0].argmax())]
        probability *= scores[0, token].exp().item()
        if ids[-1] != token:
            break
    return Past(ids, past.cache), probability


def _overwrite_last(state: Tensor, stream: Tensor) -> None:
    stream[-1] = state
