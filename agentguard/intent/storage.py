"""A probe's file: safetensors, with its format and its facts in the header."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from agentguard.errors import AgentGuardError, InputError


def read_probe(path: Path) -> tuple[str | None, str, dict[str, Tensor]]:
    """Its format, its facts as JSON, and its tensors."""
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
            return notes.get("format"), notes.get("info", ""), file.get_tensors()
    except (OSError, SafetensorError) as error:
        raise not_a_probe(path, error) from None


def write_probe(path: Path, format: str, info: msgspec.Struct, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.contiguous().cpu() for name, tensor in tensors.items()}
    write_whole(path, save(plain, {"format": format, "info": msgspec.json.encode(info).decode()}))


def not_a_probe(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is not a probe ({error}). Make one with `agentguard probe train`.")


def write_whole(path: Path, content: bytes) -> None:
    """A reader never finds half a file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise AgentGuardError(f"Cannot write {path}: {error.strerror}.") from None
