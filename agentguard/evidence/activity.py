"""Pages and counts of the ledger's decisions, which stay quick however long it grows.

The ledger is read in blocks. Each full block is summarised once, in the store, so that counting needs no
records and a search skips the blocks that cannot match.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import islice

import msgspec
from msgspec import Struct

from agentguard.evidence.history import LoggedCall, history
from agentguard.evidence.ledger import read
from agentguard.evidence.record import Record, encode
from agentguard.evidence.store import Store, StoreError

BLOCK = 2048
_TTL = 365 * 86400
SLOT = 900
"""Seconds. Every time zone's days begin on a quarter of an hour."""
_IDS = ("call_id", "conversation", "agent", "run", "user", "tenant")


class Kind(Struct, frozen=True, array_like=True, gc=False):
    """What decisions are counted by."""

    slot: int
    tool: str | None
    decision: str
    would: str | None
    codes: tuple[str, ...]


class Query(Struct, frozen=True, kw_only=True):
    """Which decisions to show. An empty one matches all."""

    tool: str | None = None
    decision: str | None = None
    would: str | None = None
    code: str | None = None
    status: str | None = None
    since: float = 0
    call_id: str | None = None
    conversation: str | None = None
    agent: str | None = None
    run: str | None = None
    user: str | None = None
    tenant: str | None = None

    def matches(self, call: LoggedCall) -> bool:
        record = call.record
        return (
            self.tool in (None, record.tool)
            and self.decision in (None, call.decision)
            and self.would in (None, record.would)
            and self.status in (None, call.status)
            and record.time >= self.since
            and (self.code is None or any(code == self.code for _, code in record.findings))
            and all(getattr(self, name) in (None, getattr(record, name)) for name in _IDS)
        )

    def admits(self, kind: Kind) -> bool:
        return (
            self.tool in (None, kind.tool)
            and self.decision in (None, kind.decision)
            and self.would in (None, kind.would)
            and self.code in (None, *kind.codes)
            and (kind.slot + 1) * SLOT > self.since
        )

    @property
    def ids(self) -> list[str]:
        return [value for name in _IDS if (value := getattr(self, name)) is not None]


class _Summary(Struct):
    counts: list[tuple[Kind, int]]
    ids: str
    """Each id and status in the block, on a line of its own."""
    late: list[Record]
    """The outcomes whose decisions are in an earlier block."""


EVERYTHING = Query()


class Activity:
    """Keep one for as long as you read the store: it holds on to the summaries."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._summaries: dict[int, _Summary] = {}

    def page(self, query: Query = EVERYTHING, limit: int = 50, before: int | None = None) -> list[LoggedCall]:
        """Decisions, newest first. For the next page, pass the last one's `record.number` as `before`."""
        return list(islice(self._calls(query, before), limit))

    def counts(self, query: Query = EVERYTHING) -> dict[date, Counter[str]]:
        """The decisions of each local day, oldest first. A watched call counts as what it would have got."""
        days: dict[date, Counter[str]] = {}
        for kind, count in self.kinds(query):
            if (day := _day(kind.slot)) not in days:
                days[day] = Counter()
            days[day][kind.would or kind.decision] += count
        return dict(sorted(days.items()))

    def kinds(self, query: Query = EVERYTHING) -> Iterator[tuple[Kind, int]]:
        """The matching decisions, counted by kind. A kind may come more than once."""
        if query.ids or query.status:
            return ((_kind(call.record), 1) for call in self._calls(query, None))
        summaries = (self.summary(block, whole) for block, whole in self._blocks())
        return (pair for summary in summaries for pair in summary.counts if query.admits(pair[0]))

    def summary(self, block: int, whole: bool = True) -> _Summary:
        """Only a whole block's summary is kept, since the newest still grows and the oldest may be trimmed."""
        if not whole:
            return _summarise(self._records(block))
        if block not in self._summaries:
            if stored := self._store.get(key := f"summary/1/{block}"):
                self._summaries[block] = msgspec.json.decode(stored, type=_Summary)
            else:
                self._summaries[block] = _summarise(self._records(block))
                with suppress(StoreError):  # it is only slower without
                    self._store.swap(key, None, encode(self._summaries[block]), _TTL)
        return self._summaries[block]

    def _calls(self, query: Query, before: int | None) -> Iterator[LoggedCall]:
        late: list[Record] = []
        wanted = [f"\n{value}\n" for value in query.ids]
        for block, whole in self._blocks():
            summary = self.summary(block, whole)
            if (
                (before is None or block * BLOCK + 1 < before)
                and any(query.admits(kind) for kind, _ in summary.counts)
                and all(value in summary.ids for value in wanted)
                and (query.status is None or query.status in summary.ids or late)
            ):
                for call in reversed(history([*self._records(block, query), *late])):
                    if call.decision and query.matches(call) and call.record.number < (before or 1 << 63):
                        yield call
            late[:0] = summary.late

    def _blocks(self) -> Iterator[tuple[int, bool]]:
        """Each block's place, newest first, and whether it has all its records."""
        for first, last in zip(read(self._store.records()), read(self._store.newest(1)), strict=False):
            for block in range((last.number - 1) // BLOCK, (first.number - 1) // BLOCK - 1, -1):
                yield block, first.number <= block * BLOCK + 1 and (block + 1) * BLOCK <= last.number

    def _records(self, block: int, query: Query = EVERYTHING) -> list[Record]:
        """An outcome repeats what names its call, so a line without the query's names need not be parsed."""
        lines = self._store.newest(BLOCK, (block + 1) * BLOCK + 1)
        for name in filter(None, (query.tool, query.conversation, query.call_id)):
            spelled = encode(name.encode(errors="replace").decode())
            lines = [line for line in lines if spelled in line]
        return [record for record in read(reversed(lines)) if record.number > block * BLOCK]


def _summarise(records: list[Record]) -> _Summary:
    calls = history(records)
    decided = [call.record for call in calls if call.decision]
    ids = {getattr(record, name) for name in _IDS for record in decided} | {call.status for call in calls}
    return _Summary(
        list(Counter(map(_kind, decided)).items()),
        "\n".join(["", *filter(None, ids), ""]),
        [call.record for call in calls if not call.decision],
    )


def _kind(record: Record) -> Kind:
    codes = tuple([code for _, code in record.findings])
    return Kind(int(record.time // SLOT), record.tool, record.status, record.would, codes)


@lru_cache(1 << 16)
def _day(slot: int) -> date:
    return date.fromtimestamp(slot * SLOT)
