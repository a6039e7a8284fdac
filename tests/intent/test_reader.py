import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from agentguard import AgentGuardError
from agentguard.intent.frozen.rendering import Renderer, frame_of
from agentguard.intent.models import decoder_layers, fingerprint, load_trunk, same_weights
from agentguard.intent.runtime import cpu
from agentguard.intent.runtime.packing import TokenRow, pack
from agentguard.intent.runtime.reader import PACKABLE, FrozenReader
from agentguard.intent.runtime.source import tune
from tests.intent import tiny

x86 = pytest.mark.skipif(not cpu.is_x86(), reason="needs an x86 processor")


def sequences(count, seed=0, stem=12):
    """Some share a long stem, some a short one, and one repeats."""
    draw = random.Random(seed)
    made = []
    for _ in range(count):
        ids = (*range(draw.choice([5, stem])), *draw.choices(range(250), k=draw.randint(10, 40)))
        made.append(TokenRow(ids, ((len(ids) - 9, len(ids) - 2), (len(ids) - 1, len(ids)))))
    return [*made, made[0]]


@torch.no_grad()
def reference(model, layers, batch):
    """The simple way, through none of our code."""
    rows = []
    for tokens in batch:
        states = model(
            torch.tensor([tokens.ids], device=model.device), output_hidden_states=True
        ).hidden_states
        spans = [
            torch.stack([states[n][0, start:end] for n in layers]).float() for start, end in tokens.spans
        ]
        rows.append(torch.stack([pool for span in spans for pool in (span.mean(1), span.amax(1))], 1))
    return torch.stack(rows)


def close(found, wanted, tolerance=1e-4):
    return (found - wanted).norm() < tolerance * wanted.norm()


def hooks(model):
    return sum(len(block._forward_hooks) for block in decoder_layers(model))


@pytest.mark.parametrize("architecture", [*sorted(PACKABLE), "gpt_neox"])
def test_packing_the_prefix_cache_and_a_short_load_change_no_activation(architecture, tmp_path):
    model = tiny.model(architecture)
    assert len(decoder_layers(model)) == 4
    model.save_pretrained(tmp_path)
    trunk = load_trunk(tmp_path, 3, "cpu")
    assert len(decoder_layers(trunk)) == 3
    assert same_weights(fingerprint(trunk, 3), fingerprint(model, 3))
    tune(trunk)
    for reader in (FrozenReader(model, [1, 3]), FrozenReader(trunk, [1, 3])):
        for batch in (sequences(6), sequences(1, 1)[:1], sequences(2, 2)):
            assert close(reader.read(batch), reference(model, [1, 3], batch))


@pytest.mark.parametrize("options", [{"sliding_window": 8}, {"attn_implementation": "eager"}])
def test_a_short_sliding_window_or_eager_attention_is_obeyed(options):
    model = tiny.model("mistral", **options)
    assert close(FrozenReader(model, [2]).read(sequences(4)), reference(model, [2], sequences(4)))


def test_shared_prefixes_are_computed_once():
    row = [TokenRow((1, 2, 3, 4), ((3, 4),)), TokenRow((1, 2, 3, 5), ((3, 4),))]
    assert pack([row]).ids.tolist() == [[1, 2, 3, 4, 5]]
    model, widths = tiny.model(), []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: widths.append(ids[0].shape[1]))
    reader = FrozenReader(model, [2])
    for tokens in row:
        reader.read([tokens])
    assert widths == [4, 1]


def test_batches_of_several_rows_match():
    model, batch = tiny.model(), sequences(50)
    reader = FrozenReader(model, [2, 3], batch_tokens=2048)
    assert close(reader.read(batch), reference(model, [2, 3], batch))


@x86
def test_int8_stays_near_float32():
    model, tokenizer = tiny.model(), tiny.tokenizer()
    wanted = reference(model, [3], sequences(6))
    tune(model, Renderer(tokenizer, frame_of(tokenizer)))
    assert not any(isinstance(module, torch.nn.Linear) for module in decoder_layers(model).modules())
    assert close(FrozenReader(model, [3]).read(sequences(6)), wanted, 0.08)


def test_running_out_of_memory_halves_the_batch():
    model, batch = tiny.model(), sequences(30)
    wanted, limit = reference(model, [2], batch), 130

    def scarce(_, inputs):
        if inputs[0].numel() > limit:
            raise torch.OutOfMemoryError

    model.get_input_embeddings().register_forward_pre_hook(scarce)
    assert close(FrozenReader(model, [2], batch_tokens=4096).read(batch), wanted)
    limit = 1
    with pytest.raises(AgentGuardError, match="Out of memory"):
        FrozenReader(model, [2]).read(batch)


def test_hooks_come_off_after_an_error_and_later_layers_never_run():
    model = tiny.model()
    decoder_layers(model)[2].register_forward_pre_hook(lambda *_: 1 / 0)
    FrozenReader(model, [2]).read(sequences(1))
    with pytest.raises(ZeroDivisionError):
        FrozenReader(model, [1, 4]).read(sequences(1))
    assert hooks(model) == 0


def test_an_agent_in_another_thread_is_neither_read_nor_stopped():
    model, ids = tiny.model(), torch.tensor([[9, 8, 7]])
    logits, wanted, me = model(ids).logits, reference(model, [1, 3], sequences(2)), threading.get_ident()
    seen = []

    def interrupt(*_):
        if threading.get_ident() == me:
            with ThreadPoolExecutor(1) as agent:
                seen.append(agent.submit(lambda: model(ids).logits).result())

    decoder_layers(model)[1].register_forward_pre_hook(interrupt)
    assert close(FrozenReader(model, [1, 3]).read(sequences(2)), wanted)
    assert torch.equal(seen[0], logits)


def test_a_view_longer_than_the_model_reads_is_refused():
    with pytest.raises(AgentGuardError, match="reads 16 tokens"):
        FrozenReader(tiny.model("gpt2", max_position_embeddings=16), [1]).read(sequences(3))
