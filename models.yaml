# Readers for the intent layer. One with no `probe` is "train it yourself":
#   agentguard probe train --model NAME
version: 1
default: mdeberta-base
models:
  mdeberta-base:
    hub: MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7
    revision: b5113eb38ab63efdd7f280f8c144ea8b13f978ce
    layers: 12
    probe: probes/mdeberta-base.safetensors
  smollm2-360m:
    hub: HuggingFaceTB/SmolLM2-360M-Instruct
    revision: a10cc1512eabd3dde888204e902eca88bddb4951
    layers: 32
    probe: probes/smollm2-360m.safetensors
  smollm2-1.7b:
    hub: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: 31b70e2e869a7173562077fd711b654946d38674
    layers: 24
    probe: probes/smollm2-1.7b.safetensors
  smollm3-3b:
    hub: HuggingFaceTB/SmolLM3-3B
    revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
    layers: 36
  qwen3-8b:
    hub: Qwen/Qwen3-8B
    layers: 36
  llama-3.1-8b:
    hub: meta-llama/Llama-3.1-8B-Instruct
    layers: 32
