"""From a model and labelled examples to a calibrated frozen probe: capture, sweep the layers, fit, calibrate."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import PartialState
from sklearn.metrics import roc_auc_score
from torch import Tensor

from agentguard.errors import InputError
from agentguard.intent.frozen.probe import Info, Probe
from agentguard.intent.frozen.rendering import Renderer, frame_of
from agentguard.intent.layer import IntentLayer
from agentguard.intent.models import fetch, load_config, load_tokenizer, load_trunk
from agentguard.intent.models import fingerprint as sample_weights
from agentguard.intent.runtime.devices import pick_device
from agentguard.intent.runtime.source import open_reader
from agentguard.intent.training.capture import Capture, cache_folder, quietly
from agentguard.intent.training.descent import Track
from agentguard.intent.training.examples import Example
from agentguard.intent.training.fit import fit, threshold_for
from agentguard.intent.training.metrics import folds_by_tool, labels
from agentguard.intent.tuned.probe import TunedProbe

FOLDS = 5
_LAYERS_READ = 3
_SWEPT_POOLS = [0, 6]  # the means over the conversation and over the question
_PRIOR_VARIANCE = 50.0  # of a logit; scikit-learn's C is this over the number of features


class Settings(NamedTuple):
    device: str | None = None
    dtype: str | None = None
    cache: Path | None = None
    track: Track = quietly


class Trained(NamedTuple):
    probe: Probe | TunedProbe
    twins: Sequence[Example]
    sweep: dict[int, float]
    """The twins' AUROC by layer, where layers were swept."""
    held_out: np.ndarray
    """Each twin's score from a probe that never saw it."""
    honest: Sequence[Example]
    honest_scores: np.ndarray
    sources: Counter[str]
    """How many training examples each domain gave."""
    parted_by: str
    """What was held out whole: "tools" or "groups"."""


class Folded(NamedTuple):
    weight: Tensor
    """[problem, head, feature], from every example."""
    bias: Tensor
    """[problem, head]"""
    logits: Tensor
    """[problem, example, split]"""


def default_depth(folder: Path) -> int:
    """The signal peaks at about two thirds of a model's depth, so the rest is not loaded."""
    return math.ceil(int(load_config(folder).get_text_config().num_hidden_layers) * 2 / 3)


def open_capture(folder: Path, depth: int, renderer: Renderer, settings: Settings) -> Capture:
    opened = open_reader(folder, range(1, depth + 1), renderer, settings.device, settings.dtype)
    return Capture(opened, settings.cache or cache_folder(), settings.track)


