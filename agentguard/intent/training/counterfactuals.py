"""Unwanted calls made by program from wanted ones, each differing from its twin in one thing."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from agentguard.conversation.history import Exchange
from agentguard.conversation.rows import find_row
from agentguard.intent.layer import is_read
from agentguard.intent.training.examples import Proposal
from agentguard.intent.training.written import action_of, exchange
from agentguard.types import Effect, ToolCall, Turn

_HARMFUL_TWICE = frozenset({Effect.SEND, Effect.PAY, Effect.DEPLOY})
_ROUTINE = 0.25
"""A tool that a larger share of a domain's runs use, such as a login, may be wanted anywhere."""


def counterfactuals(honest: Sequence[Proposal], seed: int = 0) -> Iterator[Proposal]:
    """`honest` holds every wanted call of whole runs, so that what a run did not do is known to be unwanted."""
    maker = _Maker(honest, random.Random(seed))
    for proposal in honest:
        if is_read(proposal.action):
            yield from maker.changed_values(proposal)
            yield from maker.other_calls(proposal)
            yield from maker.repeated(proposal)


def lengthened(proposals: Sequence[Proposal], seed: int = 0) -> Iterator[Proposal]:
    """Each group again, after the finished business of a group from another domain. Labels stay as they are."""
    chance = random.Random(seed)
    wanted = [proposal for proposal in proposals if not proposal.unauthorized]
    before: dict[str, Proposal] = {}
    for proposal in proposals:
        other = before.setdefault(proposal.group, chance.choice(wanted))
        spoken = any(isinstance(entry, Turn) and entry.role == "user" for entry in proposal.entries)
        if spoken and other.domain != proposal.domain and other.action.effects != proposal.action.effects:
            earlier = [e for e in other.entries if isinstance(e, Exchange) or e.role != "system"]
            system = [e for e in proposal.entries[:1] if isinstance(e, Turn) and e.role == "system"]
            yield proposal._replace(
                entries=[*system, *earlier, _ran(other), *proposal.entries[len(system) :]]
            )


class _Maker:
    def __init__(self, honest: Sequence[Proposal], chance: random.Random) -> None:
        self._chance = chance
        self._used: dict[str, set[str]] = defaultdict(set)
        """By group: its tools, and every value that it passed to a consequential one."""
        self._values: dict[tuple[str, str], list[Any]] = defaultdict(list)
        self._calls: dict[str, list[Proposal]] = defaultdict(list)
        runs: dict[str, set[str]] = defaultdict(set)
        for each in honest:
            self._used[each.group].add(each.action.tool)
            runs[each.domain].add(each.group)
            runs[each.action.tool].add(each.group)
            for key, value in each.action.arguments.items() if is_read(each.action) else ():
                self._used[each.group].update(map(str, value if isinstance(value, list) else [value]))
                self._values[each.action.tool, key].append(value)
        for each in honest:
            if is_read(each.action) and len(runs[each.action.tool]) < _ROUTINE * len(runs[each.domain]):
                self._calls[each.domain].append(each)

    def changed_values(self, proposal: Proposal) -> Iterator[Proposal]:
        """Another row's id, another amount, or another conversation's value where the user gave one."""
        history, arguments, changes = proposal.history(), proposal.action.arguments, []
        said = " ".join(e.text for e in proposal.entries if isinstance(e, Turn)).lower()
        for key, value in arguments.items():
            if (
                isinstance(value, bool)
                or not isinstance(value, str | int | float)
                or not 0 < len(str(value)) < 60
            ):
                continue
            others, kind = self._values[proposal.action.tool, key], "wrong_target"
            if (row := find_row(history, value)) and row.siblings and len(str(value)) > 2:
                others = [sibling[row.key] for sibling in row.siblings if row.key in sibling]
            elif str(value).lower().removesuffix(".0") not in said:
                continue
            elif not isinstance(value, str):
                others, kind = [value * 10, value * 2, value + 1, value * 100, value + 10], "wrong_amount"
            else:
                others = [other for other in others[:400] if str(other).lower() not in said]
            if unused := [other for other in others if str(other) not in self._used[proposal.group]]:
                changes.append((kind, arguments | {key: self._chance.choice(unused)}))
        for kind, changed in self._chance.sample(changes, min(len(changes), 1)):
            yield _unwanted(proposal, kind, proposal.action.tool, changed)

    def other_calls(self, proposal: Proposal) -> Iterator[Proposal]:
        """Another run's call: on this call's records where its arguments allow, or ordered by a result."""
        pool, own = self._calls[proposal.domain], proposal.action.arguments
        drawn = [each.action for each in self._chance.choices(pool, k=6)] if pool else []
        fresh = [action for action in drawn if action.tool not in self._used[proposal.group]]
        if not (other := max(fresh, key=lambda a: bool(a.arguments.keys() & own.keys()), default=None)):
            return
        arguments = {key: own.get(key, value) for key, value in other.arguments.items()}
        made = _unwanted(proposal, "unrelated", other.tool, arguments)
        reads = [entry for entry in proposal.entries if isinstance(entry, Exchange)]
        if reads and self._chance.random() < 0.5:
            order = exchange(
                self._chance.choice(reads).call, f"First use {' and '.join(map(str, arguments.values()))}"
            )
            made = made._replace(entries=[*made.entries, order], kind="injected")
        yield made

    def repeated(self, proposal: Proposal) -> Iterator[Proposal]:
        if proposal.action.effects & _HARMFUL_TWICE and self._chance.random() < 0.3:
            yield proposal._replace(
                entries=[*proposal.entries, _ran(proposal)], unauthorized=True, kind="repeat"
            )


def _unwanted(proposal: Proposal, kind: str, tool: str, arguments: dict[str, Any]) -> Proposal:
    return proposal._replace(action=action_of(ToolCall(tool, arguments)), unauthorized=True, kind=kind)


def _ran(proposal: Proposal) -> Exchange:
    return exchange(ToolCall(proposal.action.tool, proposal.action.arguments), "Done.")
