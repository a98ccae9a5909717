"""HTML that takes its colours from the page, so that it suits light and dark themes alike."""

from html import escape

from statreg.reporting.arrangement import ems
from statreg.reporting.cells import Cell, Content, Row, paddings, typeset, with_minus

STYLE = """\
.statreg{display:table;max-width:100%;margin:.6em 0;font:14px/1.45 system-ui,sans-serif;color:inherit}
.statreg .title{font-weight:600;font-size:1.08em;margin-bottom:.4em}
.statreg .title,.statreg dl,.statreg .notes{width:0;min-width:max(100%,min(36em,85vw));overflow-wrap:anywhere}
.statreg dl{display:grid;grid-template-columns:max-content 1fr;gap:0 1.2em;margin:.5em 0;font-size:.93em}
.statreg dl.measures{grid-template-columns:repeat(auto-fill,minmax(13em,1fr));gap:0 2.2em}
.statreg dl.measures div{display:flex;justify-content:space-between;gap:1em}
.statreg dl dt,.statreg dl dd{float:none;width:auto;margin:0;padding:0;font-weight:400}
.statreg dt,.statreg .notes,.statreg tr.detail td{opacity:.72}
.statreg table{width:100%;margin:0;border-collapse:collapse;table-layout:auto;font-size:1em;color:inherit;\
border:solid currentColor;border-width:1.5px 0}
.statreg table,.statreg .measures{font-variant-numeric:tabular-nums}
.statreg table tbody{border-top:1px solid rgba(128,128,128,.6)}
.statreg table tbody tr:nth-child(n){background:none}
.statreg table tbody tr:hover{background:rgba(128,128,128,.12)}
.statreg table th,.statreg table td{padding:.18em .8em;border:0;text-align:center!important;white-space:nowrap}
.statreg table thead th{font-weight:600;padding-top:.35em;padding-bottom:.35em;white-space:normal;vertical-align:bottom}
.statreg table tbody th{font-weight:400;white-space:normal;min-width:8em}
.statreg table tr>:first-child{padding-left:0;text-align:left!important}
.statreg table tr.detail td{padding-top:0}
.statreg .notes{font-size:.88em}
.statreg .notes p{margin:.25em 0}"""


def _digit_widths(text: str) -> float:
    return 2 * ems(text.replace("-", "0")) - 0.25 * text.count("*")


def _cell(cell: Cell, before: float, after: float) -> str:
    text = escape(with_minus(cell))
    if before or after:
        text = f'<span style="padding:0 {after:.2f}ch 0 {before:.2f}ch">{text}</span>'
    return f"<td>{text}</td>"


def _row(row: Row, spaces: list[tuple[float, float]], columns: int) -> str:
    span = "" if row.cells else f' colspan="{columns + 1}"'
    indent = f' style="padding-left:{1.2 * row.depth:g}em"' if row.depth else ""
    cells = "".join(_cell(cell, *around) for cell, around in zip(row.cells, spaces))
    kind = ' class="detail"' if row.detail else ""
    return f'<tr{kind}><th scope="row"{span}{indent}>{escape(row.typeset_label)}</th>{cells}</tr>'


def html_body(table: Content) -> str:
    parts = ['<div class="statreg tex2jax_ignore mathjax_ignore">', f'<div class="title">{escape(table.title)}</div>']
    if table.facts:
        parts += ["<dl>", *(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in table.facts), "</dl>"]
    heads = "".join(f'<th scope="col">{escape(name)}</th>' for name in [table.corner, *table.header])
    parts.append(f"<table><thead><tr>{heads}</tr></thead>")
    spaces = paddings(table, _digit_widths)
    for group in table.groups:
        parts += ["<tbody>", *(_row(row, spaces(row), len(table.header)) for row in group), "</tbody>"]
    parts.append("</table>")
    if table.measures:
        pairs = (
            f"<div><dt>{escape(typeset(name))}</dt><dd>{escape(with_minus(cell))}</dd></div>"
            for name, cell in table.measures
        )
        parts += ['<dl class="measures">', *pairs, "</dl>"]
    parts += ['<div class="notes">', *(f"<p>{escape(note)}</p>" for note in table.notes), "</div></div>"]
    return "\n".join(parts)


def to_html(table: Content) -> str:
    return f"<style>\n{STYLE}\n</style>\n{html_body(table)}\n"
