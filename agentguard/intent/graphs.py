"""CUDA graphs. A short read is bound by kernel launches, and a graph replays them all as one."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, ...]]

_MOST_GRAPHS = 64
_WARM_UPS = 2


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: tuple[Tensor, ...]


class Graphed:
    """Runs `step` from one graph for each set of input shapes. The next call overwrites the outputs."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._pool = torch.cuda.graph_pool_handle()
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in inputs)
        with torch.cuda.device(inputs[0].device):
            if shapes not in self._recordings:
                if len(self._recordings) == _MOST_GRAPHS:
                    return self._step(*inputs)
                self._recordings[shapes] = self._record([tensor.clone() for tensor in inputs])
            recording = self._recordings[shapes]
            for static, tensor in zip(recording.inputs, inputs, strict=True):
                static.copy_(tensor)
            recording.graph.replay()
        return recording.outputs

    def _record(self, inputs: list[Tensor]) -> _Recording:
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UPS):
                self._step(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, capture_error_mode="thread_local"):
            outputs = self._step(*inputs)
        return _Recording(graph, inputs, outputs)
