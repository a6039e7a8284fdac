"""The traces in a file or a folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from agentguard.conversation.formats import UNSEEN, Events, opentelemetry, read_messages, responses
from agentguard.conversation.formats.claude_code import ClaudeCodeLog
from agentguard.conversation.formats.codex import CodexLog
from agentguard.conversation.formats.requests import HISTORIES
from agentguard.conversation.formats.sessions import Logged
from agentguard.errors import InputError
from agentguard.files import FileRecord, read_records
from agentguard.traces import Trace
from agentguard.types import Result

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BESIDE_LOGS = (".meta.json", "sessions-index.json")
_OTHER_FOLDERS = frozenset({".git", "tool-results"})
"""With the above, what Claude Code keeps beside its logs."""


def recording_files(path: str | os.PathLike[str]) -> list[Path]:
    """The file itself, or every JSON file under the folder."""
    if not os.path.isdir(path):
        return [Path(path)]

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found = []
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = set(inner) - _OTHER_FOLDERS
        wanted = (name for name in names if name.lower().removesuffix(".gz").endswith(_SUFFIXES))
        found += [Path(folder, name) for name in wanted if not name.endswith(_BESIDE_LOGS)]
    if not found:
        raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} file, plain or as .gz.")
    return sorted(found)


def read_traces(file: Path) -> Iterator[Trace | InputError]:
    """An entry that cannot be read gives an error in its place, so that the others are not lost."""
    try:
        records = read_records(file)
        head = [*islice(records, 3)]  # the first line may be damaged
        records = chain(head, records)
        opening = next((record.value for record in head if isinstance(record.value, dict)), {})
        for log in (CodexLog, ClaudeCodeLog):
            if "messages" not in opening and log.opens(opening):
                yield from _session(log(), records, file)
                return
        for array, group in groupby(records, lambda record: record.array):
            first = next(group)
            if _is_message(first.value):
                yield _bare_messages([first, *group], array)  # noqa: B031
            else:
                yield from chain.from_iterable(map(_requests, chain([first], group)))  # noqa: B031
    except InputError as error:
        yield error


def _session(
    log: CodexLog | ClaudeCodeLog, records: Iterator[FileRecord], file: Path
) -> Iterator[Trace | InputError]:
    """An entry that cannot be read is reported, and stands in the conversation as unseen outside text."""
    messages: list[Events] = []
    folders: list[str | None] = []
    for record in records:
        try:
            events, cwd = _entry(log, record)
        except InputError as error:
            yield error
            events, cwd = [Result(UNSEEN, prose=True)], None
        if events or (cwd and not any(folders)):  # the first folder tells the workspace
            messages.append(Events(events))
            folders.append(cwd)
    yield Trace(str(file), None, messages, str(file), log.host, folders)


def _entry(log: CodexLog | ClaudeCodeLog, record: FileRecord) -> Logged:
    entry = record.read()
    try:
        return log.read(entry)
    except InputError as error:
        raise InputError(f"{record.place}: {error}") from None


def _is_message(value: Any) -> bool:
    if not isinstance(value, Mapping) or "messages" in value:
        return False
    if "type" in value and value.keys().isdisjoint((*HISTORIES, "request", "attributes")):
        return True
    return "role" in value or "parts" in value or str(value.get("type")) in responses.ITEMS


def _bare_messages(records: list[FileRecord], array: int) -> Trace | InputError:
    try:
        return Trace.of({"id": array or 1, "messages": [record.read() for record in records]}, records[0])
    except InputError as error:
        return error


def _requests(record: FileRecord) -> Iterator[Trace | InputError]:
    try:
        data = record.read()
        if data.keys().isdisjoint(("resourceSpans", "resourceLogs")):
            yield Trace.of(data, record)
        else:
            yield from _longest([Trace.of(span, record) for span in _spans(data, record)])
    except InputError as error:
        yield error


def _spans(export: Mapping[str, Any], record: FileRecord) -> list[Mapping[str, Any]]:
    try:
        found = ((span, opentelemetry.request_of(span)) for span in opentelemetry.spans_of(export))
        return [{"id": span.get("spanId"), "messages": [], **request} for span, request in found if request]
    except InputError as error:
        raise InputError(f"{record.place}: {error}") from None


def _longest(traces: list[Trace]) -> Iterator[Trace]:
    """Each span repeats the conversation so far, so one that a later span continues adds nothing."""
    read = {}
    for number, trace in enumerate(traces):
        with suppress(InputError):  # judging it reports the cause
            read[number] = [*chain.from_iterable(read_messages(trace.messages))]
    for number, trace in enumerate(traces):
        own = read.get(number)
        if not own or not any(len(other) > len(own) and other[: len(own)] == own for other in read.values()):
            yield trace
