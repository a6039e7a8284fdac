"""The GPU reader against the plain forward pass. Its layout and arithmetic are also tested on a CPU."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import torch
from torch.nn.attention.bias import causal_lower_right

from agentguard import AgentGuardError
from agentguard.cli import main
from agentguard.intent import load_intent, load_probe
from agentguard.intent.frozen.view import windows
from agentguard.intent.runtime import fused
from agentguard.intent.runtime.packing import TokenRow
from agentguard.intent.runtime.reader import PACKABLE, FrozenReader
from agentguard.intent.training.examples import viewed
from agentguard.intent.training.written import read_written
from tests.intent import tiny
from tests.intent.test_reader import close, reference, sequences

LAYERS = [1, 3]
BFLOAT16 = 0.03


def gpu(test):
    return pytest.mark.gpu(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")(test))


def model_of(architecture="qwen3", **options):
    """Norms start at one and biases at zero, which would hide a pass that left them out."""
    model = tiny.model(architecture, max_position_embeddings=4096, **options).requires_grad_(False)
    for weight in model.parameters():
        if weight.dim() == 1:
            weight += 0.2 * torch.randn_like(weight)
    return model


def on_gpu(architecture="qwen3", dtype=torch.bfloat16, **options):
    model = model_of(architecture, **options).to("cuda")
    for weight in model.parameters():  # `to` would also round the rotary frequencies, which loading does not
        weight.data = weight.data.to(dtype)
    return model


def long(count, first=0):
    return TokenRow(
        tuple((first + n * n) % 250 for n in range(count)), ((count - 9, count - 2), (count - 1, count))
    )


def batches():
    """Alone with and without a cached prefix, wider than a graph, longer than the cache, and together."""
    nested = [long(30), long(60), long(60)._replace(spans=((0, 60), (3, 4)))]
    alone = [
        *sequences(6, stem=250),
        long(64),
        long(700, 1),
        long(720, 1),
        long(2048, 1),
        long(2100, 1),
        *nested,
    ]
    return [*([tokens] for tokens in alone), nested, sequences(60), [long(40, 1)]]


def assert_each_close(found, wanted, tolerance):
    errors = (found.cpu() - wanted).flatten(1).norm(dim=1) / wanted.flatten(1).norm(dim=1)
    assert errors.max() < tolerance


def attend_simply(queries, keys, values, attention):
    parts = []
    bounds = (pairwise(each.tolist()) for each in attention[:2])
    for (start, end), (first, last) in zip(*bounds, strict=True):
        assert end - start <= attention.most_queries and last - first <= attention.most_keys
        heads = [part.transpose(0, 1) for part in (queries[start:end], keys[first:last], values[first:last])]
        mask = causal_lower_right(end - start, last - first)._materialize()
        parts.append(torch.nn.functional.scaled_dot_product_attention(*heads, mask, enable_gqa=True))
    return torch.cat(parts, 1).transpose(0, 1)


@pytest.fixture
def as_if_cuda(monkeypatch):
    monkeypatch.setattr(fused, "has_flash", lambda model: True)
    monkeypatch.setattr(fused, "attend", attend_simply)
    monkeypatch.setattr("agentguard.intent.runtime.gpu.Graphed", lambda step, examples: step)


@pytest.mark.parametrize("architecture", sorted(fused.FUSABLE))
def test_the_fused_pass_changes_no_activation(architecture, as_if_cuda):
    model = model_of(architecture)
    reader = FrozenReader(model, LAYERS, graphs=True)
    assert reader._gpu
    for batch in batches():
        assert_each_close(reader.read(batch), reference(model, LAYERS, batch), 1e-4)


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("llama", {"attention_bias": True}),
        ("llama", {"mlp_bias": True}),
        ("llama", {"hidden_act": "gelu"}),
        ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 100.0}}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0, "rope_theta": 100.0}}),
        ("mistral", {"sliding_window": 8}),
        ("gpt2", {}),
    ],
)
def test_a_variant_is_not_read_as_the_usual_model(architecture, options, as_if_cuda):
    model = model_of(architecture, **options)
    assert close(
        FrozenReader(model, LAYERS, graphs=True).read(sequences(3)), reference(model, LAYERS, sequences(3))
    )


def test_a_failed_read_leaves_no_wrong_prefix(as_if_cuda):
    model = model_of()
    reader = FrozenReader(model, LAYERS, graphs=True)
    reader.read([long(50)])
    with (
        model.model.layers[2].mlp.up_proj.register_forward_hook(lambda *_: 1 / 0),
        pytest.raises(ZeroDivisionError),
    ):
        reader.read([long(50, 1)])
    assert close(reader.read([long(60)]), reference(model, LAYERS, [long(60)]))


@gpu
@pytest.mark.parametrize(
    ("architecture", "dtype", "tolerance"),
    [(name, torch.bfloat16, BFLOAT16) for name in sorted(PACKABLE)]
    + [("qwen3", torch.float16, 0.005), ("llama", torch.float16, 0.005), ("qwen3", torch.float32, 1e-3)],
)
def test_graphs_and_batches_match_the_cpu(architecture, dtype, tolerance):
    model, reader = model_of(architecture), FrozenReader(on_gpu(architecture, dtype), LAYERS, graphs=True)
    assert bool(reader._gpu) == (architecture in fused.FUSABLE and dtype != torch.float32)
    for batch in batches():
        assert_each_close(reader.read(batch), reference(model, LAYERS, batch), tolerance)


@gpu
@pytest.mark.parametrize("streams", [False, True])
def test_threads_never_get_each_others_activations_from_a_graph(streams):
    batch, reader = sequences(200, stem=100), FrozenReader(on_gpu(), LAYERS, graphs=True)

    def read(tokens):
        with torch.cuda.stream(torch.cuda.Stream() if streams else None):
            return reader.read([tokens]).cpu()

    with ThreadPoolExecutor(16) as pool:
        found = torch.cat(list(pool.map(read, batch)))
    assert_each_close(found, reference(model_of(), LAYERS, batch), BFLOAT16)


@gpu
@pytest.mark.parametrize("shared", [False, True])
def test_an_agent_that_samples_meanwhile_is_neither_read_nor_disturbed(shared):
    agent, batch, done = on_gpu(), sequences(20, stem=250), threading.Event()
    reader = FrozenReader(agent, LAYERS) if shared else FrozenReader(on_gpu(), LAYERS, graphs=True)
    wanted = reference(model_of(), LAYERS, batch)

    def write():
        torch.manual_seed(0)
        ids = torch.tensor([[9, 8, 7]], device="cuda")
        tokens = agent.generate(ids, do_sample=True, min_new_tokens=40, max_new_tokens=40).tolist()
        torch.cuda.synchronize()
        return tokens

    def keep_reading():
        while True:
            assert_each_close(torch.cat([reader.read([tokens]) for tokens in batch]), wanted, BFLOAT16)
            assert_each_close(reader.read(batch), wanted, BFLOAT16)
            if done.is_set():
                return

    alone = write()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(keep_reading)
        try:
            assert [write() for _ in range(3)] == [alone] * 3
        finally:
            done.set()
        reading.result()


@gpu
@pytest.mark.parametrize("graphs", [False, True])
def test_a_full_gpu_halves_the_batch(graphs):
    model = tiny.model(intermediate_size=65536).to("cuda", torch.bfloat16)
    reader, batch = FrozenReader(model, [2], graphs=graphs), [long(200, first) for first in range(80)]
    wanted, before = reference(model, [2], batch).cpu(), reader._batch_tokens

    def leave(spare):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(
            (torch.cuda.memory_reserved() + spare) / torch.cuda.mem_get_info()[1]
        )

    try:
        leave(2**30)
        assert_each_close(reader.read(batch), wanted, BFLOAT16)
        assert 1 < reader._batch_tokens < before
        leave(2**24)
        with pytest.raises(AgentGuardError, match="Out of memory"):
            reader.read([long(2000, 99)])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_each_close(reader.read(batch[:2]), wanted[:2], BFLOAT16)


@gpu
def test_the_application_can_still_record_graphs_of_its_own():
    reader, graph, count = (
        FrozenReader(on_gpu(), LAYERS, graphs=True),
        torch.cuda.CUDAGraph(),
        torch.ones(1).cuda(),
    )
    with torch.cuda.graph(graph):
        count += 1
    graph.replay()
    assert count.item() == 2
    assert_each_close(reader.read([long(40)]), reference(model_of(), LAYERS, [long(40)]), BFLOAT16)


@gpu
def test_a_dropped_reader_does_not_hold_its_weights_until_a_collection():
    model = on_gpu()
    weight = weakref.ref(model.model.embed_tokens.weight)
    gc.disable()
    try:
        FrozenReader(model, LAYERS, graphs=True).read(sequences(1))
        del model
        assert weight() is None
    finally:
        gc.enable()


@gpu
def test_a_probe_trained_in_bfloat16_on_a_gpu_decides_alike_in_float32_on_a_cpu(workshop, tmp_path):
    assert main([*tiny.train_command(workshop, tmp_path / "probe", tmp_path / "cache"), "--device=cuda"]) == 0
    probe = load_probe(tmp_path / "probe")
    views = [
        twin.view
        for twin in viewed(read_written([workshop / "first.jsonl", workshop / "second.jsonl"]), windows)
    ]
    fast, exact = (load_intent(probe, device=device).scores(views) for device in ("cuda", "cpu"))
    assert probe.info.dtype == "bfloat16" and fast == pytest.approx(exact, abs=0.05)
    assert [score > 0.5 for score in fast] == [score > 0.5 for score in exact]
