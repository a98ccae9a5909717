"""The sections of a report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from statreg.describe.figures import Request, default_kinds, panels_of, shared_panel
from statreg.describe.tables import compare, estimates, labels_for, summarise
from statreg.inference.regression import Regression
from statreg.reporting.page import Section
from statreg.reporting.plots import figure_of
from statreg.reporting.selection import Coefficients
from statreg.reporting.style import Style


def sections(fits: Mapping[str, Regression], style: Style) -> Iterator[Section]:
    labels, several = labels_for(fits.values(), style.labels), len(fits) > 1
    request = Request(terms=style.terms, exponentiate=style.exponentiate)
    if several:
        figure = figure_of([shared_panel(fits, request, labels)], managed=False)
        yield Section("Comparison", compare(fits, style), figure, "Coefficients of all the fits")
    coefficients = Coefficients([next(iter(estimates(fit).values())) for fit in fits.values()])
    for (heading, fit), table in zip(fits.items(), coefficients.fits):
        terms = style.terms
        if terms not in (None, "all"):  # a fit may lack some of them
            wanted = coefficients.spelt(table, coefficients.named("terms=", style.terms or []))
            terms = [name for name in wanted if name in table.parameters.groups]
        kinds = default_kinds(fit)
        figure = figure_of(panels_of(fit, kinds, replace(request, terms=terms), labels), managed=False)
        summary = summarise(fit, replace(style, terms=terms), labels)
        yield Section(heading if several else "", summary, figure, f"Plots: {', '.join(kinds)}")
