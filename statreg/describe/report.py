"""The sections of a report."""

from collections.abc import Iterator, Mapping

from statreg.describe.figures import default_kinds, draw, draw_across
from statreg.describe.tables import compare, summarise
from statreg.inference.regression import Regression
from statreg.reporting.page import Section
from statreg.reporting.style import Style


def sections(fits: Mapping[str, Regression]) -> Iterator[Section]:
    several = len(fits) > 1
    if several:
        table, figure = compare(fits, Style(show="se")), draw_across(fits, managed=False)
        yield Section("Comparison", table, figure, "Coefficients of all the fits")
    for heading, fit in fits.items():
        figure, plots = draw(fit, managed=False), f"Plots: {', '.join(default_kinds(fit))}"
        yield Section(heading if several else "", summarise(fit, Style()), figure, plots)
