"""A model with linear heads on its last layer, and the low-rank adapters that tune it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from agentguard.errors import AgentGuardError
from agentguard.intent.runtime.hooks import tapped


class Network(nn.Module):
    """There is a head for each kind of fault, and their odds add up to the score."""

    def __init__(self, model: Any, faults: int) -> None:
        super().__init__()
        self.model = model
        self.heads = nn.Linear(2 * model.config.get_text_config().hidden_size, faults, device=model.device)
        nn.init.zeros_(self.heads.weight)  # noise here would train away what the model knows
        nn.init.constant_(self.heads.bias, -math.log(faults))
        self._read = [blocks_of(model)[-1]]
        self._causal = any(getattr(module, "is_causal", False) for module in model.modules())

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[row, fault] for rows padded on the right."""
        streams: list[Tensor] = []

        def keep(stream: Tensor) -> bool:
            streams.append(stream)
            return True

        with tapped(self._read, keep):
            self.model(input_ids=ids, attention_mask=mask)
        with torch.autocast(ids.device.type, enabled=False):
            logits: Tensor = self.heads(self._pool(streams[0].float(), mask))
        return logits

    def _pool(self, stream: Tensor, mask: Tensor) -> Tensor:
        """The token that has seen all the others, and the mean."""
        lengths = mask.sum(1)
        summary = stream[torch.arange(len(mask)), lengths - 1] if self._causal else stream[:, 0]
        mean = (stream * mask[..., None]).sum(1) / lengths[:, None]
        return nn.functional.layer_norm(torch.stack([summary, mean], 1), stream.shape[-1:]).flatten(1)


class Adapted(nn.Module):
    """A frozen linear layer, plus the product of two thin matrices that are trained."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base, device = base, base.weight.device
        self.down = nn.Parameter(torch.randn(rank, base.in_features, device=device) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank, device=device))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        return torch.addmm(self.base(rows), rows @ self.down.T, self.up.T).view(*x.shape[:-1], -1)


def blocks_of(model: Any) -> nn.ModuleList:
    """An encoder's or a decoder's transformer blocks, first to last."""
    count = model.config.get_text_config().num_hidden_layers
    for module in model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise AgentGuardError(f"Cannot find the layers of {type(model).__name__}.")


def linears_of(model: Any) -> Iterator[tuple[str, nn.Linear]]:
    """Those that get adapters. The lowest quarter of the blocks is left as it is, which spares training its time."""
    blocks = blocks_of(model)
    for number in range(len(blocks) // 4, len(blocks)):
        modules = blocks[number].named_modules(prefix=str(number))
        yield from ((name, each) for name, each in modules if isinstance(each, nn.Linear))


def adapt(model: Any, most_weights: int) -> None:
    """Give the linear layers adapters, of the highest rank up to 64 that `most_weights` allows."""
    if not (linears := list(linears_of(model))):
        raise AgentGuardError(f"{type(model).__name__} has no linear layers to tune. Use another model.")
    rank = max(1, min(64, most_weights // sum(sum(linear.weight.shape) for _, linear in linears)))
    for name, linear in linears:
        blocks_of(model).set_submodule(name, Adapted(linear, rank))


def trained_weights(network: Network) -> dict[str, Tensor]:
    """What a probe file keeps: the heads, and each adapter under its layer's name."""
    adapters = {
        name: each for name, each in blocks_of(network.model).named_parameters() if each.requires_grad
    }
    weights = {name: each.half() for name, each in adapters.items()} | network.heads.state_dict(
        prefix="heads."
    )
    return {name: each.detach().cpu() for name, each in weights.items()}


@torch.no_grad()
def merge(network: Network, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
    """Fold trained weights into an untuned network, whose linear layers end up in `dtype`."""
    network.heads.load_state_dict({name[6:]: weights[name] for name in weights if name.startswith("heads.")})
    for name, linear in linears_of(network.model):
        up, down = (
            weights[f"{name}.{part}"].to(linear.weight.device, torch.float32) for part in ("up", "down")
        )
        linear.weight.data = torch.addmm(linear.weight.float(), up, down).to(dtype)


def pad(rows: Sequence[Sequence[int]], width: int | None = None) -> Tensor:
    """[2, row, token]: the ids, and which of them are real."""
    batch = np.zeros((2, len(rows), width or max(map(len, rows))), np.int64)
    for at, row in enumerate(rows):
        batch[0, at, : len(row)], batch[1, at, : len(row)] = row, 1
    return torch.from_numpy(batch)
