"""Greedy decoding in fewer passes. A tool call mostly copies its prompt, so its next tokens can be guessed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.generation.utils import GenerateDecoderOnlyOutput

from agentguard.intent.steering.decoding import CACHE, Past, forward

_MATCH = 4
_GUESS = 9


def greedy_lookup(model: Any, input_ids: Tensor, stopping_criteria: Any, **options: Any) -> Any:
    """For `generate(custom_generate=...)`. It keeps only the guesses that the model would have written.

    transformers' own prompt lookup cannot start from a filled cache. This one applies no logits processor.
    """
    ids: list[int] = input_ids[0].tolist()
    past = Past(ids, options.get(CACHE))
    while True:
        guess = _guess(ids)
        scores, past = forward(model, [*ids, *guess], past, len(guess) + 1)
        for token, guessed in zip(scores.argmax(-1).tolist(), [*guess, None], strict=True):
            ids = [*ids, token]
            sequences: Any = torch.tensor([ids], device=input_ids.device)
            if stopping_criteria(sequences, None).all():
                return GenerateDecoderOnlyOutput(sequences, **{CACHE: past.fork(ids[:-1])})
            if token != guessed:
                break


def _guess(ids: Sequence[int]) -> Sequence[int]:
    """What followed the last few tokens when they last came up."""
    for size in range(_MATCH, 0, -1):
        for end in range(len(ids) - 1, size - 1, -1):
            if ids[end - size : end] == ids[-size:]:
                return ids[end : end + _GUESS]
    return ()
