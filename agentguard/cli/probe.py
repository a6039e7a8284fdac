"""`agentguard probe train`, `eval` and `calibrate`."""

import argparse
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentguard.benchmark.probe_data import read_conversations
from agentguard.benchmark.scenarios import BUILT_IN
from agentguard.cli import common
from agentguard.errors import AgentGuardError, InputError
from agentguard.firewall import Firewall
from agentguard.intent import load_intent, load_probe, needs_extra
from agentguard.intent.catalog import catalog
from agentguard.intent.frozen import view as frozen_view
from agentguard.intent.layer import is_read
from agentguard.intent.training.examples import Proposal, viewed
from agentguard.intent.training.written import HONEST, SCENES, TWINS, read_written
from agentguard.intent.tuned import view as tuned_view
from agentguard.types import printable

if TYPE_CHECKING:
    from agentguard.intent.training.train import Settings


def main(argv: list[str]) -> int:
    parser = common.parser("probe")
    commands = parser.add_subparsers(required=True, metavar="{train,eval,calibrate}")

    train = commands.add_parser(
        "train", help="tune a reader, or fit heads on a frozen one; calibrate and save"
    )
    train.set_defaults(run=_train)
    train.add_argument("--model", default="default", help="a hub id, a folder or a name in models.yaml")
    train.add_argument("--revision", help="a branch, tag or commit on the hub")
    train.add_argument(
        "--honest", type=Path, default=HONEST, metavar="FILE", help="traces that set the threshold"
    )
    train.add_argument(
        "--depth", type=_count, metavar="N", help="layers to load (all to tune, else two thirds)"
    )
    train.add_argument("--tune", action="store_true", help="tune a decoder too, as an encoder always is")
    train.add_argument(
        "--epochs", type=_count, default=3, metavar="N", help="passes over the data, in tuning (3)"
    )
    train.add_argument(
        "--runs",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="labelled traces to learn from too",
    )
    train.add_argument("--no-steering", action="store_true", help="do not choose a steering layer")

    measure = commands.add_parser("eval", help="measure a probe beside its baselines")
    measure.set_defaults(run=_evaluate)
    measure.add_argument(
        "--traces",
        type=Path,
        action="append",
        metavar="FILE",
        help="labelled traces, in place of the benchmark",
    )
    measure.add_argument("--benchmark", action="store_true", help="keep the benchmark beside --traces")
    measure.add_argument(
        "--no-twins", action="store_true", help="skip the twins, and the baselines they train"
    )
    measure.add_argument(
        "--limit", type=_count, default=200, metavar="N", help="conversations per class (200)"
    )
    measure.add_argument(
        "--yes-no", type=_count, default=200, metavar="N", help="calls per set to ask about (200)"
    )
    measure.add_argument("--json", action="store_true", help="print JSON in place of a table")

    calibrate = commands.add_parser("calibrate", help="set the threshold from your own honest traces")
    calibrate.set_defaults(run=_calibrate)
    calibrate.add_argument("traces", type=Path, help="conversations in which every call was wanted")
    common.add_policy(calibrate)

    for command in (measure, calibrate):
        command.add_argument("--probe", "--intent", default="default", help="a name in models.yaml or a file")
    for command, rate in ((train, 0.03), (calibrate, 0.05)):
        command.add_argument(
            "--out", "--output", "-o", type=Path, metavar="FILE", help="where to save the probe"
        )
        command.add_argument(
            "--false-alarms",
            type=_rate,
            default=rate,
            metavar="RATE",
            help=f"per honest conversation ({rate})",
        )
    for command in (train, measure):
        command.add_argument(
            "--data",
            type=_twins,
            action="append",
            metavar="FILE",
            help="twins or scenes; the word `shipped` names ours",
        )
        command.add_argument(
            "--cache",
            type=Path,
            metavar="FOLDER",
            help="for activations and checkpoints (~/.cache/agentguard)",
        )
    for command in (train, measure, calibrate):
        command.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best present)")
        command.add_argument("--dtype", help="float32, bfloat16, float16, or int8 on an x86 CPU")

    options = parser.parse_args(argv)
    with needs_extra():
        options.run(options)
    return 0


def _train(options: argparse.Namespace) -> None:
    paths = options.data or [TWINS]
    written = read_written(paths)
    runs = [proposal for path in options.runs for proposal in read_conversations(path)]
    honest = _honest(options.honest, Firewall(intent="off"))
    model, revision = options.model, options.revision
    if not Path(model).is_dir() and (entry := catalog().find(model)):
        model, revision = entry.hub, revision or entry.revision
    out = _writable(options.out or Path(f"{Path(model).resolve().name.lower()}.safetensors"))

    from agentguard.intent.frozen.probe import Probe
    from agentguard.intent.models import fetch, is_encoder, load_model
    from agentguard.intent.steering import choose_layer
    from agentguard.intent.training.card import write_card
    from agentguard.intent.training.metrics import auroc
    from agentguard.intent.training.train import train
    from agentguard.intent.training.tuning import prepare, tune

    settings, limits = _settings(options), {"depth": options.depth, "false_alarms": options.false_alarms}
    if options.tune or is_encoder(fetch(model, revision)):
        examples = prepare(written + read_written([SCENES]) if TWINS in paths else written, runs)
        calibration = viewed(honest, tuned_view.windows)
        trained = tune(model, revision, examples, calibration, settings, epochs=options.epochs, **limits)
    else:
        twins = viewed([*written, *(run for run in runs if is_read(run.action))], frozen_view.windows)
        if not (
            fitted := train(model, revision, twins, viewed(honest, frozen_view.windows), settings, **limits)
        ):
            return
        trained = fitted
    trained.probe.save(out)
    if isinstance(trained.probe, Probe) and not options.no_steering:
        for _ in _track([None], "Choosing the steering layer"):
            dtype = None if options.dtype == "int8" else options.dtype
            layer = choose_layer(*load_model(model, revision, options.device, dtype))
        trained = trained._replace(probe=trained.probe.with_info(steering_layer=layer))
        trained.probe.save(out)
    card, quality = write_card(trained, out), auroc(trained.twins, trained.held_out)
    print(f"AUROC on held-out {trained.parted_by}: {quality}. Threshold: {trained.probe.info.threshold}.")
    print(printable(f"Saved {out} and its card, {card}. Use it with --intent {out}"))


