"""Small example data sets, all in the public domain. CREDITS.md, beside this file, gives their sources."""

from importlib.resources import as_file, files

import pandas as pd

from statreg.errors import check_choice

NAMES = ("engel", "longley", "randhie", "stackloss", "statecrime")


def load(name: str) -> pd.DataFrame:
    """A fresh copy of one of the data sets in `NAMES`.

    Parameters
    ----------
    name
        "engel", "longley", "randhie", "stackloss" or "statecrime".

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import statreg as sr
    >>> sr.datasets.load("engel").shape
    (235, 2)
    """
    check_choice("name", name, NAMES)
    with as_file(files(__name__) / f"{name}.csv") as path:
        return pd.read_csv(path, index_col="state" if name == "statecrime" else None)
