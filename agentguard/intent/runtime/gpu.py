"""Reads through the fused pass: one view from a CUDA graph and a prefix cache, and many as one flat row."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agentguard.intent.runtime.fused import Attention, streams
from agentguard.intent.runtime.graphs import Graphed
from agentguard.intent.runtime.packing import TokenRow, flatten, pool, reusable, span_members

_WIDTHS = (512, 384, 256, 192, 160, 128, 96, 64)
"""The new tokens that each graph takes. The widest is recorded first, and the rest reuse its memory."""
_REMEMBERED = 2048


class GpuReader:
    """For a model that `can_fuse`, and that nothing else hooks or moves. One thread at a time."""

    @torch.inference_mode()
    def __init__(self, decoder: Any, layers: Sequence[int]) -> None:
        self._streams = partial(streams, decoder, layers)
        self._device = decoder.device
        heads = decoder.config.num_key_value_heads, decoder.layers[0].self_attn.head_dim
        memory = torch.zeros(
            2 * layers[-1], _REMEMBERED + _WIDTHS[0], *heads, dtype=decoder.dtype, device=self._device
        )
        self._known: tuple[int, ...] = ()
        with torch.accelerator.device_index(self._device.index):
            examples = (self._upload(_numbers((0,) * width, 0))[0] for width in _WIDTHS)
            self._step = Graphed(partial(_step, self._streams, memory), examples)

    def read(self, row: Sequence[TokenRow]) -> Tensor:
        """[layer, span x (mean, maximum), hidden] for sorted sequences. It does not wait for the device."""
        alone = len(row) == 1 and len(row[0].ids) <= _REMEMBERED
        with torch.accelerator.device_index(self._device.index):
            return self._read_one(row[0]) if alone else self._read_flat(row)

    def _read_flat(self, row: Sequence[TokenRow]) -> Tensor:
        ids, positions, paths = flatten(row)
        query_bounds = np.maximum.accumulate([0, *(path[-1] + 1 for path in paths)])
        key_bounds = np.cumsum([0, *map(len, paths)])
        sent_ids, sent_positions, queries, keys, ancestors, *spans = self._upload(
            ids, positions, query_bounds, key_bounds, np.concatenate(paths), *span_members(row, paths)
        )
        longest = max(map(len, paths))
        attention = Attention(queries, keys, longest, longest, lambda _, new: new.index_select(0, ancestors))
        return pool(self._streams(sent_ids, sent_positions, attention), *spans)

    def _read_one(self, tokens: TokenRow) -> Tensor:
        skip = reusable(self._known, tokens)
        members = span_members([tokens], [np.arange(len(tokens.ids) - skip)], skip)
        numbers, *spans = self._upload(_numbers(tokens.ids, skip), *members)
        self._known = ()  # an error would leave the memory half written
        hidden = self._step(numbers)
        self._known = tokens.ids
        return pool(hidden, *spans)

    def _upload(self, *arrays: np.ndarray) -> Sequence[Tensor]:
        """In one copy, which does not wait for the work that is queued."""
        joined = torch.from_numpy(np.concatenate(arrays, dtype=np.int32))
        return torch.split(joined.to(self._device, non_blocking=True), [len(array) for array in arrays])


def _numbers(ids: Sequence[int], skip: int) -> np.ndarray:
    """The query and key bounds, then the tokens after `skip`, padded to the next graph's width."""
    count = len(ids) - skip
    width = min((width for width in _WIDTHS if width >= count), default=count)
    return np.array([0, width, 0, skip + width, *ids[skip:], *[0] * (width - count)])


def _step(forward: Callable[..., Iterator[Tensor]], memory: Tensor, numbers: Tensor) -> Tensor:
    """[layer, token, hidden]. `memory` is [slot, position, head, dimension], and gains the new tokens."""
    queries, keys, ids = numbers.tensor_split([2, 4])
    positions = torch.arange(-len(ids), 0, device=ids.device) + keys[1]
    attention = Attention(
        queries,
        keys,
        len(ids),
        memory.shape[1],
        lambda slot, new: memory[slot].index_copy_(0, positions, new),
    )
    return torch.stack([stream.clone() for stream in forward(ids, positions, attention)])
