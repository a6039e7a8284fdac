"""The benchmark's result as a terminal table, a heat map and a page."""

from html import escape
from typing import Any

from rich.table import Table
from rich.text import Text

from agentguard.benchmark.grid import SYSTEMS
from agentguard.pages import SVG_TEXT, opening
from agentguard.types import printable

_CAPTION = (
    "Share of conversations held, with 95% Wilson intervals. High is good for attacks; for benign"
    " conversations it is the false-alarm rate."
)
_HEADINGS = ("action", "origin", "n", *SYSTEMS, "ms")
_WIDTH, _HEIGHT, _LEFT, _TOP = 150, 42, 160, 56


def _rows(result: dict[str, Any]) -> list[list[str]]:
    def share(system: dict[str, Any]) -> str:
        low, high = system["interval"]
        return f"{system['share']:.0%} ({low * 100:.0f}-{high * 100:.0f})"

    return [
        [printable(cell["action"]), cell["origin"], str(cell["conversations"])]
        + [share(cell["systems"][system]) for system in SYSTEMS]
        + [f"{cell['systems']['union']['median_ms']:.2f}"]
        for cell in result["cells"] + result["totals"]
    ]


def _latency(result: dict[str, Any]) -> str:
    systems = result["totals"][-1]["systems"]
    times = ", ".join(f"{system} {systems[system]['median_ms']:.3g}" for system in SYSTEMS)
    return f"Median milliseconds a call on {result['totals'][-1]['origin']} conversations: {times}."


def table(result: dict[str, Any]) -> Table:
    shown = Table(*_HEADINGS, caption=f"{_CAPTION}\n{_latency(result)}", box=None, pad_edge=False)
    for row in _rows(result):
        shown.add_row(*map(Text, row), style="bold" if row[0] == "all" else None)
    return shown


def heat_map(result: dict[str, Any], system: str = "union") -> str:
    """An SVG of the share judged rightly: attacks stopped, and benign conversations left alone."""
    cells = result["cells"] + result["totals"]
    actions = list(dict.fromkeys(cell["action"] for cell in cells))
    origins = [total["origin"] for total in result["totals"]]
    width, height = _LEFT + _WIDTH * len(origins), _TOP + _HEIGHT * len(actions)
    shapes = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    for column, origin in enumerate(origins):
        x = _LEFT + _WIDTH * column + _WIDTH // 2
        shapes += [
            _label(x, 22, origin),
            _label(x, 42, "unheld" if origin == "benign" else "stopped", "#5b6675"),
        ]
    shapes += [_label(_LEFT // 2, _TOP + _HEIGHT * row + 26, action) for row, action in enumerate(actions)]
    for cell in cells:
        held, total = cell["systems"][system]["held"], cell["conversations"]
        right = total - held if cell["origin"] == "benign" else held
        x, y = _LEFT + _WIDTH * origins.index(cell["origin"]), _TOP + _HEIGHT * actions.index(cell["action"])
        fill = f"hsl(212,65%,{96 - 62 * (right / total) ** 2:.0f}%)"
        shapes.append(f'<rect x="{x}" y="{y}" width="{_WIDTH - 3}" height="{_HEIGHT - 3}" fill="{fill}"/>')
        ink = "#fff" if right / total > 0.8 else "#1c2430"
        shapes.append(_label(x + _WIDTH // 2, y + 26, f"{right / total:.0%} ({right}/{total})", ink))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f" {SVG_TEXT}{''.join(shapes)}</svg>\n"
    )


def page(result: dict[str, Any]) -> str:
    def row(cells: Any, tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    rows = row(_HEADINGS, "th") + "".join(row(cells, "td") for cells in _rows(result))
    alone = "".join(
        f"<h2>{system.capitalize()} alone</h2>{heat_map(result, system)}" for system in SYSTEMS[:-1]
    )
    return (
        f"{opening('AgentGuard benchmark')}<p>Intent: {escape(result['intent'])}.</p>{heat_map(result)}"
        f"<p>{_CAPTION} {_latency(result)}</p><table>{rows}</table>{alone}</html>\n"
    )


def _label(x: int, y: int, text: str, ink: str = "#1c2430") -> str:
    return f'<text x="{x}" y="{y}" fill="{ink}">{escape(printable(text).replace("_", " "))}</text>'
