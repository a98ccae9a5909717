"""A self-contained HTML page of tables and plots."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from statreg.reporting.cells import printable
from statreg.reporting.html import STYLE, html_body
from statreg.reporting.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_STYLE = """\
:root{color-scheme:light dark}
body{max-width:58em;margin:2.5em auto;padding:0 1.2em;font:16px/1.5 system-ui,sans-serif}
h2{margin-top:2em;border-bottom:1px solid rgba(128,128,128,.4);overflow-wrap:anywhere}
section{overflow-x:auto}
img{max-width:100%;height:auto;margin-top:1em;border-radius:6px}"""


class Section(NamedTuple):
    heading: str
    table: Table
    figure: "Figure"
    description: str  # of the figure, for those who cannot see it


def _section(section: Section) -> str:
    heading = f"<h2>{escape(printable(section.heading))}</h2>" if section.heading else ""
    return f"<section>{heading}\n{html_body(section.table)}\n{_image(section.figure, section.description)}</section>"


def _image(figure: "Figure", description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=144, metadata={"Software": None})
    data, width = base64.b64encode(buffer.getvalue()).decode(), round(figure.get_figwidth() * 92)
    return f'<img alt="{escape(description)}" width="{width}" src="data:image/png;base64,{data}">'


def page(sections: Iterable[Section], title: str) -> str:
    title, body = escape(printable(title)), "\n".join(map(_section, sections))
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{PAGE_STYLE}\n{STYLE}\n</style>\n</head>\n"
        f"<body>\n<h1>{title}</h1>\n{body}\n</body>\n</html>\n"
    )
