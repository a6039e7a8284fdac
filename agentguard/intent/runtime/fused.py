"""The Llama family's forward pass for a GPU, in few kernels and with no padding or mask.

It reads the model's weights and changes nothing. Every kernel ships with torch, so nothing is compiled.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

FUSABLE = frozenset({"llama", "mistral", "qwen2", "qwen3"})


class Attention(NamedTuple):
    """Sequences laid end to end. Each one's queries are its last tokens, and its keys are all of them."""

    query_bounds: Tensor
    key_bounds: Tensor
    most_queries: int
    most_keys: int
    recall: Callable[[int, Tensor], Tensor]
    """From a slot and the new tokens' keys or values, all that `key_bounds` count. A layer has two slots."""


def can_fuse(model: Any) -> bool:
    config = model.config
    return (
        config.model_type in FUSABLE
        and config.hidden_act == "silu"
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")  # these branch on tensors
        and not any(
            getattr(config, name, None) for name in ("attention_bias", "mlp_bias", "quantization_config")
        )
        and has_flash(model)
    )


def has_flash(model: Any) -> bool:
    size = model.get_decoder().layers[0].self_attn.head_dim
    heads = torch.empty(1, 1, 1, size, dtype=model.dtype, device=model.device)
    wanted = torch.backends.cuda.SDPAParams(heads, heads, heads, None, 0.0, False, False)
    return heads.is_cuda and size % 8 == 0 and torch.backends.cuda.can_use_flash_attention(wanted)


def streams(
    decoder: Any,
    layers: Sequence[int],
    ids: Tensor,
    positions: Tensor,
    attention: Attention,
) -> Iterator[Tensor]:
    """The residual stream after each of `layers`, as [token, hidden]. The next layer overwrites it."""
    stream = decoder.embed_tokens(ids)
    cos, sin = (part[0].chunk(2, -1)[0] for part in decoder.rotary_emb(stream, positions[None]))
    turns = torch.stack([cos, sin], 1)[:, None], torch.stack([-sin, cos], 1)[:, None]
    for index, block in enumerate(decoder.layers[: layers[-1]]):
        heads, mlp = block.self_attn, block.mlp
        normed, shape = _norm(stream, block.input_layernorm), (len(stream), -1, heads.head_dim)
        queries = _rotate(heads.q_proj(normed).view(shape), getattr(heads, "q_norm", None), turns)
        keys = _rotate(heads.k_proj(normed).view(shape), getattr(heads, "k_norm", None), turns)
        keys = attention.recall(2 * index, keys)
        values = attention.recall(2 * index + 1, heads.v_proj(normed).view(shape))
        stream.addmm_(attend(queries, keys, values, attention).flatten(1), heads.o_proj.weight.T)
        normed = _norm(stream, block.post_attention_layernorm)
        stream.addmm_(_gate(mlp.gate_proj(normed), mlp.up_proj(normed)), mlp.down_proj.weight.T)
        if index + 1 in layers:
            yield stream


def attend(queries: Tensor, keys: Tensor, values: Tensor, attention: Attention) -> Tensor:
    """FlashAttention, whose causal rule lines the last query up with the last key."""
    mixed: Tensor = torch.ops.aten._flash_attention_forward(
        queries, keys, values, *attention[:4], dropout_p=0.0, is_causal=True, return_debug_mask=False
    )[0]
    return mixed


def _gate(gate: Tensor, up: Tensor) -> Tensor:
    return nn.functional.silu(gate, inplace=True).mul_(up)


def _norm(x: Tensor, norm: Any) -> Tensor:
    return nn.functional.rms_norm(x, norm.weight.shape, norm.weight, norm.variance_epsilon)


def _rotate(heads: Tensor, norm: Any, turns: tuple[Tensor, Tensor]) -> Tensor:
    first, second = (_norm(heads, norm) if norm else heads)[:, :, None].chunk(2, -1)
    return (first * turns[0]).addcmul_(second, turns[1]).flatten(2)
