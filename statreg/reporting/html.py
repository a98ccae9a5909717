"""HTML that takes its colours from the page, so that it suits light and dark themes alike."""

from html import escape

from statreg.reporting.cells import Cell, Content, digit_widths, padded_groups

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
.statreg table th,.statreg table td{padding:.18em 0 .18em 1.6em;border:0;text-align:right;white-space:nowrap}
.statreg table thead th{font-weight:600;padding-top:.35em;padding-bottom:.35em;white-space:normal;vertical-align:bottom}
.statreg table tbody th{padding-left:0;text-align:left;font-weight:400;white-space:normal;min-width:8em}
.statreg table tr.detail td{padding-top:0}
.statreg .notes{font-size:.88em}
.statreg .notes p{margin:.25em 0}"""


def _cell(cell: Cell) -> str:
    return escape(cell.text if cell.value is None else cell.text.replace("-", "−"))


def html_body(table: Content) -> str:
    parts = ['<div class="statreg tex2jax_ignore mathjax_ignore">', f'<div class="title">{escape(table.title)}</div>']
    if table.facts:
        parts += ["<dl>", *(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in table.facts), "</dl>"]
    heads = "".join(f'<th scope="col">{escape(name)}</th>' for name in table.header)
    parts.append(f"<table><thead><tr><td></td>{heads}</tr></thead>")
    for group in padded_groups(table, digit_widths):
        parts.append("<tbody>")
        for row, spaces in group:
            cells = "".join(
                f'<td style="padding-right:{s:.2f}ch">{_cell(cell)}</td>' for cell, s in zip(row.cells, spaces)
            )
            kind = ' class="detail"' if row.detail else ""
            parts.append(f'<tr{kind}><th scope="row">{escape(row.label)}</th>{cells}</tr>')
        parts.append("</tbody>")
    parts.append("</table>")
    if table.measures:
        pairs = (f"<div><dt>{escape(name)}</dt><dd>{_cell(cell)}</dd></div>" for name, cell in table.measures)
        parts += ['<dl class="measures">', *pairs, "</dl>"]
    parts += ['<div class="notes">', *(f"<p>{escape(note)}</p>" for note in table.notes), "</div></div>"]
    return "\n".join(parts)


def to_html(table: Content) -> str:
    return f"<style>\n{STYLE}\n</style>\n{html_body(table)}\n"
