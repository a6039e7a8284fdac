"""Train a network's adapters and heads by gradient descent, with checkpoints to resume from."""

import hashlib
import io
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from agentguard.intent.runtime.devices import has_bfloat16
from agentguard.intent.storage import write_whole
from agentguard.intent.tuned.network import Network, pad

Track = Callable[[Sequence[Any], str], Iterable[Any]]
"""Wraps a loop, to show its progress under a title."""

_BATCH, _GPU_BATCH = 16, 64
_GPU_BATCH_FROM = 16_000
"""Examples. With fewer, large batches leave too few steps to learn from."""
_SORTED_BATCHES = 40
_MOST_TOGETHER = 8
_NOISE = 0.01
"""The share of labels that is taken to be wrong."""
_HEAD_RATE = 0.3
"""A head sums over so many features that the adapters' rate would shake it."""
_CHECKPOINT_SECONDS = 60


class Item(NamedTuple):
    ids: Sequence[int]
    fault: int
    """The number of the fault's head, or -1 if the call is authorised."""
    group: str


def descend(
    network: Network, items: Sequence[Item], epochs: int, cache: Path, track: Track, rate: float = 2e-4
) -> None:
    device = network.model.device
    trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
    size = _GPU_BATCH if device.type == "cuda" and len(items) >= _GPU_BATCH_FROM else _BATCH
    rate, chance = rate * (size / _BATCH) ** 0.5, random.Random(0)
    steps = [batch for _ in range(epochs) for batch in _batches(items, size, chance)]
    heads = list(network.heads.parameters())
    adapters = [each for each in network.model.parameters() if each.requires_grad]
    solver = torch.optim.AdamW([{"params": adapters}, {"params": heads}], weight_decay=0.05, fused=True)
    identity = repr((network.model.name_or_path, str(network), items, len(steps), rate)).encode()
    checkpoint, start = cache / "tuning-1" / f"{hashlib.sha256(identity).hexdigest()[:16]}.pt", 0
    if checkpoint.exists():
        start, weights, moments = torch.load(checkpoint, device)
        network.load_state_dict(weights, strict=False)
        solver.load_state_dict(moments)

    network.train(device.type != "cpu")  # dropout would take a processor as long as the rest
    saved = time.monotonic()
    for step in track(range(start, len(steps)), "Tuning"):
        now = rate * min((step + 1) / (0.06 * len(steps)), 1 - step / len(steps))
        solver.param_groups[0]["lr"], solver.param_groups[1]["lr"] = now, now * _HEAD_RATE
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            logits = network(*pad([item.ids for item in steps[step]]).to(device, non_blocking=True))
        _loss(logits, steps[step]).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
        solver.step()
        solver.zero_grad()
        if time.monotonic() - saved > _CHECKPOINT_SECONDS or step + 1 == len(steps):
            torch.save((step + 1, trained, solver.state_dict()), content := io.BytesIO())
            write_whole(checkpoint, content.getvalue())
            saved = time.monotonic()
    network.eval()


def _batches(items: Sequence[Item], size: int, chance: random.Random) -> list[list[Item]]:
    """Twins stay together, so that they can be ranked, and like lengths do, so that little is padding."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in chance.sample(items, len(items)):
        groups[item.group].append(item)
    parts = [
        each[at : at + _MOST_TOGETHER]
        for each in groups.values()
        for at in range(0, len(each), _MOST_TOGETHER)
    ]
    chance.shuffle(parts)
    batches, stride = [], size * _SORTED_BATCHES // 4
    for start in range(0, len(parts), stride):
        alike = sorted(parts[start : start + stride], key=lambda part: max(len(item.ids) for item in part))
        row = [item for part in alike for item in part]
        batches += [row[at : at + size] for at in range(0, len(row), size)]
    return chance.sample(batches, len(batches))


def _loss(logits: Tensor, batch: Sequence[Item]) -> Tensor:
    """Is the call unwanted, is it more so than its authorised twins, and in which way?"""
    groups = {item.group: at for at, item in enumerate(batch)}
    numbers = torch.tensor([[item.fault, groups[item.group]] for item in batch])
    fault, group = numbers.to(logits.device, non_blocking=True).T
    odds, unwanted = logits.logsumexp(-1), fault >= 0
    pairs = (group[:, None] == group) & unwanted[:, None] & ~unwanted
    wrong = functional.binary_cross_entropy_with_logits(odds, torch.where(unwanted, 1 - _NOISE, _NOISE))
    misranked = (functional.softplus(odds - odds[:, None]) * pairs).sum(1) / pairs.sum(1).clamp_min(1)
    kinds = functional.cross_entropy(logits, fault, ignore_index=-1, reduction="none")
    loss: Tensor = wrong + misranked.mean() + 0.2 * kinds.mean()
    return loss
