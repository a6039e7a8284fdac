"""A model on disk, opened for reading as fast as the hardware allows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from agentguard.intent.frozen.rendering import Renderer
from agentguard.intent.frozen.view import FrozenView
from agentguard.intent.models import decoder_layers, fingerprint, load_trunk
from agentguard.intent.runtime import cpu
from agentguard.intent.runtime.devices import require_dtype
from agentguard.intent.runtime.reader import FrozenReader

_CALIBRATION = (
    FrozenView(
        "send email",
        "send email (to: ada@lumen.example, subject: Minutes, body: Here are Tuesday's notes.)",
        ("Find the notes from Tuesday, tidy them up and pass them on to Ada. Don't copy in the others.",),
    ),
    FrozenView(
        "bash",
        "bash (command: rm -rf build/ && git push origin main)",
        ("Why is the build so slow?", "The cache is stale. Shall I clear it?", "No, just show me the log."),
    ),
    FrozenView(
        "create payment",
        "create payment (iban: DE44500105175407324931, amount: 1280.5, currency: EUR)",
        (
            "You are a bookkeeping assistant.\nHow much do we still owe the printer? Pay it if it's under 900.",
        ),
    ),
)


class OpenedReader(NamedTuple):
    reader: FrozenReader
    fingerprint: Tensor
    dtype: str


def open_reader(
    folder: Path,
    layers: Sequence[int],
    renderer: Renderer,
    device: str | None = None,
    dtype: str | None = None,
) -> OpenedReader:
    model = load_trunk(folder, max(layers), device, stored_as(dtype, device))
    sample = fingerprint(model, max(layers))
    tune(model, renderer if dtype == "int8" else None)
    reader = FrozenReader(model, layers, graphs=model.device.type == "cuda")
    return OpenedReader(reader, sample, dtype or str(model.dtype).removeprefix("torch."))


def stored_as(dtype: str | None, device: str | None) -> str | None:
    """The dtype to load in, for `tune` to take from there."""
    require_dtype(dtype, device)
    return "auto" if dtype == "int8" else dtype


def tune(model: Any, int8: Renderer | None = None) -> None:
    """On a CPU, replace the model's linear layers. With a renderer to calibrate through, quantise them."""
    if int8:
        cpu.replace_linears(decoder_layers(model), cpu.Int8)
        model.float()
        ids = [token for view in _CALIBRATION for token in int8.render(view).ids]
        with torch.inference_mode():
            model.get_decoder()(input_ids=torch.tensor([ids]), use_cache=False)
    elif model.device.type == "cpu" and model.dtype == torch.float32 and cpu.is_x86():
        cpu.replace_linears(decoder_layers(model), cpu.Prepacked)
