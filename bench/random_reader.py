"""Save the default reader's architecture with seeded random weights, and a probe on it, to time offline.

    python bench/random_reader.py FOLDER    # which holds the reader's config.json and tokenizer.json

The probe is FOLDER/probe.safetensors.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel

from agentguard.intent.tuned.network import Network, adapt, trained_weights
from agentguard.intent.tuned.probe import TunedInfo, TunedProbe, fingerprint
from agentguard.intent.tuned.view import VERSION

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.from_pretrained(folder)).requires_grad_(False)
    model.save_pretrained(folder / "model")
    (folder / "model" / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    depth, sample = model.config.num_hidden_layers, fingerprint(model)
    info = TunedInfo(str(folder / "model"), None, depth, ("overreach",), VERSION, 0.5)
    network = Network(model, 1)
    adapt(model, 1_000_000)
    TunedProbe(info, trained_weights(network) | {"fingerprint": sample}).save(folder / "probe.safetensors")
