"""A faster form of DeBERTa's attention, which meets only the distances that a batch has."""

from typing import Any

import torch
from torch import Tensor, nn

_HIDDEN = -1e4
"""Added to the attention that a padding token would get."""
_TABULATED = 512
"""Tokens. No recorded graph is wider."""


def speed_up(model: Any, *, training: bool = False) -> None:
    """Replace each layer's attention, if the model is a DeBERTa v3. Unless `training`, its weights are final."""
    config = model.config
    if config.model_type != "deberta-v2" or not getattr(config, "share_att_key", False):
        return
    if config.relative_attention and set(config.pos_att_type) == {"c2p", "p2c"}:
        layout = _Layout()
        _tabulate_distances(model)
        for number, layer in enumerate(model.encoder.layer):
            layer.attention.self = _Attention(layer.attention.self, layout, first=number == 0)
            if not training:
                layer.attention.self.fix(model.encoder.get_rel_embedding())


def _tabulate_distances(model: Any) -> None:
    """The model works them out for each batch with a copy from the host, which a CUDA graph cannot record."""
    compute = model.encoder.get_rel_pos
    table = compute(torch.empty(1, _TABULATED, 1, device=model.device))

    def look_up(stream: Tensor, *_: Any) -> Any:
        length = stream.shape[1]
        return table[:, :length, :length] if length <= _TABULATED else compute(stream)

    model.encoder.get_rel_pos = look_up


class _Layout:
    """What the first layer works out from a batch's shape, for all layers."""

    distances: Tensor
    """For each distance between two tokens, its row among the position keys; then among the position queries."""
    padding: Tensor

    def update(self, mask: Tensor, relative: Tensor, span: int, dtype: torch.dtype) -> None:
        rising = (torch.cat([relative[0, 1:].flip(0), relative[:, 0]]) + span).clamp(0, 2 * span - 1)
        spare = rising[:1]  # an even width multiplies faster
        self.distances = torch.cat([rising.flip(0), spare, rising + 2 * span, spare])
        self.padding = (1 - mask[:, 0, :1].to(dtype)) * _HIDDEN


class _Attention(nn.Module):
    def __init__(self, plain: Any, layout: _Layout, *, first: bool) -> None:
        super().__init__()
        self.query_proj, self.key_proj, self.value_proj = plain.query_proj, plain.key_proj, plain.value_proj
        self._heads, self._span = plain.num_attention_heads, plain.pos_ebd_size
        self._layout, self._first, self._scale = layout, first, (3 * plain.attention_head_size) ** -0.5
        self._positions: Tensor | None = None

    @torch.no_grad()
    def fix(self, embeddings: Tensor) -> None:
        """Project the positions once and for all, and join the three projections."""
        self._positions, parts = self._project_positions(embeddings), list[Any](self.children())
        del self.query_proj, self.key_proj, self.value_proj
        self.joined = nn.Linear(parts[0].in_features, 3 * parts[0].out_features, device="meta")
        self.joined.weight = nn.Parameter(torch.cat([part.weight for part in parts]), requires_grad=False)
        self.joined.bias = nn.Parameter(torch.cat([part.bias for part in parts]), requires_grad=False)

    def _project_positions(self, embeddings: Tensor) -> Tensor:
        positions: Tensor = torch.cat([self.key_proj(embeddings), self.query_proj(embeddings)]) * self._scale
        return positions

    def forward(
        self,
        stream: Tensor,
        mask: Tensor,
        *_: Any,
        relative_pos: Tensor,
        rel_embeddings: Tensor,
        **_more: Any,
    ) -> tuple[Tensor, None]:
        rows, length, _width = stream.shape
        if self._first:
            self._layout.update(mask, relative_pos[0], self._span, stream.dtype)
        if (positions := self._positions) is None:
            positions = self._project_positions(rel_embeddings)
            projected = torch.cat([part(stream) for part in self.children()], 2)
        else:
            projected = self.joined(stream)
        projected = projected.view(rows * length, 3, self._heads, -1).permute(1, 2, 0, 3).contiguous()
        queries, keys, values = torch.unflatten(projected, 2, (rows, length))
        bias = self._by_distance(projected[:2], positions, rows, length).add_(self._layout.padding)
        if stream.is_cuda:
            mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, bias, scale=self._scale)
        else:  # where the fused form takes twice as long
            mixed = bias.add_(queries @ keys.mT, alpha=self._scale).softmax(-1) @ values
        return mixed.permute(1, 2, 0, 3).flatten(2), None

    def _by_distance(self, queries_and_keys: Tensor, positions: Tensor, rows: int, length: int) -> Tensor:
        """[head, row, query, key]: each token meets every distance, and a slanted view picks each pair's own."""
        positions = positions.index_select(0, self._layout.distances).view(2, 2 * length, self._heads, -1)
        met = torch.unflatten(queries_and_keys @ positions.permute(0, 2, 3, 1), 2, (rows, length))
        slanted = met.as_strided(
            (*met.shape[:-1], length), (*met.stride()[:3], 2 * length - 1, 1), length - 1
        )
        to_keys, to_queries = slanted
        bias: Tensor = to_keys + to_queries.mT
        return bias
