"""A trained probe: one safetensors file, pinned to a model's weights and to the rendering."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from agentguard.errors import AgentGuardError, InputError
from agentguard.intent.layer import IntentLayer
from agentguard.intent.models import decoder_layers, fetch, fingerprint, load_tokenizer, same_weights
from agentguard.intent.reader import Reader
from agentguard.intent.rendering import Frame, Renderer
from agentguard.intent.source import open_reader, runs_int8
from agentguard.intent.view import View

FORMAT = "agentguard-probe/1"
_GPU_CONCURRENCY = 32


class Info(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str
    """A hub id or a folder."""
    revision: str | None
    layers: Annotated[tuple[Annotated[int, msgspec.Meta(ge=1)], ...], msgspec.Meta(min_length=1)]
    """Counted from 1."""
    frame: Frame
    rendering: str
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    steering_layer: int | None = None
    dtype: str = "float32"
    """What the training activations were captured in."""


class Probe(msgspec.Struct, frozen=True, eq=False):
    info: Info
    weight: Tensor
    """[head, layer, pool, hidden]"""
    bias: Tensor
    """[head]"""
    fingerprint: Tensor

    def __repr__(self) -> str:
        return f"Probe({self.info.model!r}, layers={self.info.layers})"

    @classmethod
    def load(cls, path: Path) -> "Probe":
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata() or {}
                if notes.get("format") != FORMAT:
                    found = notes.get("format")
                    raise InputError(
                        f"{path} has the format {found!r}, not {FORMAT!r}. Train the probe again."
                    )
                tensors = [file.get_tensor(name) for name in ("weight", "bias", "fingerprint")]
                return cls(msgspec.json.decode(notes.get("info", ""), type=Info), *tensors)
        except (OSError, SafetensorError, msgspec.DecodeError) as error:
            raise InputError(
                f"{path} is not a probe ({error}). Make one with `agentguard probe train`."
            ) from None

    def save(self, path: Path) -> None:
        tensors = {name: getattr(self, name).contiguous().cpu() for name in ("weight", "bias", "fingerprint")}
        write_whole(path, save(tensors, {"format": FORMAT, "info": msgspec.json.encode(self.info).decode()}))

    def with_info(self, **changes: Any) -> "Probe":
        return msgspec.structs.replace(self, info=msgspec.structs.replace(self.info, **changes))

    def score(self, features: Tensor) -> Tensor:
        """`features` is [example, layer, pool, hidden], from this probe's layers."""
        weight = self.weight.reshape(self.bias.numel(), -1).to(features.device)
        logits = (features.flatten(1).float() @ weight.T).cpu() + self.bias
        return logits.logsumexp(1).sigmoid().where(logits.isfinite().all(1), torch.nan)

    def open(self, device: str | None = None, dtype: str | None = None) -> IntentLayer:
        """Load a reader of its own, as deep as the probe reads."""
        folder = fetch(self.info.model, self.info.revision)
        renderer = self.renderer(load_tokenizer(folder))
        opened = open_reader(folder, self.info.layers, renderer, device, dtype or self.dtype_on(device))
        self.require_weights(opened.fingerprint)
        return self._layer(opened.reader, renderer, alone=opened.dtype == "int8")

    def dtype_on(self, device: str | None) -> str | None:
        """A probe that was trained in int8 is served so where that runs. None is the device's default."""
        return "int8" if self.info.dtype == "int8" and runs_int8(device) else None

    def attach(self, model: Any, tokenizer: Any) -> IntentLayer:
        """Read a model that is already loaded, such as the agent's own. It is not changed."""
        if tokenizer is None:
            raise AgentGuardError("Pass the model's tokenizer too.")
        if any(block.training for block in decoder_layers(model)):
            raise AgentGuardError("The model is in training mode, so scores would vary. Call model.eval().")
        self.require_weights(fingerprint(model, max(self.info.layers)))
        return self._layer(Reader(model, self.info.layers), self.renderer(tokenizer))

    def renderer(self, tokenizer: Any) -> Renderer:
        renderer = Renderer(tokenizer, self.info.frame)
        if renderer.digest() != self.info.rendering:
            raise AgentGuardError(
                "This probe was trained with another tokenizer or another version of AgentGuard's view. "
                "Train it again with `agentguard probe train`."
            )
        return renderer

    def require_weights(self, sample: Tensor) -> None:
        if not same_weights(sample, self.fingerprint):
            raise AgentGuardError(
                f"This probe was trained on other weights ({self.info.model}). "
                "Load that model, or run `agentguard probe train --model` for yours."
            )

    def _layer(self, reader: Reader, renderer: Renderer, *, alone: bool = False) -> IntentLayer:
        """`alone` forgoes batches and the prefix cache, whose last-digit differences int8 would magnify."""
        placed = msgspec.structs.replace(self, weight=self.weight.to(reader.device))

        def score(views: Sequence[View]) -> list[float]:
            sequences = [renderer.render(view) for view in views]
            if alone:
                return [placed.score(reader.read_plainly(tokens)[None]).item() for tokens in sequences]
            return placed.score(reader.read(sequences)).tolist()

        return IntentLayer(score, self.info.threshold, 1 if reader.device.type == "cpu" else _GPU_CONCURRENCY)


def write_whole(path: Path, content: bytes) -> None:
    """A reader never finds half a file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise AgentGuardError(f"Cannot write {path}: {error.strerror}.") from None
