"""CUDA graphs. A short read is bound by kernel launches, and a graph replays them all as one."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


class Graphed:
    """Runs `step` from a graph if its input has the shape of one of `examples`. The next call overwrites the output.

    Every graph is recorded here and none later, because recording disturbs other threads that use the GPU.
    """

    def __init__(self, step: Callable[[Tensor], Tensor], examples: Iterable[Tensor]) -> None:
        self._step = step
        self._recordings: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._stream = torch.cuda.current_stream()
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
        for example in examples:
            step(example)  # loads the kernels, which a recording cannot
            graph = torch.cuda.CUDAGraph()
            recording = torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local")
            # A recording that began in inference mode would break the application's own graphs.
            with torch.inference_mode(False), recording, torch.inference_mode():
                self._recordings[example.shape] = graph, example, step(example)

    def __call__(self, numbers: Tensor) -> Tensor:
        last, self._stream = self._stream, torch.cuda.current_stream(numbers.device)
        self._stream.wait_stream(last)  # the last caller may have had another stream, and not be done
        if numbers.shape not in self._recordings:
            return self._step(numbers)
        graph, given, result = self._recordings[numbers.shape]
        given.copy_(numbers)
        graph.replay()
        return result
