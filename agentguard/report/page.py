"""A report as one HTML page, which loads nothing and runs nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from html import escape
from importlib.resources import files

from agentguard.pages import opening
from agentguard.report import words
from agentguard.report.groups import Group, HeldValue, HoldExample, Report, Suggestion
from agentguard.types import printable

_STOPS = ("escalate", "redirect", "block")
_BARS, _DAYS, _OPEN, _GROUPS, _VALUES = 10, 60, 3, 200, 25


def as_html(report: Report) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return "\n".join([opening("AgentGuard report", style), *_body(report), "</html>\n"])


def _text(text: str) -> str:
    """Line breaks become spaces, and invisible characters are spelled out."""
    return escape(printable(" ".join(text.split())))


def _body(report: Report) -> Iterator[str]:
    yield f"<p class=quiet>{_text(' '.join([f'From {report.source}.', *words.notes(report)]))}</p>"
    yield f"<div class=tiles><div><b>{report.calls:,}</b>calls</div>"
    for key, word in words.DECISIONS.items():
        if (number := report.decisions[key]) or key != "redirect":
            yield f"<div><b>{number:,}</b><i class={key}></i>{word}, {words.share(number, report.calls)}</div>"
    yield "</div>"
    if report.groups:
        yield from _charts(report)
    if report.compared:
        yield from _flips(report)
    yield f"<h2>What was stopped</h2><p class=quiet>{words.UNAPPLIED if report.groups else 'Nothing.'}</p>"
    for number, group in enumerate(report.groups[:_GROUPS]):
        yield from _group(group, number < _OPEN)
    yield from _more(len(report.groups) - _GROUPS, "more group")


def _charts(report: Report) -> Iterator[str]:
    by_code: dict[str, Counter[str]] = defaultdict(Counter)
    for group in report.groups:
        by_code[group.code] += group.decisions
    yield "<div class=charts>"
    yield from _bars("Stopped calls, by tool", report.tools, of_all=True)
    yield from _bars("Stopped calls, by finding", by_code, of_all=False)
    yield from _days(report) if len(report.days) > 1 else ()
    yield "</div>"


def _stopped(counts: Counter[str]) -> int:
    return sum(counts[key] for key in _STOPS)


def _stack(counts: Counter[str], most: int, side: str) -> str:
    return "".join(f'<i class={k} style="{side}:{counts[k] / most:.2%}"></i>' for k in _STOPS if counts[k])


def _bars(title: str, rows: Mapping[str, Counter[str]], of_all: bool) -> Iterator[str]:
    top = sorted((row for row in rows.items() if _stopped(row[1])), key=lambda row: -_stopped(row[1]))
    yield f"<figure><figcaption>{title}</figcaption><div class=bars>"
    for name, counts in top[:_BARS]:
        whole = f" <small>of {counts.total():,}</small>" if of_all else ""
        yield f'<code title="{_text(name)}">{_text(name)}</code>'
        yield f"<div>{_stack(counts, _stopped(top[0][1]), 'width')}</div><span>{_stopped(counts):,}{whole}</span>"
    yield "</div></figure>"


def _days(report: Report) -> Iterator[str]:
    first, last = min(report.days), max(report.days)
    days = [last - timedelta(back) for back in reversed(range(min((last - first).days + 1, _DAYS)))]
    counts = [report.days.get(day, Counter()) for day in days]
    most = max(map(_stopped, counts)) or 1
    yield f"<figure class=wide><figcaption>Stopped calls, by day <small>at most {most:,}</small></figcaption>"
    yield "<div class=days>"
    for day, each in zip(days, counts, strict=True):
        said = f"{day}: {_stopped(each):,} of {words.count(each.total())}"
        yield f'<div role=img title="{said}">{_stack(each, most, "height")}</div>'
    yield f"</div><div class=axis><small>{days[0]}</small><small>{last}</small></div></figure>"


def _flips(report: Report) -> Iterator[str]:
    yield f"<h2>With the changed policy</h2><p>{_text(words.flipped(report))}</p>"
    if report.estimated:
        yield f"<p class=quiet>{words.ESTIMATE}</p>"
    for flip in report.flips[:_GROUPS]:
        yield f"<details><summary><b>{flip.calls:,}</b><code>{_text(flip.tool)}</code>"
        yield f"<span><i class={flip.after}></i>{words.change(flip)}</span>"
        yield f"<code class=quiet>{_text(', '.join(flip.codes))}</code>"
        yield f"<span class=warning>{words.risk(flip)}</span></summary>" if flip.untrusted else "</summary>"
        yield from (f"<article><div>{_example(example)}</div></article>" for example in flip.examples)
        yield "</details>"
    yield from _more(len(report.flips) - _GROUPS, "more group")


def _group(group: Group, open: bool) -> Iterator[str]:
    yield f"<details{' open' * open}><summary><b>{group.calls:,}</b><code>{_text(group.tool)}</code>"
    yield f"<code class=quiet>{_text(group.code)}</code><small>{words.stopped(group)}</small></summary>"
    yield f"<p>{_text(group.reason)}</p>"
    yield from map(_value, group.values[:_OPEN])
    if rest := group.values[_OPEN:]:
        yield f"<details class=rest><summary>{words.count(len(rest), 'more value')}</summary>"
        yield from map(_value, rest[:_VALUES])
        yield from _more(len(rest) - _VALUES, "more value")
        yield "</details>"
    for suggestion in group.wider:
        yield f"<article><div>{_suggestion('A wider line', suggestion)}</div></article>"
    yield "</details>"


def _value(value: HeldValue) -> str:
    name = "" if value.value is None else f"<code>{_text(value.value)}</code> "
    fix = _suggestion("To quiet it, add", value.suggestion) if value.suggestion else _text(value.advice or "")
    return (
        f"<article><h3>{name}<small>{words.tally(value)}</small></h3>"
        f"<div>{_example(value.examples[0])}</div><div>{fix}</div></article>"
    )


def _example(example: HoldExample) -> str:
    rows = {"Call": _text(example.call), "User asked": _text(example.request)}
    if source := example.source:
        before, value, after = (
            escape(printable(part.replace("\n", " "))) for part in words.excerpt(source, 140)
        )
        rows["Source"] = f"{_text(source.origin)}<blockquote>{before}<mark>{value}</mark>{after}</blockquote>"
    rows["Where"] = f"<small>{_text(example.place)}</small>"
    return f"<dl>{''.join(f'<dt>{label}<dd>{text}' for label, text in rows.items() if text)}</dl>"


def _suggestion(label: str, suggestion: Suggestion) -> str:
    warning = f"<p class=warning>{suggestion.warning}</p>" if suggestion.warning else ""
    covers = f"<small>It covers {_text(suggestion.covers)}.</small>"
    return f"<small>{label}</small><pre>{escape(suggestion.yaml)}</pre>{covers}{warning}"


def _more(number: int, what: str) -> Iterator[str]:
    if number > 0:
        yield f"<p class=quiet>--json has {words.count(number, what)}.</p>"
