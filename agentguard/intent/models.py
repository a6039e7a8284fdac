"""Finding, loading and recognising an open-weight model."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.utils import logging

from agentguard.errors import AgentGuardError
from agentguard.intent.runtime.devices import pick_device

_FILES = ["*.safetensors", "*.json", "*.jinja", "merges.txt", "tokenizer.model"]
_SAMPLES_PER_TENSOR = 16


def decoder_layers(model: Any) -> nn.ModuleList:
    """The transformer blocks, first to last. Each returns the residual stream, some inside a tuple."""
    count = model.config.get_text_config().num_hidden_layers
    for child in model.get_decoder().children():
        if isinstance(child, nn.ModuleList) and len(child) == count:
            return child
    raise AgentGuardError(f"Cannot find the layers of {type(model).__name__}. Use a decoder-only model.")


def is_encoder(folder: Path) -> bool:
    """Whether the checkpoint reads in both directions, and so cannot be an agent's own model."""
    config = load_config(folder)
    return config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)


def load_model(
    name: str, revision: str | None = None, device: str | None = None, dtype: str | None = None
) -> tuple[Any, Any]:
    """A whole language model, able to generate, and its tokenizer. `name` is a hub id or a folder."""
    folder = fetch(name, revision)
    with _loading(name):
        return _load(AutoModelForCausalLM, folder, device, dtype), AutoTokenizer.from_pretrained(folder)


def load_trunk(folder: Path, depth: int, device: str | None = None, dtype: str | None = None) -> Any:
    """The embeddings and the first `depth` layers. The other weights are never read."""
    config = load_config(folder)
    text = config.get_text_config()
    if not 1 <= depth <= text.num_hidden_layers:
        raise AgentGuardError(f"Cannot read layer {depth} of a model with {text.num_hidden_layers} layers.")
    text.num_hidden_layers = depth
    if getattr(text, "layer_types", None):
        text.layer_types = text.layer_types[:depth]
    with _loading(str(folder)):
        return _load(AutoModel, folder, device, dtype, config=config)


def load_config(folder: Path) -> Any:
    with _loading(str(folder)):
        return AutoConfig.from_pretrained(folder)


def load_tokenizer(folder: Path) -> Any:
    with _loading(str(folder)):
        return AutoTokenizer.from_pretrained(folder)


def fetch(name: str, revision: str | None = None) -> Path:
    """The model's folder. The network is used only if the weights are not on disk."""
    if Path(name).is_dir():
        return Path(name)
    wanted: dict[str, Any] = {"revision": revision, "allow_patterns": _FILES, "ignore_patterns": ["*/*"]}
    try:
        folder = Path(snapshot_download(name, local_files_only=True, **wanted))
        if any(folder.glob("*.safetensors")):
            return folder
    except (OSError, ValueError):
        pass
    try:
        with disable_progress_bars():
            size = sum(file.file_size or 0 for file in snapshot_download(name, dry_run=True, **wanted))
        print(f"AgentGuard is downloading {name} ({size / 1e9:.1f} GB), once.", file=sys.stderr)
        return Path(snapshot_download(name, **wanted))
    except Exception as error:
        pin = f" --revision {revision}" if revision else ""
        raise AgentGuardError(
            f"The model {name} is not on disk, and cannot be downloaded ({type(error.__cause__ or error).__name__}). "
            f'With a connection, run `hf download {name}{pin} --exclude "*/*"`. Or turn intent off.'
        ) from error


def fingerprint(model: Any, depth: int) -> Tensor:
    """A sample of every weight up to layer `depth`. Unlike a hash, it survives a change of dtype."""
    return sample_weights([model.get_input_embeddings(), *decoder_layers(model)[:depth]])


def sample_weights(modules: Iterable[nn.Module]) -> Tensor:
    samples = []
    for module in modules:
        for _, weight in sorted(module.named_parameters()):
            step = (weight.numel() - 1) // _SAMPLES_PER_TENSOR or 1
            samples.append(weight.detach().flatten()[::step][:_SAMPLES_PER_TENSOR].float().cpu())
    return torch.cat(samples)


def same_weights(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, rtol=2**-7, atol=1e-6)


def require_weights(sample: Tensor, trained_on: Tensor, name: str) -> None:
    if not same_weights(sample, trained_on):
        raise AgentGuardError(
            f"This probe was trained on other weights ({name}). "
            "Load that model, or run `agentguard probe train --model` for yours."
        )


def _load(kind: Any, folder: Path, device: str | None, dtype: str | None, **options: Any) -> Any:
    place = pick_device(device)
    model, report = kind.from_pretrained(
        folder,
        dtype=dtype or ("bfloat16" if place.type == "cuda" else "float32"),
        device_map=place,
        use_safetensors=True,
        output_loading_info=True,
        **options,
    )
    if any(not key.startswith("pooler.") for key in report["missing_keys"]):
        raise AgentGuardError(f"The checkpoint in {folder} lacks some weights. Download it again.")
    return model.eval().requires_grad_(False)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Hush the report on weights that are left out on purpose, and name the model in errors."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    except AgentGuardError:
        raise
    except Exception as error:
        raise AgentGuardError(f"Cannot load the model {name}: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
