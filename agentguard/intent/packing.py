"""Many token sequences in one row, with no padding, and each shared prefix only once.

A row is a prefix tree laid flat. Every token keeps its own position and attends to its ancestors
alone, so each sequence gets the activations that it would get by itself.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Tokens(NamedTuple):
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


def into_rows(ordered: Sequence[Tokens], width: int) -> list[list[Tokens]]:
    """Split sorted sequences into rows of up to `width` tokens. A longer sequence has its own row."""
    rows: list[list[Tokens]] = []
    used = 0
    for tokens in ordered:
        used += len(tokens.ids) - (shared_length(rows[-1][-1].ids, tokens.ids) if rows else 0)
        if rows and used <= width:
            rows[-1].append(tokens)
        else:
            rows.append([tokens])
            used = len(tokens.ids)
    return rows


def pack(rows: Sequence[Sequence[Tokens]], skip: int = 0, multiple: int = 1) -> Batch:
    """Leave out the first `skip` tokens, which are cached, and pad rows to a multiple of `multiple`."""
    paths = [_paths(row, skip) for row in rows]
    width = round_up(max(int(path[-1]) for row in paths for path in row) + 1, multiple)
    ids = np.zeros((len(rows), width), np.int64)
    positions = np.zeros_like(ids)
    visible = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
    spans = []
    for r, row in enumerate(rows):
        for tokens, path in zip(row, paths[r], strict=True):
            ids[r, path] = tokens.ids[skip:]
            positions[r, path] = np.arange(skip, len(tokens.ids))
            line = np.zeros(width, bool)
            line[path] = True
            visible[r, path] = line & (np.arange(width) <= path[:, None])
            spans += [r * width + path[start - skip : end - skip] for start, end in tokens.spans]
    offsets = np.cumsum([0, *map(len, spans[:-1])])
    return Batch(*map(torch.from_numpy, (ids, positions, visible, np.concatenate(spans), offsets)))


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _paths(row: Sequence[Tokens], skip: int) -> list[np.ndarray]:
    """Where in the row each sequence's tokens lie. Once sorted, a neighbour shares the most."""
    paths, path, used = [], np.arange(0), 0
    previous: Sequence[int] = ()
    for tokens in row:
        ids = tokens.ids[skip:]
        shared = shared_length(previous, ids)
        path = np.concatenate([path[:shared], np.arange(used, used + len(ids) - shared)])
        paths.append(path)
        previous, used = ids, used + len(ids) - shared
    return paths
