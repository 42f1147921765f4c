"""An answer in a notebook's cell. It takes its colours from the page, so any theme suits it."""

import html
import re
import textwrap
from collections.abc import Sequence
from typing import Any

from ._objects import Json, typed_text

_OPEN_SECTIONS = 2
_PAGE_WIDTH = 100

_STYLE = """<style>
.stepsim{font:13px/1.45 system-ui,sans-serif;max-width:62em;color:inherit}
.stepsim .verdict{font-size:15px;font-weight:600;margin:.3em 0 .6em;padding-left:.6em;
border-left:4px solid #3d8fd6}
.stepsim .verdict.bad{border-color:#e0603c}
.stepsim details{margin:.4em 0;border-top:1px solid #8884;padding-top:.3em}
.stepsim summary{font-weight:600;cursor:pointer;display:list-item}
.stepsim p,.stepsim ul,.stepsim pre{margin:.3em 0}
.stepsim pre{background:none;color:inherit;overflow-x:auto}
div.stepsim table{border-collapse:collapse;margin:.3em 0;table-layout:auto;font-size:inherit;
color:inherit;font-variant-numeric:tabular-nums}
div.stepsim table tbody tr:nth-child(n){background:none}
div.stepsim table td,div.stepsim table th{text-align:left;vertical-align:top;border:0;
padding:.1em 1.2em .1em 0}
.stepsim .bar{display:inline-block;height:.8em;background:#3d8fd6;border-radius:2px}
</style>"""


def styled(fragment: str) -> str:
    """Headings become folds, which stay out of the notebook's table of contents."""
    fragment = re.sub(
        r'<h1(?: class="(\w+)")?>(.*?)</h1>',
        r'<div class="verdict \1">\2</div>',
        fragment,
        flags=re.S,
    )
    fragment = re.sub(
        r"<td>(#+)</td>",
        lambda bar: f'<td><span class="bar" style="width:{len(bar[1]) / 2}em"></span></td>',
        fragment,
    )
    body, *sections = fragment.split("<h2>")
    for index, section in enumerate(sections):
        title, _, content = section.partition("</h2>")
        state = " open" if index < _OPEN_SECTIONS or title.startswith("Not") else ""
        if title.startswith("Assumed"):
            title, state = "Assumed (state yours as keywords)", ""
        body += f"<details{state}><summary>{title}</summary>{content}</details>"
    # Without the last two, MathJax would typeset what stands between two prices.
    return f'{_STYLE}<div class="stepsim tex2jax_ignore mathjax_ignore">{body}</div>'


def page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f"<title>{html.escape(title)}</title>\n{body}\n"
    )


def table(title: str, rows: Sequence[Sequence[str]], as_html: bool) -> str:
    """A title and rows, as the library would write them. A row's last cell may be long."""
    if as_html:
        body = ""
        for *cells, last in ([html.escape(cell) for cell in row] for row in rows):
            first = "".join(f"<td>{cell}</td>" for cell in cells)
            body += f'<tr>{first}<td colspan="{len(rows[0]) - len(cells)}">{last}</td></tr>'
        return f"<h1>{html.escape(title)}</h1><table>{body}</table>"
    widths: dict[int, int] = {}
    for row in rows:
        for index, cell in enumerate(row[:-1]):
            widths[index] = max(widths.get(index, 0), len(cell))
    lines = [title, ""]
    for *cells, last in rows:
        start = "".join(f"  {cell:<{widths[index]}}" for index, cell in enumerate(cells)) + "  "
        width = max(_PAGE_WIDTH - len(start), 20)
        lines.append(start + f"\n{' ' * len(start)}".join(textwrap.wrap(last, width)))
    return "\n".join(lines) + "\n"


def figure_text(key: str, value: Any) -> str:
    if isinstance(value, list):
        return " to ".join(figure_text(key, end) for end in value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return typed_text(value)
    if key.endswith("_bytes"):
        return f"{value / 2**30:.2f} GiB"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def figures(data: Json, prefix: str = "") -> list[tuple[str, str]]:
    """The figures of an answer that has no text, with those of the first items of its lists."""
    rows = []
    for key, value in data.items():
        name = prefix + key
        if key == "format" or value in (None, [], {}, ""):
            continue
        if isinstance(value, dict):
            if key in ("memory", "breakdown_s", "cluster"):
                rows += figures({k: v for k, v in value.items() if v}, f"{name}.")
        elif not isinstance(value, list) or "range" in key:
            rows.append((name, figure_text(key, value)))
        elif key in ("options", "plans", "findings") and not prefix:
            for index, item in enumerate(value[:3]):
                rows += figures(item, f"{key}[{index}].")
        elif not prefix:
            rows.append((name, f"{len(value)} in all"))
    return rows
