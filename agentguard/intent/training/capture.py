"""Activations for many examples, kept on disk so that a run can resume, and shared out among processes."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import PartialState
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from agentguard.errors import AgentGuardError
from agentguard.intent.runtime.packing import TokenRow
from agentguard.intent.runtime.source import OpenedReader
from agentguard.intent.training.descent import Track

_FORMAT = "activations-1"
_SHARD = {"cpu": 32, "cuda": 512}


def quietly(items: Sequence[Any], _title: str) -> Iterable[Any]:
    return items


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentguard"


class Capture(NamedTuple):
    opened: OpenedReader
    cache: Path
    track: Track = quietly

    @property
    def folder(self) -> Path:
        identity = repr((self.opened.fingerprint.tolist(), self.opened.dtype, self.opened.reader.layers))
        return self.cache / _FORMAT / hashlib.sha256(identity.encode()).hexdigest()[:16]

    def read(self, sequences: Sequence[TokenRow], title: str = "Capturing") -> Tensor:
        """[sequence, layer, pool, hidden] in bfloat16, on the CPU."""
        self.fill(sequences, title)
        return self.load(sequences)

    def fill(self, sequences: Sequence[TokenRow], title: str, among: PartialState | None = None) -> None:
        """Capture what the cache lacks, or this process's share of it. Sorting brings twins together."""
        ordered = sorted(set(sequences))
        size = _SHARD.get(self.opened.reader.device.type, _SHARD["cpu"])
        shards = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        if among:
            shards = shards[among.process_index :: among.num_processes]
        cached = self._index()
        missing = [[tokens for tokens in shard if key(tokens) not in cached] for shard in shards]
        for shard in self.track([shard for shard in missing if shard], title):
            self.store(shard, self.opened.reader.read(shard))
        if among:
            among.wait_for_everyone()

    def store(self, shard: Sequence[TokenRow], features: Tensor) -> None:
        if not features.isfinite().all():
            raise AgentGuardError("The model's activations overflowed. Use --dtype bfloat16 or float32.")
        rows = dict(zip(map(key, shard), features.bfloat16().contiguous().cpu(), strict=True))
        try:  # straight from the tensors: copying them first takes longer than a GPU takes to read them
            self.folder.mkdir(parents=True, exist_ok=True)
            save_file(rows, self.folder / f"{key(shard[0])}.safetensors")
        except (OSError, SafetensorError) as error:
            raise AgentGuardError(
                f"Cannot write in {self.cache} ({error}). Choose another --cache."
            ) from None

    def load(self, sequences: Sequence[TokenRow]) -> Tensor:
        index = self._index()
        keys = [key(tokens) for tokens in sequences]
        if not index.keys() >= set(keys):
            raise AgentGuardError("Some activations are missing. Give every node the same --cache folder.")
        rows: dict[str, Tensor] = {}
        for path in {index[name] for name in keys}:
            with safe_open(path, "pt") as file:
                rows |= file.get_tensors()
        return torch.stack([rows[name] for name in keys])

    def _index(self) -> dict[str, Path]:
        index: dict[str, Path] = {}
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                with safe_open(path, "pt") as file:
                    index |= dict.fromkeys(file.keys(), path)
            except SafetensorError:
                continue  # damaged, so captured again
        return index


def key(tokens: TokenRow) -> str:
    return hashlib.sha256(repr(tuple(tokens)).encode()).hexdigest()[:24]