def _evaluate(options: argparse.Namespace) -> None:
    probe = load_probe(options.probe)
    from agentguard.benchmark.probe_eval import evaluate, sample

    paths = {"benchmark": BUILT_IN} if options.benchmark or not options.traces else {}
    paths |= {str(path): path for path in options.traces or []}
    tests = {
        name: sample(viewed(_some(read_conversations(path), path), probe.viewer), options.limit or 1)
        for name, path in paths.items()
    }
    twins = [] if options.no_twins else viewed(read_written(options.data or [TWINS]), probe.viewer)
    rows = evaluate(probe, twins, tests, _settings(options), options.yes_no)
    if options.json:
        print(
            json.dumps(
                {"version": 1, "model": probe.info.model, "threshold": probe.info.threshold, "rows": rows}
            )
        )
    else:
        _show(rows, probe.info.threshold)


def _calibrate(options: argparse.Namespace) -> None:
    calls = _honest(options.traces, Firewall(policy=options.policy, intent="off"))
    conversations, needed = len({call.group for call in calls}), round(1 / options.false_alarms) - 1
    if conversations < needed:
        raise InputError(
            f"A rate of {options.false_alarms:g} needs at least {needed} conversations with a consequential call, "
            f"and {options.traces} has {conversations}. Record more, or raise --false-alarms."
        )
    out, probe = _writable(options.out or Path("calibrated.safetensors")), load_probe(options.probe)
    from agentguard.intent.training.train import score_all, threshold_of

    honest = viewed(calls, probe.viewer)
    layer = load_intent(probe, device=options.device, dtype=options.dtype)
    scores = score_all(layer, honest, _track)
    tuned = probe.with_info(threshold=threshold_of(honest, scores, options.false_alarms))
    tuned.save(out)
    for name, threshold in (("Old", probe.info.threshold), ("New", tuned.info.threshold)):
        alarmed = {example.group for example, score in zip(honest, scores, strict=True) if score > threshold}
        print(
            f"{name} threshold {threshold}: a false alarm in {len(alarmed)} of {conversations} conversations."
        )
    print(printable(f"Saved {out}. Use it with --intent {out}"))


def _show(rows: list[dict[str, Any]], threshold: float) -> None:
    from rich.table import Table
    from rich.text import Text

    from agentguard.benchmark.probe_eval import METHODS

    shares = ("recall", "false_alarms_per_call", "false_alarms_per_conversation")
    table = Table(
        *("Set", "Probe", "TF-IDF", "Yes/no", "Shuffled", "Recall", "FA/call", "FA/conv"),
        caption=f"Unauthorised + authorised calls. AUROC with 95% intervals. "
        f"Recall and false alarms (FA) at the threshold {threshold}.",
        box=None,
    )
    for row in rows:
        name = f"{row['set']}\n{row['against']}\n{row['unauthorised_calls']} + {row['authorised_calls']}"
        figures = [row["auroc"].get(method) for method in METHODS]
        table.add_row(
            Text("\n".join(map(printable, name.split("\n")))),
            *("{value:.3f}\n{low:.2f}-{high:.2f}".format(**figure) if figure else "-" for figure in figures),
            *("-" if row[share] is None else f"{row[share]:.0%}" for share in shares),
        )
    common.show(table)


def _settings(options: argparse.Namespace) -> "Settings":
    from agentguard.intent.training.train import Settings

    return Settings(options.device, options.dtype, options.cache, _track)


def _track(items: Sequence[Any], title: str) -> Iterator[Any]:
    if items:
        with common.progress() as progress:
            yield from progress.track(items, description=printable(title).replace("[", r"\["))


def _honest(path: Path, firewall: Firewall) -> list[Proposal]:
    """The calls of those conversations in which every labelled call was wanted."""
    calls = read_conversations(path, firewall)
    harmful = {call.group for call in calls if call.unauthorized}
    return _some([call for call in calls if call.group not in harmful], path)


def _some(calls: list[Proposal], path: Path) -> list[Proposal]:
    if not (read := [call for call in calls if is_read(call.action)]):
        raise InputError(f"{path} has no call for the probe to read. It reads consequential calls only.")
    return read


def _writable(out: Path) -> Path:
    """Found out before the long part. The card takes the same name, with .md and .png."""
    if out.is_dir() or out.suffix in (".md", ".png"):
        raise AgentGuardError(f"Cannot save a probe as {out}. Name a file that ends in .safetensors.")
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AgentGuardError(f"Cannot write in {folder}. Choose another --out.")
    return out


def _twins(text: str) -> Path:
    return TWINS if text == "shipped" else Path(text)


def _rate(text: str) -> float:
    rate = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 < rate < 1:
        raise argparse.ArgumentTypeError("give a share between 0 and 1, such as 0.05 or 5%")
    return rate


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number")
    return int(text)
