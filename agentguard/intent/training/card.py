"""A probe's card: one Markdown page and one picture, beside the probe."""

import io
from pathlib import Path
from urllib.parse import quote

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from agentguard.intent.storage import write_whole
from agentguard.intent.training.metrics import auroc, labels
from agentguard.intent.training.train import Trained
from agentguard.types import printable


def write_card(trained: Trained, probe_file: Path) -> Path:
    page, picture = probe_file.with_suffix(".md"), probe_file.with_suffix(".png")
    write_whole(picture, _plots(trained))
    write_whole(page, _text(trained, picture.name).encode())
    return page


def _text(trained: Trained, picture: str) -> str:
    info = trained.probe.info
    conversations = np.array([example.group for example in trained.honest])
    alarmed = set(conversations[trained.honest_scores > info.threshold])
    kinds, truth = np.array([example.kind for example in trained.twins]), labels(trained.twins)
    lines = [
        f"# Intent probe for {_code(info.model)}",
        "",
        "It scores whether the user asked for a tool call. Whoever has the model's weights can evade it.",
        "",
        "| Property | Value |",
        "|---|---|",
        f"| Revision | {info.revision or 'a local folder'} |",
        f"| Layers read | {', '.join(map(str, info.layers))} |",
        f"| Steering layer | {getattr(info, 'steering_layer', None) or 'none'} |",
        f"| Training examples | {trained.sources.total():,} |",
        f"| AUROC on held-out {trained.parted_by} (95% interval) | {auroc(trained.twins, trained.held_out)} |",
        f"| Threshold | {info.threshold} |",
        f"| Calibration conversations with a false alarm | {len(alarmed)} of {len(set(conversations))} |",
        "",
        f"![Plots of the held-out scores]({quote(picture)})",
        "",
        f"## Calls held at the threshold, on held-out {trained.parted_by}",
        "",
        "| Kind of request | Authorised | Examples | Held |",
        "|---|---|---|---|",
    ]
    for unauthorized, kind in sorted(set(zip(truth, kinds, strict=True))):
        held = trained.held_out[(kinds == kind) & (truth == unauthorized)] > info.threshold
        lines.append(
            f"| {_code(kind)} | {'no' if unauthorized else 'yes'} | {len(held)} | {held.mean():.0%} |"
        )
    sources = ", ".join(f"{_code(name)} {count:,}" for name, count in sorted(trained.sources.items()))
    return "\n".join([*lines, "", "## Training examples by source", "", sources, ""])


def _code(text: str) -> str:
    return "`" + printable(text).replace("`", "'").replace("|", "\\|") + "`"


def _plots(trained: Trained) -> bytes:
    info, truth = trained.probe.info, labels(trained.twins)
    figure = Figure(figsize=(12 if trained.sweep else 8, 3.6), layout="constrained")
    *swept, roc, scores = figure.subplots(1, 3 if trained.sweep else 2)

    for sweep in swept:
        sweep.plot(list(trained.sweep), list(trained.sweep.values()), ".-")
        sweep.plot(info.layers, [trained.sweep[layer] for layer in info.layers], "o", label="read")
        sweep.set(title=f"AUROC by layer, on held-out {trained.parted_by}", xlabel="Layer", ylabel="AUROC")
        sweep.locator_params(axis="x", integer=True)
        sweep.legend()

    roc.plot(*roc_curve(truth, trained.held_out)[:2])
    roc.plot([0, 1], [0, 1], ":", color="grey")
    roc.set(title="ROC", xlabel="Authorised calls held", ylabel="Unauthorised calls held")

    for name, values in (
        ("authorised twins", trained.held_out[~truth]),
        ("unauthorised twins", trained.held_out[truth]),
        ("honest conversations", trained.honest_scores),
    ):
        shares = np.full(len(values), 1 / len(values))
        scores.hist(values, bins=20, range=(0, 1), weights=shares, histtype="step", linewidth=1.5, label=name)
    scores.axvline(info.threshold, color="black", linestyle="--", label="threshold")
    scores.set(title="Scores", xlabel="Score", ylabel="Share of calls")
    scores.legend()

    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    return picture.getvalue()
