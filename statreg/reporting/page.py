"""A self-contained HTML page of tables and plots."""

import base64
import io
from collections.abc import Mapping
from html import escape
from typing import Any

from statreg.inference.inference import Inference
from statreg.reporting import plots
from statreg.reporting.cells import printable
from statreg.reporting.comparison import comparison
from statreg.reporting.html import STYLE, html_body
from statreg.reporting.style import Style
from statreg.reporting.summary import summarise

PAGE_STYLE = """\
:root{color-scheme:light dark}
body{max-width:58em;margin:2.5em auto;padding:0 1.2em;font:16px/1.5 system-ui,sans-serif}
h2{margin-top:2em;border-bottom:1px solid rgba(128,128,128,.4);overflow-wrap:anywhere}
section{overflow-x:auto}
img{max-width:100%;height:auto;margin-top:1em;border-radius:6px}"""


def _image(figure: Any, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=144, metadata={"Software": None})
    data, width = base64.b64encode(buffer.getvalue()).decode(), round(figure.get_figwidth() * 92)
    return f'<img alt="{escape(description)}" width="{width}" src="data:image/png;base64,{data}">'


def page(fits: Mapping[str, Inference], title: str) -> str:
    title, sections = escape(printable(title)), []
    if len(fits) > 1:
        table, figure = comparison(fits, Style(show="se")), plots.draw_across(fits, managed=False)
        sections.append(("Comparison", table, _image(figure, "Coefficients of all the fits")))
    for name, fit in fits.items():
        image = _image(plots.draw(fit, None, managed=False), f"Plots: {', '.join(plots.default_kinds(fit))}")
        sections.append((name if len(fits) > 1 else "", summarise(fit, Style()), image))
    body = "\n".join(
        f"<section>{f'<h2>{escape(printable(name))}</h2>' if name else ''}\n{html_body(table)}\n{image}</section>"
        for name, table, image in sections
    )
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{PAGE_STYLE}\n{STYLE}\n</style>\n</head>\n"
        f"<body>\n<h1>{title}</h1>\n{body}\n</body>\n</html>\n"
    )
