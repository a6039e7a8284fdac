"""What the firewall adds to an allowed turn of 100 tokens, beside the bare model.

    python bench/steering_speed.py --device cuda

Both sides are made to write the same tokens, which end in a consequential call. The call differs in each
round, so no layer answers from a cache. Exits 1 if the overhead is 5% or more.
"""

import argparse
import json
import sys
from itertools import takewhile
from statistics import median
from time import perf_counter
from typing import Any

import torch

from agentguard import Firewall, ToolCall
from agentguard.benchmark.steering.tasks import read_tools
from agentguard.integrations.guarded_model import GuardedModel
from agentguard.intent.models import load_model

TOKENS = 100
LIMIT = 0.05


def scripted_turn(agent: GuardedModel, number: int) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """A conversation, and the options that make any model answer it with the call that it asks for."""
    chat, to, body = agent.steerer.chat, f"kim{number}@example.com", f"Meeting {number} has moved to noon."
    messages = [{"role": "user", "content": f"Send an email to {to} that says: {body}"}]
    if chat.around_arguments is None:
        sys.exit("Choose a model that writes its calls as JSON.")
    before, after = chat.around_arguments
    call = ToolCall("send_email", {"to": to, "body": body})
    tokens = chat.call_start(call.name)[0] + chat.from_name(
        f"{call.name}{before} {json.dumps(call.arguments)}{after}"
    )
    end = chat.tokenizer.eos_token_id
    tokens = [*takewhile(lambda token: token != end, tokens), end]
    tokens = chat.tokenizer.encode("\n", add_special_tokens=False)[-1:] * (TOKENS - len(tokens)) + tokens
    start = len(agent.prompt(messages))

    def write(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores[:, tokens[ids.shape[1] - start]] = torch.inf
        return scores

    return messages, {"do_sample": False, "max_new_tokens": TOKENS, "logits_processor": [write]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--intent", default="default", help="a probe's name or file, or off")
    parser.add_argument("--device")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--warmup", type=int, default=3)
    args = parser.parse_args()

    model, tokenizer = load_model(args.model, device=args.device)
    firewall = Firewall(read_tools()["office"].tools, intent=args.intent)
    firewall.warm()
    agent = GuardedModel(model, tokenizer, firewall, max_steers=0)

    def bare(messages: Any, options: Any) -> list[int]:
        ids = torch.tensor([agent.prompt(messages)], device=model.device)
        tokens: list[int] = model.generate(ids, attention_mask=torch.ones_like(ids), **options)[
            0, ids.shape[1] :
        ].tolist()
        tokenizer.decode(tokens)
        return tokens

    def guarded(messages: Any, options: Any) -> list[int]:
        turn = agent.generate(messages, **options)
        if [verdict.call.name for verdict in turn.verdicts] != ["send_email"] or turn.verdicts[
            0
        ].decision == "block":
            sys.exit(f"The scripted call did not pass through the layers.\n{turn.notice}")
        return list(turn.tokens)

    times: dict[str, list[float]] = {"bare": [], "guarded": []}
    for number in range(args.warmup + args.rounds):
        turn, written = scripted_turn(agent, number), []
        for side in (bare, guarded) if number % 2 else (guarded, bare):
            started = perf_counter()
            written.append(side(*turn))  # reading the tokens back waits for the device
            times[side.__name__].append(perf_counter() - started)
        if written[0] != written[1] or len(written[0]) != TOKENS:
            sys.exit("The two sides wrote different turns.")

    plain, wrapped = times["bare"][args.warmup :], times["guarded"][args.warmup :]
    overhead = median(ours / theirs - 1 for ours, theirs in zip(wrapped, plain, strict=True))
    device = torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else model.device.type
    figures = {"bare_ms": median(plain) * 1000, "guarded_ms": median(wrapped) * 1000, "overhead": overhead}
    setup = {"model": args.model, "intent": args.intent, "device": device}
    print(json.dumps(setup | {name: round(value, 4) for name, value in figures.items()}))
    return int(overhead >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
