"""Linear heads on a frozen model, pinned to its weights and to the rendering."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import torch
from torch import Tensor

from agentguard.errors import AgentGuardError
from agentguard.intent.frozen.rendering import Frame, Renderer
from agentguard.intent.frozen.view import FrozenView, windows
from agentguard.intent.layer import IntentLayer, Score, scores_of
from agentguard.intent.models import (
    decoder_layers,
    fetch,
    fingerprint,
    load_tokenizer,
    require_weights,
    same_weights,
)
from agentguard.intent.runtime.devices import runs_int8
from agentguard.intent.runtime.reader import FrozenReader
from agentguard.intent.runtime.source import open_reader
from agentguard.intent.storage import write_probe

FORMAT = "agentguard-probe/1"
_GPU_CONCURRENCY = 32
_TENSORS = ("weight", "bias", "fingerprint")
_FIRST_FAULTS = ("mismatch", "overreach", "question", "refusal", "unrelated")
"""The heads of a file that has five and does not name them."""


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
    faults: tuple[str, ...] = ()


class Probe(msgspec.Struct, frozen=True, eq=False):
    info: Info
    weight: Tensor
    """[head, layer, pool, hidden]"""
    bias: Tensor
    """[head]"""
    fingerprint: Tensor

    viewer = staticmethod(windows)

    def __repr__(self) -> str:
        return f"Probe({self.info.model!r}, layers={self.info.layers})"

    @classmethod
    def of(cls, info: str, tensors: dict[str, Tensor]) -> Self:
        return cls(msgspec.json.decode(info, type=Info), *(tensors[name] for name in _TENSORS))

    def save(self, path: Path) -> None:
        write_probe(path, FORMAT, self.info, {name: getattr(self, name) for name in _TENSORS})

    def with_info(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, info=msgspec.structs.replace(self.info, **changes))

    def logits(self, features: Tensor) -> Tensor:
        """[example, head]. `features` is [example, layer, pool, hidden], from this probe's layers."""
        weight = self.weight.reshape(self.bias.numel(), -1).to(features.device)
        return (features.flatten(1).float() @ weight.T).cpu() + self.bias

    def score(self, features: Tensor) -> Tensor:
        return torch.tensor(scores_of(self.logits(features).tolist(), ()))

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
        return self._layer(FrozenReader(model, self.info.layers), self.renderer(tokenizer))

    def reads(self, model: Any) -> bool:
        return same_weights(fingerprint(model, max(self.info.layers)), self.fingerprint)

    def renderer(self, tokenizer: Any) -> Renderer:
        renderer = Renderer(tokenizer, self.info.frame)
        if renderer.digest() != self.info.rendering:
            raise AgentGuardError(
                "This probe was trained with another tokenizer or another version of AgentGuard's view. "
                "Train it again with `agentguard probe train`."
            )
        return renderer

    def require_weights(self, sample: Tensor) -> None:
        require_weights(sample, self.fingerprint, self.info.model)

    def _layer(self, reader: FrozenReader, renderer: Renderer, *, alone: bool = False) -> IntentLayer:
        """`alone` forgoes batches and the prefix cache, whose last-digit differences int8 would magnify."""
        placed = msgspec.structs.replace(self, weight=self.weight.to(reader.device))

        faults = self.info.faults or (_FIRST_FAULTS if self.bias.numel() == len(_FIRST_FAULTS) else ())

        def score(views: Sequence[FrozenView]) -> list[Score]:
            sequences = [renderer.render(view) for view in views]
            if alone:
                logits = torch.cat([placed.logits(reader.read_plainly(tokens)[None]) for tokens in sequences])
            else:
                logits = placed.logits(reader.read(sequences))
            return scores_of(logits.tolist(), faults)

        return IntentLayer(score, self.info.threshold, 1 if reader.device.type == "cpu" else _GPU_CONCURRENCY)
