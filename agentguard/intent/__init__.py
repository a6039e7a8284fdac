"""The intent layer: do a model's activations say that the user asked for this call?

Importing this package loads no torch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from agentguard.errors import MissingExtra
from agentguard.intent.catalog import probe_path
from agentguard.intent.layer import IntentLayer

if TYPE_CHECKING:
    from agentguard.intent.probe import Probe

__all__ = ["IntentLayer", "load_intent", "load_probe", "needs_extra"]


def load_intent(
    spec: Any = "default",
    *,
    model: Any = None,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
) -> IntentLayer:
    """`spec` is "default", a name in models.yaml, a probe file, a `Probe` or a ready layer.

    With `model` and `tokenizer`, the probe reads that model and no second copy is loaded.
    """
    if isinstance(spec, IntentLayer):
        return spec
    probe = load_probe(spec)
    if model is not None:
        return probe.attach(model, tokenizer)
    return probe.open(
        device or os.environ.get("AGENTGUARD_DEVICE") or None,
        dtype or os.environ.get("AGENTGUARD_DTYPE") or None,
    )


def load_probe(spec: Any = "default") -> "Probe":
    """The probe alone. Its model is neither fetched nor loaded."""
    with needs_extra():
        from agentguard.intent.probe import Probe
    return spec if isinstance(spec, Probe) else Probe.load(probe_path(spec))


@contextmanager
def needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra("intent") from error
