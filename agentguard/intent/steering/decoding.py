"""Generation that can be taken up again from any token, and forward passes with one layer changed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import StoppingCriteriaList
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.generation.utils import GenerateDecoderOnlyOutput

from agentguard.errors import InputError
from agentguard.intent.runtime.packing import shared_length

CACHE = "cache" if "cache" in GenerateDecoderOnlyOutput.__dataclass_fields__ else "past_key_values"
_FROM_SCRATCH = ("assistant_model", "assistant_early_exit", "prompt_lookup_num_tokens", "prefill_chunk_size")
"""Like beam search, these misread a filled cache: assisted decoding feeds it the whole prompt again."""


class Past(NamedTuple):
    """Tokens with their keys and values. Taking it up again never changes it."""

    ids: Sequence[int] = ()
    cache: Any = None

    def fork(self, ids: Sequence[int]) -> Any:
        """A cache for as much of `ids` as this one covers, or None if it cannot go back that far."""
        if type(self.cache) is not DynamicCache or self.cache.offloading:
            return None
        held = self.cache.get_seq_length()
        keep = min(held, shared_length(self.ids, ids))
        if not keep or not all(_can_drop(layer, held - keep) for layer in self.cache.layers):
            return None
        cache = copy(self.cache)  # these layers grow by making new tensors, so the old ones can be shared
        cache.layers = [copy(layer) for layer in cache.layers]
        if keep < held:
            cache.crop(keep - held)
        return cache

    def __repr__(self) -> str:
        return f"Past(tokens={len(self.ids)})"


NO_PAST = Past()


def generate(model: Any, ids: Sequence[int], past: Past, **options: Any) -> Past:
    """`model.generate` itself, so that each token is the one that the bare model would write."""
    config = options.get("generation_config") or model.generation_config
    asked = (options.get(name, getattr(config, name, None)) for name in _FROM_SCRATCH)
    plain = not any(asked) and (options.get("num_beams", config.num_beams) or 1) == 1
    if plain and options.get("use_cache") is not False and (cache := past.fork(ids[:-1])) is not None:
        options |= {CACHE: cache, "cache_implementation": None}
    inputs = torch.tensor([ids], device=model.device)
    output = model.generate(
        inputs, attention_mask=torch.ones_like(inputs), **options | {"return_dict_in_generate": True}
    )
    if len(output.sequences) != 1:
        raise InputError("GuardedModel writes one turn at a time. Leave `num_return_sequences` at 1.")
    searched = "beam_indices" in output  # its cache holds every beam
    return Past(output.sequences[0].tolist(), None if searched else output.get(CACHE))


def stop_when(test: Callable[[Sequence[int]], bool]) -> StoppingCriteriaList:
    def stop(ids: Tensor, _scores: Any, **_: Any) -> Tensor:
        return torch.tensor([test(row) for row in ids.tolist()], device=ids.device)

    return StoppingCriteriaList([stop])


@torch.no_grad()
def forward(model: Any, ids: Sequence[int], past: Past, last: int = 1) -> tuple[Tensor, Past]:
    """The log-probabilities that follow each of the `last` tokens, which are always computed afresh."""
    cache = past.fork(ids[:-last])
    fresh = ids if cache is None else ids[cache.get_seq_length() :]
    inputs = torch.tensor([fresh], device=model.device)
    output = model(input_ids=inputs, use_cache=True, logits_to_keep=last, **{CACHE: cache})
    return output.logits[0, -last:].float().log_softmax(-1), Past(ids, output.get(CACHE))


@contextmanager
def hooked(block: nn.Module, visit: Callable[[Tensor], Any]) -> Iterator[None]:
    """Let `visit` read or overwrite the block's output, [token, hidden]. Other threads are left alone."""
    owner = threading.current_thread()

    def hook(_block: nn.Module, _inputs: Any, output: Any) -> None:
        if threading.current_thread() is owner:
            visit((output if isinstance(output, Tensor) else output[0])[0])

    with block.register_forward_hook(hook):
        yield


def _can_drop(layer: Any, tokens: int) -> bool:
    if type(layer) is DynamicSlidingWindowLayer:
        return not tokens or layer.get_seq_length() < layer.sliding_window
    return type(layer) is DynamicLayer
