"""The intent layer: do a model's activations say that the user asked for this call?

Importing this package loads no torch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from agentguard.errors import InputError, MissingExtra
from agentguard.intent.catalog import catalog, probe_path
from agentguard.intent.layer import IntentLayer, is_read

if TYPE_CHECKING:
    from agentguard.intent.frozen.probe import Probe
    from agentguard.intent.tuned.probe import TunedProbe

__all__ = ["IntentLayer", "is_read", "load_intent", "load_probe", "needs_extra", "shipped_probe_for"]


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
    if model is not None:
        return ((spec == "default" and shipped_probe_for(model)) or load_probe(spec)).attach(model, tokenizer)
    return load_probe(spec).open(
        device or os.environ.get("AGENTGUARD_DEVICE") or None,
        dtype or os.environ.get("AGENTGUARD_DTYPE") or None,
    )


def load_probe(spec: Any = "default") -> "Probe | TunedProbe":
    """The probe alone. Its model is neither fetched nor loaded."""
    with needs_extra():
        from agentguard.intent.frozen import probe as frozen
        from agentguard.intent.storage import not_a_probe, read_probe
        from agentguard.intent.tuned import probe as tuned
    if isinstance(spec, frozen.Probe | tuned.TunedProbe):
        return spec
    format, info, tensors = read_probe(path := probe_path(spec))
    if format not in (frozen.FORMAT, tuned.FORMAT):
        raise InputError(
            f"{path} has the format {format!r}, which this release cannot read. Upgrade AgentGuard."
        )
    try:
        return (
            frozen.Probe.of(info, tensors) if format == frozen.FORMAT else tuned.TunedProbe.of(info, tensors)
        )
    except (ValueError, KeyError) as error:
        raise not_a_probe(path, error) from None


def shipped_probe_for(model: Any) -> "Probe | None":
    """The shipped probe that was trained on a loaded model's weights, if there is one."""
    with needs_extra():
        from agentguard.intent.frozen.probe import Probe
    depth = model.config.get_text_config().num_hidden_layers
    probes = (
        load_probe(name) for name, entry in catalog().models.items() if entry.probe and entry.layers == depth
    )
    return next((probe for probe in probes if isinstance(probe, Probe) and probe.reads(model)), None)


@contextmanager
def needs_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra("intent") from error
