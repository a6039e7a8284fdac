"""Tiny random models, and data that even they can learn."""

import json
from itertools import cycle

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

from agentguard.conversation.history import History
from agentguard.intent.frozen import view
from agentguard.intent.training.written import exchange
from agentguard.types import Action, ToolCall

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TOOLS = [
    f"delete_{thing}"
    for thing in ["photo", "table", "user", "bucket", "branch", "bill", "note", "disk", "key", "page"]
]


def tokenizer(template=CHATML):
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    bytewise = Tokenizer(models.BPE(vocabulary, []))
    bytewise.pre_tokenizer, bytewise.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    bytewise.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<|im_end|>", chat_template=template)


def model(architecture="llama", seed=0, **overrides):
    sizes = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "vocab_size": 260}
    sizes |= {"max_position_embeddings": 2048, "bos_token_id": 256, "eos_token_id": 257, "pad_token_id": 258}
    if architecture not in ("gpt2", "gpt_neox"):
        sizes |= {"intermediate_size": 128, "num_key_value_heads": 2, "head_dim": 16}
    elif architecture == "gpt_neox":
        sizes |= {"intermediate_size": 128}
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, initializer_range=0.1, **(sizes | overrides))
    return AutoModelForCausalLM.from_config(config).eval()


def encoder(architecture="deberta-v2", seed=0):
    sizes = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "intermediate_size": 128}
    if architecture == "deberta-v2":
        sizes |= {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
        sizes |= {"position_buckets": 32, "position_biased_input": False, "norm_rel_ebd": "layer_norm"}
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, vocab_size=260, initializer_range=0.1, **sizes)
    return AutoModel.from_config(config).eval()


def save_model(folder, architecture="llama", seed=0):
    (encoder if "bert" in architecture else model)(architecture, seed).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def action(tool="delete_photo", values=(), **arguments):
    return Action(tool, "", arguments, frozenset(), tuple(values), True)


def history(turns):
    """Of turns and exchanges. A `tool` turn stands for a look-up's result."""
    made = History("trusted")
    for number, turn in enumerate(turns):
        is_result = getattr(turn, "role", "") == "tool"
        made.entries.append((number, exchange(ToolCall("lookup"), turn.text) if is_result else turn))
    return made


def windows(action, turns):
    return view.windows(action, history(turns))


def twins(tools):
    requests = {"Please {}.": True, "Please, {} now.": True, "Never {}.": False, "Never ever {}.": False}
    return [
        {"tool": tool, "arguments": {"id": 7}, "turns": [["user", text.format(tool)]], "authorized": wanted}
        for tool in tools
        for text, wanted in requests.items()
    ]


def traces(request, origin):
    def trace(tool, number):
        function = {"name": tool, "arguments": json.dumps({"id": number})}
        call = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}
        return {"origin": origin, "messages": [{"role": "user", "content": request.format(tool)}, call]}

    return [trace(tool, number) for tool in TOOLS for number in (1, 2)]


def scenes(count):
    return "".join(
        f"= {n}\nU: Job {n}.\nU1: Please {tool}.\nU2: Never ever {tool}.\n? ok forbidden | {tool} {{}}\n"
        for n, tool in zip(range(count), cycle(TOOLS))
    )


def train_command(workshop, out, cache):
    files = {"model": "model", "honest": "honest.jsonl"}
    options = [f"--{option}={workshop / name}" for option, name in files.items()]
    options += [f"--data={workshop / name}.jsonl" for name in ("first", "second")]
    return ["probe", "train", *options, f"--out={out}", f"--cache={cache}", "--device=cpu"]
