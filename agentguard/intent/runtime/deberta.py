"""DeBERTa's attention for reading: relative positions are projected once, and not on every call."""

from typing import Any

import torch
from torch import Tensor, nn


def speed_up(model: Any) -> None:
    """Replace each layer's attention, if the model is a DeBERTa of the usual (v3) kind. Its weights must be final."""
    config = model.config
    if config.model_type != "deberta-v2" or not getattr(config, "share_att_key", False):
        return
    if config.relative_attention and set(config.pos_att_type) == {"c2p", "p2c"}:
        positions, shared = model.encoder.get_rel_embedding(), _Layout()
        for layer in model.encoder.layer:
            layer.attention.self = _Attention(
                layer.attention.self, positions, shared, layer is model.encoder.layer[0]
            )


class _Layout:
    """What the first layer works out from a batch's shape, for all layers."""

    first: int
    last: int
    index: Tensor
    """[token, token]: which of the positions from `first` to `last` lies between two tokens."""
    padding: Tensor


class _Attention(nn.Module):
    @torch.no_grad()
    def __init__(self, plain: Any, positions: Tensor, layout: _Layout, leads: bool) -> None:
        super().__init__()
        parts = plain.query_proj, plain.key_proj, plain.value_proj
        self._heads, self._span, self._layout, self._leads = (
            plain.num_attention_heads,
            plain.pos_ebd_size,
            layout,
            leads,
        )
        self._scale = (3 * plain.attention_head_size) ** -0.5
        self.project = nn.Linear(parts[0].in_features, 3 * parts[0].out_features, device="meta")
        self.project.weight = nn.Parameter(torch.cat([part.weight for part in parts]), requires_grad=False)
        self.project.bias = nn.Parameter(torch.cat([part.bias for part in parts]), requires_grad=False)
        projected = torch.stack([plain.key_proj(positions), plain.query_proj(positions)]) * self._scale
        self._positions = projected.unflatten(-1, (self._heads, -1)).transpose(1, 2).contiguous()
        """[keys then queries, head, position, dimension]"""

    def forward(
        self, stream: Tensor, mask: Tensor, *_: Any, relative_pos: Tensor, **_more: Any
    ) -> tuple[Tensor, None]:
        rows, length, _width = stream.shape
        layout, heads = self._layout, self._heads
        if self._leads:
            layout.first, layout.last = max(0, self._span - length), min(2 * self._span, self._span + length)
            layout.index = (relative_pos[0] + self._span).clamp(0, 2 * self._span - 1) - layout.first
            layout.padding = (1 - mask[:, :, :1].to(stream.dtype)) * -1e4
        all_three = self.project(stream).view(rows * length, 3, heads, -1).permute(1, 2, 0, 3)
        met = all_three[:2] @ self._positions[:, :, layout.first : layout.last].mT
        to_keys, to_queries = met.unflatten(2, (rows, length)).transpose(1, 2)
        shape = rows, heads, length, length
        bias = to_keys.gather(3, layout.index.expand(shape)) + to_queries.mT.gather(
            2, layout.index.expand(shape)
        )
        queries, keys, values = all_three.unflatten(2, (rows, length)).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(
            queries, keys, values, bias.add_(layout.padding), scale=self._scale
        )
        return mixed.transpose(1, 2).flatten(2), None
