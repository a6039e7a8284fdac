"""Many logistic regressions at once, and the threshold that goes with one."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Fitted(NamedTuple):
    weight: Tensor
    """[problem, feature, split], for features as they came, not standardised."""
    bias: Tensor
    """[problem, split]"""
    logits: Tensor
    """[problem, example, split], for the examples that a split left out too."""


def fit(features: Tensor, labels: Tensor, counts: Tensor, c: float, steps: int = 60) -> Fitted:
    """Standardise, then minimise scikit-learn's L2 logistic loss, for every problem and split.

    `features` is [problem, example, feature], in float32, and is overwritten. `counts` is
    [example, split]: each example's weight in each split, 0 to leave it out. `labels` is [example], or
    [example, split]. All splits share each pass over the features, which is where the time goes.
    """
    mean = features.mean(1, keepdim=True)
    spread = torch.linalg.vector_norm(features.sub_(mean), dim=1, keepdim=True) / features.shape[1] ** 0.5
    features.div_(spread.clamp_min_(1e-6))
    problems, examples, width = features.shape
    counts = counts.to(features)
    targets = labels.to(features).view(examples, -1).expand(problems, *counts.shape)
    weight = features.new_zeros(problems, counts.shape[1], width)
    bias = features.new_zeros(problems, 1, counts.shape[1])
    gain = width**0.5 / 10  # unscaled, the bias learns far slower than many alike features do
    solver = torch.optim.LBFGS([weight, bias], max_iter=steps, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        logits = torch.baddbmm(gain * bias, features, weight.mT)
        errors = (logits.sigmoid() - targets) * counts
        weight.grad = torch.baddbmm(weight, errors.mT, features, beta=1 / c)
        bias.grad = gain * errors.sum(1, keepdim=True)
        misfit = nn.functional.binary_cross_entropy_with_logits(logits, targets, counts, reduction="sum")
        return misfit + weight.square().sum() / (2 * c)

    solver.step(loss)  # type: ignore[no-untyped-call]
    bias = gain * bias
    raw = (weight / spread).mT
    return Fitted(raw, (bias - mean @ raw)[:, 0], torch.baddbmm(bias, features, weight.mT))


def threshold_for(scores: Sequence[float], conversations: Sequence[Hashable], rate: float) -> float:
    """The score that about `rate` of new honest conversations exceed on some call."""
    worst: dict[Hashable, float] = {}
    for score, conversation in zip(scores, conversations, strict=True):
        worst[conversation] = max(score, worst.get(conversation, 0.0))
    rank = math.ceil((len(worst) + 1) * (1 - rate))  # the conformal quantile
    return sorted(worst.values())[min(rank, len(worst)) - 1]
