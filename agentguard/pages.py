"""The frame of the self-contained HTML reports."""

from html import escape

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid #d8dee6 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .2rem 0; padding: .5rem; background: #f3f5f8 }
section { display: grid; grid-template-columns: 1fr 1fr; gap: 0 1.5rem; border-top: 1px solid #d8dee6 }
section h2 { grid-column: 1 / -1; font-size: 1rem }
mark { background: #ffd54d } small { color: #5b6675 } svg { max-width: 100%; height: auto }
"""
_SEALED = (
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
SVG_TEXT = 'font-family="sans-serif" font-size="14" text-anchor="middle">'


def is_ours(start: str) -> bool:
    """Whether a file that begins so is a page or a chart that AgentGuard wrote."""
    page = start.startswith('<!doctype html><html lang="en"><meta') and f"{_SEALED}<title>" in start
    return page or (start.startswith("<svg ") and f"{SVG_TEXT}<rect " in start)


def opening(title: str, style: str = "") -> str:
    """The page can load nothing and run nothing, whatever is written into it."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"{_SEALED}<title>{escape(title)}</title><style>{_STYLE}{style}</style><h1>{escape(title)}</h1>\n"
    )
