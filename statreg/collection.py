"""The result of several fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statreg.batch import TAU_DECIMALS, Batch, Key
from statreg.data.groups import one_nan
from statreg.describe import figures, tables
from statreg.errors import StatregError, listing, warn
from statreg.inference.coefficients import coefficient_columns
from statreg.inference.equal_slopes import equal_slopes
from statreg.inference.estimands import findings_frame
from statreg.inference.nested import nested_tests
from statreg.inference.regression import Regression
from statreg.inference.statistics import glance_row
from statreg.inference.wald import naming_columns
from statreg.reporting.noted import noted
from statreg.reporting.style import Names, Notes, Style
from statreg.reporting.table import Table
from statreg.result import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Fits(Mapping[Any, Fit]):
    """What `fit` gives for a groupby, or for a list of formulas, methods or quantiles: an ordered mapping to `Fit`.

    A key is the value that varies. If several do, it is a tuple of the group, formula, method and tau, in that order.

    Examples
    --------
    >>> import statreg as sr
    >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), "quantile", tau=[0.25, 0.75])
    >>> fits
    <Fits by tau: 0.25, 0.75>
    >>> fits[0.75].params.round(2).tolist()
    [62.4, 0.64]
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._fits = {key: Fit(fit) for key, fit in batch.fits.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (replace(self._batch, fits={}), self._fits)

    def _public(self, key: Key) -> Any:
        return key[0] if len(key) == 1 else key

    def __getitem__(self, key: Any) -> Fit:
        names = self._batch.names
        wanted = one_nan(key if isinstance(key, tuple) and len(names) > 1 else (key,))
        if "tau" in names[self._batch.groupings :] and len(wanted) == len(names) and isinstance(wanted[-1], float):
            wanted = (*wanted[:-1], round(wanted[-1], TAU_DECIMALS))
        if wanted in self._fits:
            return self._fits[wanted]
        if wanted in self._batch.errors:
            raise KeyError(f"The fit for {key!r} failed. {self._batch.errors[wanted]}")
        raise KeyError(f"There is no fit for {key!r}. The keys are {listing(map(repr, self))}.")

    def __iter__(self) -> Iterator[Any]:
        return map(self._public, self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        failed = f"; {len(self.errors):,} failed" if self.errors else ""
        return f"<Fits by {', '.join(self._batch.names)}: {listing(map(repr, self))}{failed}>"

    @property
    def errors(self) -> Mapping[Any, str]:
        """For each key whose fit failed, the reason.

        Examples
        --------
        >>> import statreg as sr
        >>> dict(sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), ["ols", "huber"]).errors)
        {}
        """
        return MappingProxyType({self._public(key): reason for key, reason in self._batch.errors.items()})

    def _headed(self) -> dict[str, Regression]:
        return {self._batch.heading(key): fit for key, fit in self._batch.fits.items()}

    def _stacked(self, keys: Sequence[Key], columns: Mapping[str, Any], notes: Sequence[str] = ()) -> pd.DataFrame:
        """A key for each row. What varies replaces any column of its name, and a grouping gives way."""
        names, groupings = self._batch.names, self._batch.groupings
        leading = [(name, [key[place] for key in keys]) for place, name in enumerate(names)]
        rest = {name: values for name, values in columns.items() if name not in names[groupings:]}
        frame = findings_frame(leading[:groupings], dict(leading[groupings:]) | rest, notes)
        return noted(frame, "Cross-validated scores") if notes else pd.DataFrame(frame)

    def tidy(self, exponentiate: bool = False, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each coefficient of each fit.

        Parameters
        ----------
        exponentiate, alpha
            As for `Fit.tidy`.

        Returns
        -------
        DataFrame
            A column for each part of the key, and then those of `Fit.tidy`.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), ["ols", "lad"])
        >>> fits.tidy().query("term == 'income'")[["method", "estimate"]].round(3)
          method  estimate
        1    ols     0.485
        3    lad     0.560
        """
        fits = self._batch.fits
        pieces = [coefficient_columns(fit, exponentiate, alpha) for fit in fits.values()]
        keys = [key for key, fit in fits.items() for _ in fit.layout.names]
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        doubtful = [key for key, fit in fits.items() if fit.covariance.undefined or fit.covariance.warnings]
        if doubtful:
            warn(f"The standard errors of {listing(map(self._batch.heading, doubtful))} have a note; see their notes.")
        names = pd.concat([pd.DataFrame(naming_columns(fit.layout.index)) for fit in fits.values()], ignore_index=True)
        frame = self._stacked(keys, dict(names.sort_index(axis=1).items()) | columns)
        frame.attrs = tables.tidy_attributes(list(fits.values()), exponentiate, alpha)
        return frame

    def glance(self) -> pd.DataFrame:
        """A row of statistics for each fit.

        Returns
        -------
        DataFrame
            A column for each part of the key, and then those of `Fit.glance`.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), ["ols", "lad"])
        >>> fits.glance()["aic"].round().tolist()
        [2895.0, 2827.0]
        """
        return self._stacked(list(self._fits), pd.DataFrame(map(glance_row, self._batch.fits.values())))

    def validate(self, folds: object = None) -> pd.DataFrame:
        """Each fit's cross-validated scores. Fits to the same group share their folds, and are scored on the same rows.

        Parameters
        ----------
        folds
            As for `Fit.validate`; with a groupby, a number or a column's name.

        Returns
        -------
        DataFrame
            A column for each part of the key, and then those of `Fit.validate`. A group that fails is NaN.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), ["ols", "lad"])
        >>> fits.validate()[["method", "mae"]].round(1)
          method  mae
        0    ols  3.0
        1    lad  2.2
        """
        scores, notes = self._batch.cross_validate(folds)
        return self._stacked(list(self._fits), pd.DataFrame(scores), notes)

    def anova(self, by_term: bool = False) -> pd.DataFrame:
        """For several quantiles, the test that their slopes are equal. For several formulas, tests of nested fits.

        Parameters
        ----------
        by_term
            For quantiles: whether to test each term's slopes on their own, rather than all at once.

        Returns
        -------
        DataFrame
            df, statistic and p_value, with the test named beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), "quantile", tau=[0.25, 0.5, 0.75])
        >>> bool(fits.anova()["p_value"].item() < 0.01)
        True
        """
        fits, names = list(self._batch.fits.values()), self._batch.names
        if len(fits) > 1 and self._batch.is_by_tau:
            return noted(equal_slopes(fits, by_term), "Tests of equal slopes")
        if len(fits) < 2 or names != ("formula",) or self._batch.groupings or by_term:
            raise StatregError(
                "anova() compares fits that differ only in tau or, without by_term=, only in their formulas."
            )
        return noted(nested_tests(fits), "Tests of nested models")

    def summary(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        digits: int = 4,
        decimals: int | None = None,
        terms: Names | None = None,
        indicate: Mapping[str, Names] | None = None,
        stats: Names | Mapping[str, str] | None = None,
        show: Names | None = None,
        stars: bool | Sequence[float] = False,
        exponentiate: bool = False,
        alpha: float = 0.05,
        layout: str = "long",
        title: str | None = None,
        notes: Notes = (),
    ) -> Table:
        """The fits side by side.

        Parameters
        ----------
        labels, digits, decimals, terms, indicate, stats, show, stars, exponentiate, alpha, layout, title, notes
            As for `compare`.

        Returns
        -------
        Table
            It prints as text, and converts to other formats.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), "quantile", tau=[0.25, 0.75])
        >>> list(fits.summary().to_frame().columns)
        ['tau 0.25', 'tau 0.75']
        """
        return tables.compare(self._headed(), Style.among(locals()))

    def plot(
        self,
        kind: str | None = None,
        variable: Names | None = None,
        *,
        at: Mapping[str, object] | None = None,
        labels: Mapping[str, str] | None = None,
        terms: Names | None = None,
        exponentiate: bool = False,
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> "Figure":
        """The fits in one figure. By default their coefficients: for several quantiles, each against tau.

        Parameters
        ----------
        kind, variable, at, labels, terms, exponentiate, ax
            As for `statreg.plot`.

        Returns
        -------
        matplotlib.figure.Figure
            Made by pyplot, unless `ax` is given.

        Examples
        --------
        >>> import statreg as sr
        >>> fits = sr.fit("foodexp ~ income", sr.datasets.load("engel"), "quantile", tau=[0.1, 0.5, 0.9])
        >>> fits.plot().axes[0].get_xlabel()
        'tau'
        """
        request = figures.Request(kind, variable, None, at, labels, terms, exponentiate, ax)
        return figures.draw_across(self._headed(), request, self._batch.is_by_tau)


def _unpickle(batch: Batch, fits: dict[Key, Fit]) -> Fits:
    return Fits(replace(batch, fits={key: fit._fit for key, fit in fits.items()}))
