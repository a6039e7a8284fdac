"""The models in `models.yaml`."""

import os
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from agentguard.errors import AgentGuardError, InputError
from agentguard.files import SHIPPED


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    hub: str
    layers: int
    revision: str | None = None
    probe: str | None = None
    """None means "train it yourself"."""


class Catalog(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1]
    default: str
    models: dict[str, Model]

    def find(self, name: str) -> Model | None:
        """By its name here or on the hub."""
        by_hub = {entry.hub: entry for entry in self.models.values()}
        return (by_hub | self.models).get(self.default if name == "default" else name)


@cache
def catalog() -> Catalog:
    try:
        return msgspec.yaml.decode((SHIPPED / "models.yaml").read_bytes(), type=Catalog)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"Cannot read models.yaml ({error}). Install AgentGuard again.") from None


def probe_path(spec: Any) -> Path:
    if not isinstance(spec, str | os.PathLike):
        raise AgentGuardError(f"`intent` takes a name, a path or a probe, not {type(spec).__name__}.")
    if entry := catalog().find(os.fspath(spec)):
        if entry.probe is None:
            raise AgentGuardError(
                f"No probe ships for {spec}. Run `agentguard probe train --model {entry.hub}` and pass its file."
            )
        return SHIPPED / entry.probe
    if not os.path.isfile(spec):
        names = ", ".join(name for name, entry in catalog().models.items() if entry.probe)
        raise AgentGuardError(
            f"No probe is called {os.fspath(spec)!r}. Use off, default, {names} or a probe file."
        )
    return Path(spec)
