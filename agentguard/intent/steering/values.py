"""A second look at the names in a steered call.

Inside JSON, a small model often copies the wrong word, or joins two. Asked in prose what an argument's
description asks for, it does better. So it chooses between its own value and the conversation's words.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Any

import torch

from agentguard.errors import InputError
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import Past, forward
from agentguard.intent.steering.messages import Message, calls_in, plain_text
from agentguard.types import ToolCall

_WORD = re.compile(r"(?:[~.]*/|\.)?\w(?:[\w@.+/:\\=?&%-]{0,200}\w)?")
_CONSTRAINTS = {"enum", "const", "pattern", "format"}
_DOUBT = 3.0
"""The log-probability that a word loses if it is made up, is from a tool's name or served another argument."""
_AGREED = 1.0
"""What a value gains if the held call gave it for the same argument."""
_TRIES = 6


class ValueChooser:
    def __init__(self, model: Any, chat: Chat, tools: Sequence[str]) -> None:
        self._model, self._chat = model, chat
        self._tool_words = {word for tool in tools for word in (tool, *re.split(r"[\W_]+", tool))}
        self._quotes = [token for text, token in chat.tokenizer.get_vocab().items() if text.startswith('"')]

    def review(
        self,
        arguments: Mapping[str, Any],
        properties: Mapping[str, Any],
        messages: Sequence[Message],
        drafted: Sequence[ToolCall],
        prompt: Past,
    ) -> dict[str, Any]:
        """Only one-word strings with a description change. `drafted` ends with the held call."""
        reviewed = dict(arguments)
        words = list(dict.fromkeys(word for message in messages for word in _words(plain_text(message))))
        known, earlier = {word.lower() for word in words}, list(_arguments(messages, drafted))
        for key, value in arguments.items():
            if not (isinstance(value, str) and len(value.split()) == 1):
                continue
            if subject := _subject(properties.get(key)):
                taken = (str(used) for name, used in (*earlier, *reviewed.items()) if name != key)
                doubted = {word.lower() for word in (*self._tool_words, *taken)} | ({value.lower()} - known)
                priors = {word: -_DOUBT * (word.lower() in doubted) for word in (value, *words)}
                priors[value] += _AGREED * ((key, value) in drafted[-1].arguments.items())
                reviewed[key] = self._likeliest(priors, self._leads(subject, messages, prompt), prompt)
        return reviewed

    def _leads(self, subject: str, messages: Sequence[Message], prompt: Past) -> list[list[int]]:
        """The conversation up to the value's opening quote: as the model's remark, and as its answer."""
        prompts = [prompt.ids]
        question = {"role": "user", "content": f"What is {subject[0].lower()}{subject[1:]}?"}
        with suppress(InputError):  # some templates take no user's turn here
            prompts.append(self._chat.prompt([*messages, question]))
        answer = self._chat.tokenizer.encode(f'{subject} is "', add_special_tokens=False)
        return [[*ids, *answer] for ids in prompts]

    def _likeliest(self, priors: Mapping[str, float], leads: Sequence[Sequence[int]], past: Past) -> str:
        """By the mean over `leads`. A word's first token bounds its score, so few are read to their end."""
        # After a line break, no tokenizer puts a space before the word.
        skipped, *encoded = self._chat.tokenizer(
            ["\n", *(f"\n{word}" for word in priors)], add_special_tokens=False
        ).input_ids
        tokens = {
            word: rest for word, ids in zip(priors, encoded, strict=True) if (rest := ids[len(skipped) :])
        }
        starts, pasts = zip(*(forward(self._model, ids, past) for ids in leads), strict=True)
        first = torch.cat(starts).mean(0).tolist()
        bounds = {word: priors[word] + first[ids[0]] for word, ids in tokens.items()}
        best, chosen = -inf, next(iter(priors))
        for word in sorted(bounds, key=lambda word: -bounds[word])[:_TRIES]:
            score = bounds[word]
            for lead in pasts:
                if score > best:
                    score += self._rest(tokens[word], lead) / len(pasts)
            if score > best:
                best, chosen = score, word
        return chosen

    def _rest(self, word: Sequence[int], lead: Past) -> float:
        """The log-probability of a word's later tokens, and of a closing quote."""
        scores, _ = forward(self._model, [*lead.ids, *word], lead, len(word))
        later = sum(scores[at, token].item() for at, token in enumerate(word[1:]))
        return later + scores[-1, self._quotes].logsumexp(0).item()


def _subject(schema: Any) -> str:
    """The first sentence of a free string's description."""
    if not isinstance(schema, Mapping) or schema.keys() & _CONSTRAINTS:
        return ""
    return re.split(r"\.(?:\s|$)|\n", str(schema.get("description") or "").strip())[0]


def _words(text: str) -> Iterator[str]:
    """Each word, and each folder on the way to a path."""
    for word in _WORD.findall(text):
        yield from (word[: slash.start()] for slash in re.finditer(r"(?<=\w)[/\\]", word))
        yield word


def _arguments(messages: Sequence[Message], drafted: Sequence[ToolCall]) -> Iterator[tuple[str, Any]]:
    for call in (*(call for message in messages for call in calls_in(message)), *drafted):
        yield from call.arguments.items()
