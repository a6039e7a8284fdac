"""The intent reader beside a plain forward pass and nnsight: `python bench/intent_speed.py --model qwen3-8b`.

The architectures are real, and their weights are seeded random, so no figure here speaks of quality. Only
`twins` has real tokens. Rivals take turns on the same tokens. nnsight runs where it is installed.
"""

import argparse
import copy
import random
import statistics
import time
import warnings
from importlib.util import find_spec

import torch
from random_model import MODELS, add_tokenizer, random_model
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from agentguard.intent.frozen.rendering import Renderer, frame_of
from agentguard.intent.frozen.view import windows
from agentguard.intent.models import fetch, load_tokenizer
from agentguard.intent.runtime import cpu
from agentguard.intent.runtime.devices import pick_device
from agentguard.intent.runtime.packing import Tokens
from agentguard.intent.runtime.reader import Reader
from agentguard.intent.runtime.source import tune
from agentguard.intent.training.examples import viewed
from agentguard.intent.training.fit import fit
from agentguard.intent.training.written import TWINS, read_written

WORK = ("view", "prefix", "capture", "twins", "sweep")
draw = random.Random(0)


def tokens(count, prefix=()):
    ids = (*prefix, *draw.choices(range(40_000), k=count))
    return Tokens(
        ids, tuple((len(ids) - start, len(ids) - end) for start, end in ((50, 12), (30, 12), (12, 6), (6, 0)))
    )


def race(title, rivals, make, rounds):
    """Median seconds for each rival, after a round to warm up."""
    seconds = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        work = make()
        for name, run in rivals.items():
            started = time.perf_counter()
            run(work).flatten()[0].item()  # waits for the device
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    print(title)
    for name, median in medians.items():
        print(
            f"  {name:<20}{median * 1000:10.2f} ms{next(iter(medians.values())) / median:7.2f}x", flush=True
        )
    return medians


def readers(model, layers):
    """Each rival pools every one of `layers`."""
    device, depth = model.device, layers[-1]

    def padded(batch):
        for start in range(0, len(batch), 32):
            rows = [torch.tensor(item.ids) for item in batch[start : start + 32]]
            yield torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)

    def plain(batch):
        passes = (model(ids, output_hidden_states=True, use_cache=False) for ids in padded(batch))
        return torch.cat([output.hidden_states[layer].mean(1) for output in passes for layer in layers])

    def trunk():
        short = copy.deepcopy(model.model, {id(weight): weight for weight in model.parameters()})
        short.layers, short.config.num_hidden_layers = short.layers[:depth], depth
        return short

    ours = trunk()
    tune(ours)
    rivals = {"plain": plain, "agentguard": Reader(ours, layers, graphs=device.type == "cuda").read}
    if device.type == "cpu" and cpu.is_x86():
        small = trunk()
        cpu.replace_linears(small.layers, cpu.Int8)
        small(torch.tensor([tokens(64).ids]))
        eight = Reader(small, layers)  # a check reads its view alone, and a capture packs them
        rivals["agentguard, int8"] = lambda batch: (
            eight.read(batch) if batch[1:] else eight.read_plainly(batch[0])
        )
    if find_spec("nnsight"):
        from nnsight import NNsight

        wrapped = NNsight(trunk())

        def traced(batch):
            means = []
            for ids in padded(batch):
                with wrapped.trace(ids, use_cache=False) as tracer:
                    for layer in layers:
                        means.append(wrapped.layers[layer - 1].output.mean(1))
                    tracer.stop()
            return torch.cat(means)

        rivals["nnsight, early exit"] = traced
    return rivals


