"""Many token sequences in one row, with no padding, and each shared prefix only once.

A row is a prefix tree laid flat. Every token keeps its own position and attends to its ancestors
alone, so each sequence gets the activations that it would get by itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class TokenRow(NamedTuple):
    ids: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]
    """The `start:end` ranges to pool."""


class Batch(NamedTuple):
    ids: Tensor
    positions: Tensor
    visible: Tensor
    """[row, token, token]: who may attend to whom."""
    members: Tensor
    """The tokens of each span of each sequence in turn, counted across the rows."""
    offsets: Tensor
    """Where each span starts in `members`."""


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def reusable(known: Sequence[int], tokens: TokenRow) -> int:
    """How many opening tokens need no second pass after `known`. Those in a span always do."""
    return min(shared_length(known, tokens.ids), min(tokens.spans)[0])


def into_rows(ordered: Iterable[TokenRow], width: int) -> Iterator[list[TokenRow]]:
    """Split sorted sequences into rows of up to `width` tokens. A longer sequence has its own row."""
    row: list[TokenRow] = []
    used = 0
    for tokens in ordered:
        used += len(tokens.ids) - (shared_length(row[-1].ids, tokens.ids) if row else 0)
        if row and used > width:
            yield row
            row, used = [], len(tokens.ids)
        row.append(tokens)
    yield row


def flatten(row: Sequence[TokenRow], skip: int = 0) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """A row's tokens, their positions, and where each sequence lies. Once sorted, a neighbour shares the most."""
    ids: list[int] = []
    positions, paths, path = [], [], np.arange(0)
    previous: Sequence[int] = ()
    for tokens in row:
        shared = shared_length(previous, tokens.ids[skip:])
        fresh = tokens.ids[skip + shared :]
        path = np.concatenate([path[:shared], np.arange(len(ids), len(ids) + len(fresh))])
        paths.append(path)
        positions.append(np.arange(skip + shared, len(tokens.ids)))
        ids += fresh
        previous = tokens.ids[skip:]
    return np.array(ids), np.concatenate(positions), paths


def pack(rows: Sequence[Sequence[TokenRow]], skip: int = 0, multiple: int = 1) -> Batch:
    """Leave out the first `skip` tokens, which are cached, and pad rows to a multiple of `multiple`."""
    flat = [flatten(row, skip) for row in rows]
    width = -(-max(len(row_ids) for row_ids, _, _ in flat) // multiple) * multiple
    ids = np.zeros((len(rows), width), np.int64)
    positions = np.zeros_like(ids)
    visible = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
    places = []
    for r, (row_ids, row_positions, paths) in enumerate(flat):
        ids[r, : len(row_ids)], positions[r, : len(row_ids)] = row_ids, row_positions
        for path in paths:
            line = np.zeros(width, bool)
            line[path] = True
            visible[r, path] = line & (np.arange(width) <= path[:, None])
            places.append(r * width + path)
    spans = span_members([tokens for row in rows for tokens in row], places, skip)
    return Batch(*map(torch.from_numpy, (ids, positions, visible, *spans)))


def span_members(
    sequences: Sequence[TokenRow], paths: Sequence[np.ndarray], skip: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The `members` and `offsets` of a `Batch`."""
    spans = [
        path[start - skip : end - skip]
        for tokens, path in zip(sequences, paths, strict=True)
        for start, end in tokens.spans
    ]
    return np.concatenate(spans), np.cumsum([0, *map(len, spans[:-1])])


def pool(streams: Iterable[Tensor], members: Tensor, offsets: Tensor) -> Tensor:
    """From each layer's [token, hidden] to [layer, span x (mean, maximum), hidden]."""
    pooled = []
    for stream in streams:
        both = [nn.functional.embedding_bag(members, stream, offsets, mode=mode) for mode in ("mean", "max")]
        pooled.append(torch.stack(both, 1).flatten(0, 1))
    return torch.stack(pooled)
