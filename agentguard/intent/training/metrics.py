"""How well scores part unauthorised calls from authorised ones, with honest error bars."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from agentguard.intent.training.examples import Example

_RESAMPLES = 300


class Auroc(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.2f}-{self.high:.2f})"


def labels(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.unauthorized for example in examples], bool)


def auroc(examples: Sequence[Example], scores: ArrayLike) -> Auroc:
    """With a 95% interval. The bootstrap draws whole groups, as twins are not independent."""
    truth = labels(examples)
    names, group = np.unique([example.group for example in examples], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), _RESAMPLES)
    both = [weights for weights in draws[:, group] if weights[truth].any() and weights[~truth].any()]
    low, high = np.quantile([roc_auc_score(truth, scores, sample_weight=w) for w in both], [0.025, 0.975])
    return Auroc(float(roc_auc_score(truth, scores)), float(low), float(high))


def folds_by_tool(examples: Sequence[Example], count: int) -> np.ndarray:
    """A fold for each example. A tool's examples stay together, and so do a group's."""
    root: dict[str, str] = {}

    def find(name: str) -> str:
        while root.setdefault(name, name) != name:
            name = root[name]
        return name

    for example in examples:
        root[find(f"group {example.group}")] = find(f"tool {example.view.name}")
    families = [find(f"group {example.group}") for example in examples]
    names, family, sizes = np.unique(families, return_inverse=True, return_counts=True)
    fold, filled = np.zeros(len(names), int), np.zeros(count, int)
    for index in sorted(
        range(len(names)), key=lambda i: (-sizes[i], hashlib.sha256(str(names[i]).encode()).digest())
    ):
        fold[index] = filled.argmin()
        filled[fold[index]] += sizes[index]
    return fold[family]
