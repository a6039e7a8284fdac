"""Reads a model's residual stream through forward hooks, and pools it over spans of tokens."""

import inspect
import threading
from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DynamicCache

from agentguard.errors import AgentGuardError
from agentguard.intent.models import decoder_layers
from agentguard.intent.runtime.fused import can_fuse
from agentguard.intent.runtime.gpu import GpuReader
from agentguard.intent.runtime.hooks import tapped
from agentguard.intent.runtime.packing import TokenRow, into_rows, pack, pool, reusable

PACKABLE = frozenset(
    {"gemma", "gemma2", "gemma3_text", "gpt2", "llama", "mistral", "phi", "phi3", "qwen2", "qwen3"}
)
"""Architectures that are tested to obey a custom mask. Others read one sequence at a time."""

_ROW = 512
_GPU_ROWS = 32


class FrozenReader:
    """Safe to share between threads, and with an agent that generates from the same model."""

    def __init__(
        self, model: Any, layers: Sequence[int], *, graphs: bool = False, batch_tokens: int | None = None
    ) -> None:
        """`layers` count from 1 and rise. `graphs` allows the GPU reader, if nothing else hooks or moves the model."""
        self.layers = tuple(layers)
        self.device: torch.device = model.device
        self._decoder = model.get_decoder()
        self._blocks = [decoder_layers(model)[layer - 1] for layer in layers]
        config = model.config.get_text_config()
        self._longest: int = getattr(config, "max_position_embeddings", None) or 2**31
        packable = config.model_type in PACKABLE and config._attn_implementation in ("sdpa", "eager")
        self._longest_packed = (getattr(config, "sliding_window", None) or self._longest) if packable else 0
        parameters = inspect.signature(self._decoder.forward).parameters
        self._cache_keyword = "cache" if "cache" in parameters else "past_key_values"  # renamed in 5.x
        self._gpu = GpuReader(self._decoder, self.layers) if graphs and can_fuse(model) else None
        self._batch_tokens = batch_tokens or _ROW * (_GPU_ROWS if self.device.type == "cuda" else 1)
        self._known: tuple[int, ...] = ()
        self._known_states: list[tuple[Tensor, Tensor]] = []
        self._lock = threading.Lock()

    @torch.inference_mode()
    def read(self, sequences: Sequence[TokenRow]) -> Tensor:
        """[sequence, layer, pool, hidden] in float32. The pools are each span's mean, then its maximum."""
        longest = max(len(tokens.ids) for tokens in sequences)
        if longest > self._longest:
            raise AgentGuardError(f"The model reads {self._longest} tokens, and this view has {longest}.")
        with self._lock:
            if longest > self._longest_packed:
                return torch.stack([self.read_plainly(tokens) for tokens in sequences])
            ordered = sorted(set(sequences))
            parts: list[Tensor] = []
            while len(parts) < len(ordered):
                parts += self._next_batch(ordered[len(parts) :])
        found = dict(zip(ordered, parts, strict=True))
        return torch.stack([found[tokens] for tokens in sequences]).float()

    @torch.inference_mode()
    def read_plainly(self, tokens: TokenRow) -> Tensor:
        """[layer, pool, hidden], with no packing, cache or graph."""
        hidden = self._forward(input_ids=torch.tensor([tokens.ids], device=self.device), use_cache=False)
        spans = [hidden[:, 0, start:end].float() for start, end in tokens.spans]
        return torch.stack([pooled for span in spans for pooled in (span.mean(1), span.amax(1))], 1)

    def _next_batch(self, waiting: Sequence[TokenRow]) -> list[Tensor]:
        """Read as many as fit. Running out of memory halves the batch for good."""
        while True:
            width = self._batch_tokens if self._gpu else min(_ROW, self._batch_tokens)
            rows = list(islice(into_rows(waiting, width), self._batch_tokens // width))
            try:
                pooled = self._read_rows(rows)
            except torch.OutOfMemoryError:
                if sum(map(len, rows)) == 1:
                    raise AgentGuardError("Out of memory. Use a smaller model or dtype.") from None
                self._batch_tokens = max(1, self._batch_tokens // 2)
            else:
                return list(torch.unflatten(pooled, 1, (sum(map(len, rows)), -1)).unbind(1))

    def _read_rows(self, rows: Sequence[Sequence[TokenRow]]) -> Tensor:
        if len(rows) == 1:
            return self._gpu.read(rows[0]) if self._gpu else self._read_row(rows[0])
        ids, positions, visible, *spans = (part.to(self.device) for part in pack(rows, multiple=16))
        hidden = self._forward(
            input_ids=ids, position_ids=positions, attention_mask=self._mask(visible), use_cache=False
        )
        return _pool(hidden, *spans)

    def _read_row(self, row: Sequence[TokenRow]) -> Tensor:
        """Reuses the keys and values of the last read, as far as it began with the same tokens."""
        skip = min(reusable(self._known, tokens) for tokens in row)
        ids, positions, visible, *spans = (part.to(self.device) for part in pack([row], skip))
        cache: Any = DynamicCache()
        for index, (keys, values) in enumerate(self._known_states if skip else ()):
            cache.update(keys[..., :skip, :], values[..., :skip, :], index)
        hidden = self._forward(
            input_ids=ids,
            position_ids=positions,
            attention_mask=self._mask(nn.functional.pad(visible, (skip, 0), value=True)),
            use_cache=True,
            **{self._cache_keyword: cache},
        )
        self._known, self._known_states = row[0].ids, [(layer.keys, layer.values) for layer in cache.layers]
        return _pool(hidden, *spans)

    def _mask(self, visible: Tensor) -> Tensor:
        dtype = self._decoder.dtype
        return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min)[:, None]

    def _forward(self, **inputs: Any) -> Tensor:
        """[layer, row, token, hidden]"""
        hidden: list[Tensor] = []

        def keep(stream: Tensor) -> bool:
            hidden.append(stream.to(self.device))
            return len(hidden) == len(self._blocks)

        with tapped(self._blocks, keep):
            self._decoder(**inputs)
        return torch.stack(hidden)


def _pool(hidden: Tensor, members: Tensor, offsets: Tensor) -> Tensor:
    return pool((layer.flatten(0, 1).float() for layer in hidden), members, offsets)
