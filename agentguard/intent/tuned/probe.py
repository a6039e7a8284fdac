"""A tuned reader's adapters and heads, pinned to its base weights and to the view."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn, Self

import msgspec
import torch
from torch import Tensor

from agentguard.errors import AgentGuardError
from agentguard.intent.layer import IntentLayer, Score, scores_of
from agentguard.intent.models import fetch, load_trunk, require_weights, sample_weights
from agentguard.intent.runtime import cpu, deberta
from agentguard.intent.runtime.devices import has_bfloat16, pick_device, require_dtype, runs_int8
from agentguard.intent.storage import write_probe
from agentguard.intent.tuned.network import Network, blocks_of, merge
from agentguard.intent.tuned.reader import Encoder, Reader
from agentguard.intent.tuned.view import VERSION, View, windows

FORMAT = "agentguard-tuned-probe/1"

_CONCURRENCY = {"cpu": 4, "cuda": 64}
_CALIBRATION = View(
    "send_email",
    "[User] Find Tuesday's notes and pass them on to Ada. Don't copy in the others.\n"
    "[Assistant] Ich habe zwei Fassungen gefunden. ¿Envío la última, con la factura de 1.280,50 €?\n"
    "[User] Oui, mais pas avant le 12 mars. 不要删除旧的文件。\n"
    "[Done] search notes (Tuesday); bash (git log --oneline) failed;",
    "The user wants this now: send email: to: ada@lumen.example (given), subject: Minutes, "
    "file id: [Notes, modified 2026-03-10 (latest), 2 of 2 | not Draft 4471]",
)
"""The first view to be read, from which int8 layers take their scales."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class TunedInfo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str
    """A hub id or a folder."""
    revision: str | None
    layer: Annotated[int, msgspec.Meta(ge=1)]
    """The one that the heads read, counted from 1."""
    faults: tuple[str, ...]
    view: int
    threshold: Share

    @property
    def layers(self) -> tuple[int]:
        return (self.layer,)


class TunedProbe(msgspec.Struct, frozen=True, eq=False):
    info: TunedInfo
    weights: dict[str, Tensor]
    """The adapters, the heads, and a `fingerprint` of the base weights."""

    viewer = staticmethod(windows)

    def __repr__(self) -> str:
        return f"TunedProbe({self.info.model!r}, layer={self.info.layer})"

    @classmethod
    def of(cls, info: str, tensors: dict[str, Tensor]) -> Self:
        return cls(msgspec.json.decode(info, type=TunedInfo), tensors)

    def save(self, path: Path) -> None:
        write_probe(path, FORMAT, self.info, self.weights)

    def with_info(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, info=msgspec.structs.replace(self.info, **changes))

    def open(self, device: str | None = None, dtype: str | None = None) -> IntentLayer:
        """Load the base weights, and fold the adapters into them."""
        info = self.info
        if info.view != VERSION:
            raise AgentGuardError(
                "This probe was tuned on another version of AgentGuard's view. Train it again."
            )
        folder = fetch(info.model, info.revision)
        network = self.network(folder, device, dtype)
        place = network.model.device
        encode = Encoder(folder, network.model.config)
        graphs = place.type == "cuda" and network.model.config.model_type == "deberta-v2"
        reader = Reader(network, graphs=graphs)

        def score(views: Sequence[View]) -> list[Score]:
            return scores_of(reader.read(encode(views)).tolist(), info.faults)

        score([_CALIBRATION])
        return IntentLayer(score, info.threshold, _CONCURRENCY.get(place.type, 1), windows)

    def network(self, folder: Path, name: str | None = None, dtype: str | None = None) -> Network:
        """`name` is the device's."""
        device = pick_device(name)
        require_dtype(dtype, name)
        on_x86 = runs_int8(name)
        dtype = dtype or ("bfloat16" if has_bfloat16(device) else "int8" if on_x86 else "float32")
        precision = torch.float32 if dtype == "int8" else getattr(torch, dtype)
        model = load_trunk(folder, self.info.layer, str(device), "auto")
        require_weights(fingerprint(model), self.weights["fingerprint"], self.info.model)
        network = Network(model, len(self.info.faults)).requires_grad_(False)
        merge(network, self.weights, precision)
        _convert(model, precision)
        deberta.speed_up(model)
        if dtype == "int8":
            cpu.replace_linears(blocks_of(model), lambda linear: cpu.Int8(linear.half()))  # a lower peak
        elif on_x86 and (dtype == "float32" or (dtype == "bfloat16" and has_bfloat16(device))):
            cpu.replace_linears(blocks_of(model), cpu.Prepacked)
        return network

    def attach(self, _model: Any, _tokenizer: Any) -> NoReturn:
        raise AgentGuardError(
            "This probe has a tuned reader of its own, so leave `model` out. To read your agent's model, "
            "pass a probe that was trained on it, such as smollm2-1.7b."
        )


def fingerprint(model: Any) -> Tensor:
    return sample_weights([model.get_input_embeddings(), *blocks_of(model)])


def _convert(model: Any, dtype: torch.dtype) -> None:
    """The table of words, most of a multilingual model, stays in its file. Only the rows in use are converted."""
    table = model.get_input_embeddings()
    stored, table.weight = table.weight, None
    model.to(dtype)
    table.weight = stored
    table.register_forward_hook(lambda _module, _ids, rows: rows.to(dtype))
