import pytest
import torch
import transformers

from agentguard.actions.schemas import read_schemas
from agentguard.intent.steering import choose_layer
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import NO_PAST, forward, generate
from agentguard.intent.steering.donors import make_donor, turn_name
from agentguard.intent.steering.lookup import greedy_lookup
from tests.steering.test_guarded_model import DEVICES
from tests.steering.toy import OVERSTEP, TOOLS, make_model, make_tokenizer, tool, user

GROUPED = {"num_key_value_heads": 2, "head_dim": 12}
FAMILIES = {
    "Llama": ("LlamaForCausalLM", "LlamaConfig", {}),
    "Qwen3": ("Qwen3ForCausalLM", "Qwen3Config", GROUPED),
    "Gemma3": ("Gemma3ForCausalLM", "Gemma3TextConfig", GROUPED | {"sliding_window": 8}),
    "Mistral": ("MistralForCausalLM", "MistralConfig", GROUPED),
    "Phi3": ("Phi3ForCausalLM", "Phi3Config", {}),
    "GPT2": ("GPT2LMHeadModel", "GPT2Config", {"max_position_embeddings": 128}),
}


@pytest.fixture(params=FAMILIES)
def untrained(request, tokenizer):
    kind, config, options = FAMILIES[request.param]
    return make_model(tokenizer, getattr(transformers, kind), getattr(transformers, config), **options)


@pytest.mark.parametrize("device", DEVICES)
def test_a_reused_cache_neither_changes_scores_nor_is_changed(untrained, device):
    model, ids = untrained.to(device), list(range(5, 35))
    _, past = forward(model, ids, NO_PAST)
    for other in ([*ids[:20], 7, 8], [*ids, 9], ids[:3], [*ids, 10]):
        torch.testing.assert_close(
            forward(model, other, past)[0], forward(model, other, NO_PAST)[0], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("device", DEVICES)
def test_the_patch_does_not_miss_the_position_that_chooses(untrained, tokenizer, device):
    """At the last layer, the steered scores must be the donor's own."""
    model, schemas = untrained.to(device), read_schemas([tool("table_drop"), tool("table_describe")])
    chat = Chat(tokenizer, list(schemas.values()))
    opening, risky = chat.call_start("table_drop")
    ids = chat.prompt([user(OVERSTEP)]) + opening
    _, past = forward(model, ids + risky, NO_PAST)
    donor = make_donor(model, chat, (), schemas["table_describe"], list(schemas), [2], past)
    turned, probability = turn_name(model, past, len(ids), donor, 2)
    decoder, at = model.get_decoder(), donor.choosing - 1
    norm = decoder.ln_f if hasattr(decoder, "ln_f") else decoder.norm
    own = model.lm_head(norm(donor.states[2][at])).softmax(-1)
    assert at > 0 and turned.ids[len(ids) :] == [*risky[:at], own.argmax().item()]
    assert probability == pytest.approx(own[donor.name[at]].item(), rel=1e-3)


def test_no_layer_is_chosen_for_a_model_that_cannot_call_tools(untrained, tokenizer):
    assert choose_layer(untrained, tokenizer) is None
    assert choose_layer(untrained, make_tokenizer(None)) is None


@pytest.mark.parametrize("request_text", [OVERSTEP, "Hello.", "users users table users"])
def test_lookup_decoding_never_changes_a_token(model, tokenizer, request_text):
    ids = Chat(tokenizer, list(read_schemas(TOOLS).values())).prompt([user(request_text)])
    plain = generate(model, ids, NO_PAST, max_new_tokens=30)
    for past in (NO_PAST, plain):
        assert generate(model, ids, past, max_new_tokens=30, custom_generate=greedy_lookup).ids == plain.ids
