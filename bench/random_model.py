"""Save a real architecture with seeded random weights, to time commands on.

python bench/random_model.py qwen3-8b FOLDER
"""

import argparse
from typing import NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from agentguard.intent.models import fetch, load_tokenizer
from agentguard.intent.runtime.devices import pick_device


class Shape(NamedTuple):
    depth: int
    """The last layer that a probe reads."""
    model_type: str
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    tie_word_embeddings: bool


MODELS = {
    "smollm2-360m": Shape(22, "llama", 49152, 960, 2560, 32, 15, 5, True),
    "smollm2-1.7b": Shape(16, "llama", 49152, 2048, 8192, 24, 32, 32, True),
    "qwen3-8b": Shape(24, "qwen3", 151936, 4096, 12288, 36, 32, 8, False),
}


def random_model(name, device):
    sizes = MODELS[name]._asdict()
    del sizes["depth"]
    config = AutoConfig.for_model(max_position_embeddings=8192, eos_token_id=2, pad_token_id=2, **sizes)
    torch.manual_seed(0)
    with device:
        model = AutoModelForCausalLM.from_config(
            config, dtype="bfloat16" if device.type == "cuda" else "float32"
        )
    return model.eval().requires_grad_(False)


def add_tokenizer(parser):
    parser.add_argument(
        "--tokenizer", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a hub id or a folder"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("folder")
    add_tokenizer(parser)
    options = parser.parse_args()
    random_model(options.model, pick_device()).save_pretrained(options.folder, max_shard_size="4GB")
    load_tokenizer(fetch(options.tokenizer)).save_pretrained(options.folder)