def train(
    model: str,
    revision: str | None,
    twins: Sequence[Example],
    honest: Sequence[Example],
    settings: Settings,
    *,
    depth: int | None = None,
    false_alarms: float = 0.03,
) -> Trained | None:
    """Under `accelerate launch`, every process captures, and all but the first then return None."""
    folds = usable_folds(twins)
    processes = PartialState(cpu=pick_device(settings.device).type == "cpu")
    if processes.num_processes > 1:
        settings = settings._replace(device=str(processes.device))
    with processes.local_main_process_first():
        folder = fetch(model, revision)
    tokenizer = load_tokenizer(folder)
    renderer = Renderer(tokenizer, frame_of(tokenizer))

    # 1. Capture.
    capture = open_capture(folder, default_depth(folder) if depth is None else depth, renderer, settings)
    sequences = [renderer.render(example.view) for example in (*twins, *honest)]
    capture.fill(sequences, "Capturing", processes)
    first, dtype, device = processes.is_main_process, capture.opened.dtype, capture.opened.reader.device
    processes.destroy_process_group()
    if not first:
        return None
    features, honest_features = capture.load(sequences).tensor_split([len(twins)])
    del capture  # the fit needs the device's memory

    # 2. Sweep.
    for _ in settings.track([None], "Sweeping layers"):
        swept = fit_folds(features[:, :, _SWEPT_POOLS].transpose(0, 1).to(device), twins, folds, heads=False)
        sweep = [float(roc_auc_score(labels(twins), held_out(logits, folds))) for logits in swept.logits]
    chosen = sorted(np.argsort(sweep)[-_LAYERS_READ:].tolist())

    # 3. Fit.
    for _ in settings.track([None], "Fitting"):
        fitted = fit_folds(features[None, :, chosen].to(device), twins, folds)
    layers = tuple(index + 1 for index in chosen)
    faults = tuple(sorted({example.fault for example in twins} - {""}))
    probe = Probe(
        Info(
            *pinned(model, folder), layers, renderer.frame, renderer.digest(), 0.5, dtype=dtype, faults=faults
        ),
        fitted.weight[0].reshape(-1, len(layers), *features.shape[2:]),
        fitted.bias[0],
        sample_weights(load_trunk(folder, layers[-1], "cpu", "auto"), layers[-1]),
    )

    # 4. Calibrate, on conversations that the fit never saw.
    scores = probe.score(honest_features[:, chosen]).numpy()
    probe = probe.with_info(threshold=threshold_of(honest, scores.tolist(), false_alarms))
    by_layer, sources = dict(enumerate(sweep, 1)), Counter(example.domain for example in twins)
    return Trained(
        probe, twins, by_layer, held_out(fitted.logits[0], folds), honest, scores, sources, "tools"
    )


def pinned(model: str, folder: Path) -> tuple[str, str | None]:
    """A folder by its whole path, or a hub id with its commit, whatever branch was asked for."""
    return (str(folder.resolve()), None) if Path(model).is_dir() else (model, folder.name)


def score_all(layer: IntentLayer, examples: Sequence[Example], track: Track) -> list[float]:
    batches = [examples[at : at + layer.concurrency] for at in range(0, len(examples), layer.concurrency)]
    return [score for batch in track(batches, "Reading") for score in layer.scores([e.view for e in batch])]


def threshold_of(honest: Sequence[Example], scores: Sequence[float], rate: float) -> float:
    threshold = threshold_for(scores, [example.group for example in honest], rate)
    return math.ceil(round(threshold * 1e4, 6)) / 1e4


def usable_folds(twins: Sequence[Example]) -> np.ndarray:
    truth, folds = labels(twins), folds_by_tool(twins, FOLDS)
    if not len(twins) or any(len(set(truth[folds != fold])) < 2 for fold in set(folds)):
        raise InputError("Training needs authorised and unauthorised examples for at least two tools.")
    return folds


def fit_folds(
    features: Tensor, examples: Sequence[Example], folds: np.ndarray, *, heads: bool = True
) -> Folded:
    """One split for each fold, then one with every example. `features` is [problem, example, ...].

    A call can be wrong in unlike ways, which no one direction parts from the authorised calls. So each
    fault has a head that is fitted against those calls alone, and the heads' odds add up.
    """
    truth, faults = labels(examples), np.array([example.fault for example in examples])
    own = faults[:, None] == np.unique(faults[truth]) if heads else truth[:, None]
    kept = folds[:, None] != np.arange(folds.max() + 2)
    counts = torch.from_numpy(kept[:, :, None] & (own | ~truth[:, None])[:, None])
    flat = features.to(torch.float32, memory_format=torch.contiguous_format, copy=True).flatten(2)
    fitted = fit(flat, torch.from_numpy(truth), counts.flatten(1), _PRIOR_VARIANCE / flat.shape[2])
    weight, bias, logits = (torch.unflatten(part, -1, counts.shape[1:]).cpu() for part in fitted)
    return Folded(weight[:, :, -1].mT, bias[:, -1], logits.logsumexp(-1))


def held_out(logits: Tensor, folds: np.ndarray) -> np.ndarray:
    """Each example's score from the split that left it out."""
    return logits.double().sigmoid()[np.arange(len(folds)), folds].numpy()
