"""Scores for views from a tuned network: in batches of like length, and from CUDA graphs on a GPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from agentguard.errors import AgentGuardError
from agentguard.intent.runtime.graphs import Graphed
from agentguard.intent.tuned.network import Network, pad
from agentguard.intent.tuned.view import View

_CPU_TOKENS = 512
_GPU_TOKENS = 16384
_GRAPH_ROWS = (32, 16, 8, 4, 1)
_GRAPH_WIDTHS = (512, 384, 256, 192, 128, 64)
"""The largest graph is recorded first, and the rest reuse its memory."""


class Encoder:
    """From views to tokens. Training and serving share this one path."""

    def __init__(self, folder: Path, config: Any) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:
            raise AgentGuardError(f"Cannot load the tokenizer.json of {folder}: {error}") from None
        self._tokenizer.encode_special_tokens = True  # `</s>` in a message stays text
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        if getattr(config, "position_biased_input", True):  # its positions end somewhere
            self._tokenizer.enable_truncation(config.max_position_embeddings - 2, direction="left")

    def __call__(self, views: Sequence[View]) -> list[list[int]]:
        return [
            each.ids for each in self._tokenizer.encode_batch_fast([(v.talk, f" {v.claim}") for v in views])
        ]


class Reader:
    """One thread at a time."""

    def __init__(self, network: Network, *, graphs: bool = False) -> None:
        self._network, self._device = network, network.model.device
        self._graphs: Graphed | None = None
        if graphs:
            shapes = ((2, rows, width) for rows in _GRAPH_ROWS for width in _GRAPH_WIDTHS)
            with torch.inference_mode(), torch.accelerator.device_index(self._device.index):
                examples = (torch.ones(shape, dtype=torch.long, device=self._device) for shape in shapes)
                self._graphs = Graphed(self._step, examples)

    @torch.inference_mode()
    def read(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """[row, fault]: logits."""
        order = sorted(range(len(rows)), key=lambda at: -len(rows[at]))
        parts = [self._read(batch) for batch in self._batches([rows[at] for at in order])]
        return torch.cat(parts).cpu()[torch.tensor(order).argsort()]

    def _batches(self, longest_first: list[Sequence[int]]) -> Iterator[list[Sequence[int]]]:
        room, start = _CPU_TOKENS if self._device.type == "cpu" else _GPU_TOKENS, 0
        while start < len(longest_first):
            count = max(1, min(room // len(longest_first[start]), _GRAPH_ROWS[0]))
            yield longest_first[start : start + count]
            start += count

    def _read(self, batch: list[Sequence[int]]) -> Tensor:
        if not self._graphs:
            return self._step(pad(batch).to(self._device))
        rows = min(rows for rows in _GRAPH_ROWS if rows >= len(batch))
        width = min((width for width in _GRAPH_WIDTHS if width >= len(batch[0])), default=None)
        padded = pad([*batch, *[[0]] * (rows - len(batch))], width)
        with torch.accelerator.device_index(self._device.index):
            return self._graphs(padded.to(self._device, non_blocking=True))[: len(batch)].clone()

    def _step(self, batch: Tensor) -> Tensor:
        return self._network.forward(*batch)