def differences(model, rivals, depth):
    """Speed counts only if the activations are right: alone, after a cached prefix and in a batch."""
    stem = tokens(200).ids
    batch = [tokens(60, stem) for _ in range(3)]
    exact = Reader(copy.deepcopy(model).float(), [depth])
    wanted = torch.stack([exact.read_plainly(item)[0] for item in batch]).repeat(2, 1, 1)
    reads = {name: read for name, read in rivals.items() if "agentguard" in name}
    print("Activations' distance from float32")
    for name, read in {"transformers": Reader(model, [depth]).read, **reads}.items():
        found = torch.cat([*(read([item]) for item in batch), read(batch)])[:, -1]
        print(f"  {name:<20}{(found - wanted).norm() / wanted.norm():10.2%}")


def capture(title, rivals, make, rounds):
    count = sum(len(item.ids) for item in make())
    medians = race(f"Capture of {count:,} tokens {title}", rivals, make, rounds)
    print("  tokens/s:", ", ".join(f"{name} {count / median:,.0f}" for name, median in medians.items()))


def twins(tokenizer, count):
    renderer = Renderer(tokenizer, frame_of(tokenizer))
    return [renderer.render(twin.view) for twin in viewed(read_written([TWINS])[:count], windows)]


def sweep(device, layers):
    torch.manual_seed(0)
    features = torch.randn(layers, 8000, 4096)
    labels = features[0, :, :64].sum(1) + 4 * torch.randn(8000) > 0
    features += 0.05 * labels[:, None] * torch.randn(layers, 1, 4096)
    placed = features.to(device)

    def scikit(_, count=layers, tol=1e-4):
        scaled = (StandardScaler().fit_transform(layer) for layer in features[:count].numpy())
        logits = [
            LogisticRegression(C=0.01, tol=tol).fit(x, labels.numpy()).decision_function(x) for x in scaled
        ]
        return torch.stack([torch.from_numpy(each) for each in logits]).sigmoid()

    def batched(_):
        return fit(placed.clone(), labels, torch.ones(8000, 1), 0.01).logits[..., 0].cpu().sigmoid()

    race(f"Sweep of {layers} layers, 8,000 x 4,096", {"scikit-learn": scikit, "agentguard": batched}, list, 1)
    gap = (scikit(None, 2, tol=1e-7) - batched(None)[:2]).abs().max()  # by default it stops early
    print(f"  largest difference from a converged scikit-learn, on two layers: {gap:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="smollm2-1.7b")
    parser.add_argument("--work", choices=WORK, nargs="+", default=WORK)
    parser.add_argument("--device")
    parser.add_argument("--rounds", type=int, default=7)
    add_tokenizer(parser)
    options = parser.parse_args()
    device = pick_device(options.device)
    gpu = device.type == "cuda"
    print(
        options.model,
        "on",
        torch.cuda.get_device_name(device) if gpu else f"{torch.get_num_threads()} threads",
    )
    depth, views, rounds = MODELS[options.model].depth, 1024 if gpu else 8, 3 if gpu else 1
    if set(options.work) - {"sweep"}:
        model = random_model(options.model, device)
    if {"view", "prefix"} & set(options.work):
        rivals = readers(model, range(depth - 2, depth + 1))
        if gpu:
            differences(model, rivals, depth)
    if "view" in options.work:
        race("One view of 100 tokens, none cached", rivals, lambda: [tokens(100)], options.rounds)
    if "prefix" in options.work:
        prefix = tokens(1024).ids
        race("64 new tokens after 1,024", rivals, lambda: [tokens(64, prefix)], options.rounds if gpu else 1)
    if {"capture", "twins"} & set(options.work):
        rivals = readers(model, range(1, depth + 1))
    if "capture" in options.work:
        lengths = [draw.randint(60, 160) for _ in range(views)]
        capture("with no shared prefix", rivals, lambda: [tokens(length) for length in lengths], rounds)
    if "twins" in options.work:
        rendered = twins(load_tokenizer(fetch(options.tokenizer)), views)
        capture("of the shipped twins", rivals, lambda: rendered, rounds)
    if "sweep" in options.work:
        sweep(device, 24 if gpu else 4)


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    with torch.no_grad():
        main()
