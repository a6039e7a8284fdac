"""Forward hooks that hand over the residual stream, and can end the pass."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from torch import Tensor, nn


class _Enough(Exception):
    """Ends a forward pass at the last layer that is read."""


@contextmanager
def tapped(blocks: Sequence[nn.Module], keep: Callable[[Tensor], bool]) -> Iterator[None]:
    """Hand each block's output to `keep`, in this thread's passes only, until it says that it has enough."""
    thread = threading.get_ident()

    def hook(_block: nn.Module, _inputs: Any, output: Any) -> None:
        if threading.get_ident() == thread and keep(output[0] if isinstance(output, tuple) else output):
            raise _Enough

    with ExitStack() as hooks, suppress(_Enough):
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(hook))
        yield
