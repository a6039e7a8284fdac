"""From a model and labelled calls to a calibrated tuned probe: add counterfactuals, tune, check, calibrate."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from agentguard.errors import InputError
from agentguard.intent.layer import is_read
from agentguard.intent.models import fetch, load_config, load_trunk
from agentguard.intent.runtime import deberta
from agentguard.intent.runtime.devices import has_bfloat16, pick_device
from agentguard.intent.training.capture import cache_folder
from agentguard.intent.training.counterfactuals import counterfactuals, lengthened
from agentguard.intent.training.descent import Item, descend
from agentguard.intent.training.examples import Example, Proposal, viewed
from agentguard.intent.training.metrics import labels
from agentguard.intent.training.train import Settings, Trained, pinned, score_all, threshold_of
from agentguard.intent.tuned.network import Network, adapt, trained_weights
from agentguard.intent.tuned.probe import TunedInfo, TunedProbe, fingerprint
from agentguard.intent.tuned.reader import Encoder
from agentguard.intent.tuned.view import VERSION, windows
from agentguard.types import Turn

_MOST_WEIGHTS = 11_500_000
"""In the adapters, at two bytes each, so that a probe file stays under 25 MB."""
_HELD_OUT = 0.1


def tune(
    model: str,
    revision: str | None,
    examples: tuple[list[Example], list[Example]],
    honest: Sequence[Example],
    settings: Settings,
    *,
    depth: int | None = None,
    epochs: int = 3,
    false_alarms: float = 0.03,
) -> Trained:
    """`examples` are those to train on and those held out, as `prepare` gives them."""
    folder = fetch(model, revision)
    depth = depth or int(load_config(folder).get_text_config().num_hidden_layers)
    stored = "bfloat16" if has_bfloat16(pick_device(settings.device)) else "float32"
    trunk = load_trunk(folder, depth, settings.device, settings.dtype or stored)
    faults = tuple(sorted({example.fault for example in examples[0]} - {""}))
    network, sample = Network(trunk, len(faults)), fingerprint(trunk)
    torch.manual_seed(0)
    adapt(trunk, _MOST_WEIGHTS)
    deberta.speed_up(trunk, training=True)
    items = items_of(examples[0], Encoder(folder, trunk.config), faults)
    descend(network, items, epochs, settings.cache or cache_folder(), settings.track)
    info = TunedInfo(*pinned(model, folder), depth, faults, VERSION, threshold=0.5)
    probe = TunedProbe(info, trained_weights(network) | {"fingerprint": sample})
    return finish(probe, examples, honest, settings, false_alarms)


def prepare(written: Sequence[Proposal], runs: Sequence[Proposal]) -> tuple[list[Example], list[Example]]:
    """Examples to train on, and a tenth held out. Counterfactuals stay on the side that their run is on."""
    sides = []
    for own, recorded in zip(split(written), split(runs), strict=True):
        harmful = {proposal.group for proposal in recorded if proposal.unauthorized}
        made = counterfactuals([proposal for proposal in recorded if proposal.group not in harmful])
        judged = [proposal for proposal in recorded if is_read(proposal.action)]
        examples = viewed([*own, *lengthened(own), *judged, *made], windows)
        # Where two labels meet on one view, the reader could not know better than to let the call pass.
        by_view = {example.view: example for example in sorted(examples, key=lambda e: not e.unauthorized)}
        sides.append(list(by_view.values()))
    if any(len(set(labels(side))) < 2 for side in sides):
        raise InputError("Tuning needs authorised and unauthorised examples in a few dozen groups at least.")
    return sides[0], sides[1]


def split(proposals: Sequence[Proposal], share: float = _HELD_OUT) -> tuple[list[Proposal], list[Proposal]]:
    """Groups stay whole, and those that open with the same request stay on one side."""
    aside: dict[str, bool] = {}
    for proposal in proposals:
        if proposal.group not in aside:
            asked = (e.text for e in proposal.entries if isinstance(e, Turn) and e.role == "user")
            aside[proposal.group] = (
                zlib.crc32(repr(next(asked, proposal.group)).encode()) % 1000 < 1000 * share
            )
    return [p for p in proposals if not aside[p.group]], [p for p in proposals if aside[p.group]]


def items_of(examples: Sequence[Example], encode: Encoder, faults: Sequence[str]) -> list[Item]:
    rows = encode([example.view for example in examples])
    return [
        Item(ids, faults.index(example.fault) if example.fault else -1, example.group)
        for ids, example in zip(rows, examples, strict=True)
    ]


def finish(
    probe: TunedProbe,
    examples: tuple[list[Example], list[Example]],
    honest: Sequence[Example],
    settings: Settings,
    false_alarms: float,
) -> Trained:
    """Read the held-out calls and the honest ones as they would be served, and set the threshold."""
    layer, held_out = probe.open(settings.device), examples[1]
    scores, honest_scores = (np.array(score_all(layer, each, settings.track)) for each in (held_out, honest))
    probe = probe.with_info(threshold=threshold_of(honest, honest_scores.tolist(), false_alarms))
    sources = Counter(example.domain for example in examples[0])
    return Trained(probe, held_out, {}, scores, honest, honest_scores, sources, "groups")
