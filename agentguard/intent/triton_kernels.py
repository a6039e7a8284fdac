"""The fused pass's small steps as one Triton kernel each. Triton needs a C compiler, so users opt in."""

# Triton gives annotations a meaning of its own, so the kernels' tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

from collections.abc import Iterable
from typing import Any

import triton
import triton.language as tl
from torch import Tensor, stack

from agentguard.intent.fused import Kernels

_BLOCK = 1024


@triton.jit
def _rotate_token(
    x,
    turns,
    weight,
    epsilon,
    HEADS: tl.constexpr,
    HALF: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    token = tl.program_id(0).to(tl.int64)
    head, column = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    wide = column < HALF
    inside, at = (head < HEADS) & wide, x + (token * HEADS + head) * 2 * HALF + column
    first, second = tl.load(at, inside, 0).to(tl.float32), tl.load(at + HALF, inside, 0).to(tl.float32)
    if weight is not None:
        scale = tl.rsqrt(tl.sum(first * first + second * second, 1) / (2 * HALF) + epsilon)[:, None]
        first = first * scale * tl.load(weight + column, wide, 0).to(tl.float32)
        second = second * scale * tl.load(weight + HALF + column, wide, 0).to(tl.float32)
    cos = tl.load(turns + token * 2 * HALF + column, wide, 0).to(tl.float32)
    sin = tl.load(turns + token * 2 * HALF + HALF + column, wide, 0).to(tl.float32)
    tl.store(at, first * cos - second * sin, inside)
    tl.store(at + HALF, second * cos + first * sin, inside)


@triton.jit
def _gate_block(gate, up, count, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(gate + at, at < count).to(tl.float32)
    tl.store(gate + at, x * tl.sigmoid(x) * tl.load(up + at, at < count).to(tl.float32), at < count)


@triton.jit(do_not_specialize=["members", "offsets", "count"])
def _pool_span(stream, members, offsets, pooled, count, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    span, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    start, end = tl.load(offsets + span), tl.load(offsets + span + 1, span + 1 < tl.num_programs(0), count)
    total, most = tl.zeros([BLOCK], tl.float32), tl.full([BLOCK], float("-inf"), tl.float32)
    for member in range(start, end):
        x = tl.load(stream + tl.load(members + member).to(tl.int64) * WIDTH + column, column < WIDTH).to(
            tl.float32
        )
        total, most = total + x, tl.maximum(most, x)
    at = pooled + span.to(tl.int64) * 2 * WIDTH + column
    tl.store(at, total / (end - start), column < WIDTH)
    tl.store(at + WIDTH, most, column < WIDTH)


def _rotate(heads: Tensor, norm: Any, turns: tuple[Tensor, Tensor]) -> Tensor:
    shape = heads.shape[1], heads.shape[2] // 2
    scale = (norm.weight, norm.variance_epsilon) if norm else (None, 0.0)
    _rotate_token[len(heads),](heads, turns[0], *scale, *shape, *map(triton.next_power_of_2, shape))
    return heads


def _gate(gate: Tensor, up: Tensor) -> Tensor:
    _gate_block[triton.cdiv(gate.numel(), _BLOCK),](gate, up, gate.numel(), _BLOCK)
    return gate


def _pool(streams: Iterable[Tensor], members: Tensor, offsets: Tensor) -> Tensor:
    pooled = []
    for stream in streams:
        width = stream.shape[1]
        pooled.append(stream.new_empty(2 * len(offsets), width))
        _pool_span[len(offsets), triton.cdiv(width, _BLOCK)](
            stream, members, offsets, pooled[-1], len(members), width, _BLOCK
        )
    return stack(pooled)


TRITON = Kernels(_rotate, _gate, _pool)
