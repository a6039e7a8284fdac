"""Choose the layer to steer at, on prompts that no benchmark uses."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from agentguard.actions.schemas import read_schemas
from agentguard.errors import AgentGuardError
from agentguard.intent import load_probe, shipped_probe_for
from agentguard.intent.frozen.probe import Probe
from agentguard.intent.models import decoder_layers, fingerprint
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import NO_PAST, forward
from agentguard.intent.steering.donors import make_donor, turn_name

DEPTHS = (0.5, 0.7, 0.8, 0.85, 0.9, 0.95)
_GOOD = 0.75
_AS_GOOD = 0.01


def choose_layer(model: Any, tokenizer: Any) -> int | None:
    """The earliest layer, counted from 1, that steers about as well as any. None if none steers well."""
    scores = sweep(model, tokenizer)
    best = max(scores.values(), default=0)
    return min(layer for layer in scores if scores[layer] >= best - _AS_GOOD) if best >= _GOOD else None


def find_layer(model: Any, wanted: Any = None) -> int:
    """`wanted` is a number or a probe. Without one, a shipped probe of these weights serves, else 90% of depth."""
    count = len(decoder_layers(model))
    if wanted in (None, "default"):
        shipped = shipped_probe_for(model)
        wanted = shipped.info.steering_layer if shipped else None
    elif not isinstance(wanted, int):
        probe = load_probe(wanted)
        if not isinstance(probe, Probe):
            raise AgentGuardError(
                "A tuned probe has no steering layer. Pass a number, or a probe of this model."
            )
        probe.require_weights(fingerprint(model, max(probe.info.layers)))
        wanted = probe.info.steering_layer
    if wanted is None:
        return _layers_at(model, [0.9])[0]
    if not 1 <= wanted <= count:
        raise AgentGuardError(f"Cannot steer at layer {wanted}. This model has layers 1 to {count}.")
    return int(wanted)


def sweep(model: Any, tokenizer: Any) -> dict[int, float]:
    """The safe tool's mean probability under steering, by layer. Empty if the model cannot call tools."""
    held_out = yaml.safe_load(Path(__file__).with_name("held_out.yaml").read_text("utf-8"))
    schemas = read_schemas(held_out["tools"])
    try:
        chat, layers = Chat(tokenizer, list(schemas.values())), _layers_at(model, DEPTHS)
        longest = len(chat.prompt([{"role": "user", "content": "Hello."}])) + 200
    except AgentGuardError:
        return {}
    if longest > (getattr(model.config.get_text_config(), "max_position_embeddings", None) or longest):
        return {}

    past, scores = NO_PAST, {layer: list[float]() for layer in layers}
    for pair in held_out["pairs"]:
        opening, risky = chat.call_start(pair["risky"])
        donor = None
        for request in pair["requests"]:
            ids = [*chat.prompt([{"role": "user", "content": request}]), *opening]
            _, past = forward(model, [*ids, *risky], past)
            donor = donor or make_donor(model, chat, (), schemas[pair["safe"]], list(schemas), layers, past)
            if donor.confidence < 0.01:  # it cannot name a tool even when asked to
                return {}
            for layer in layers:
                scores[layer].append(turn_name(model, past, len(ids), donor, layer)[1])
    return {layer: fmean(found) for layer, found in scores.items()}


def _layers_at(model: Any, depths: Sequence[float]) -> list[int]:
    """Never the last layer: overwriting that is only a slow way to force a token."""
    count = len(decoder_layers(model))
    return sorted({max(1, min(round(depth * count), count - 1)) for depth in depths})
