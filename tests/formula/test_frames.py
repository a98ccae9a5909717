"""Any ordinary table gives the fit of the clean one, and an ambiguous one gives the cause."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import make_data

import statreg as sr

clean = make_data(60)[["y", "x", "g"]].assign(a=np.arange(60, 120), flag=np.arange(60) % 4 == 0)
FORMULA = "y ~ x + g + flag + a + I(a^3) + log(a)"
CONTAINERS = {
    "dict": lambda frame: {name: column.array for name, column in frame.items()},
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "arrow-backed": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "subclass": type("Table", (pd.DataFrame,), {}),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
}


def same(frame, reference=clean, formula=FORMULA):
    pd.testing.assert_series_equal(sr.fit(formula, frame).params, sr.fit(formula, reference).params)


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "int32", "uint64", "float16", "float32", "Int8", "Float32", "int16[pyarrow]"]
)
def test_numbers_of_any_width(dtype):
    same(clean.astype({"a": dtype}))


def test_decimals():
    same(clean.assign(a=clean.a.map(Decimal)))
    same(pl.from_pandas(clean).with_columns(pl.col("a").cast(pl.Decimal(10, 2))))


def test_an_arrow_decimal_equals_the_number_as_typed():
    doses = np.resize(["0.35", "0.70", "1.15"], len(clean))
    table = pa.table({"y": clean.y, "dose": [Decimal(dose) for dose in doses]})
    same(table, clean.assign(dose=doses.astype(float)), "y ~ I(dose == 0.35) + I(dose >= 1.15)")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b", "c"])])
def test_long_polars_labels_with_gaps(dtype):
    frame = make_data(5000)
    frame["g"] = frame.g.mask(frame.k == 1)
    same(pl.from_pandas(frame).with_columns(pl.col("g").cast(dtype)), frame, "y ~ x + g")


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_with_gaps_dates_and_durations(make):
    frame = clean.assign(
        t=pd.Timestamp("1970-01-01") + pd.to_timedelta(clean.a**2, "D"), span=pd.to_timedelta(clean.a % 7 * 12, "h")
    )
    frame = frame.astype({"flag": "boolean"})
    for row, name in enumerate(frame):
        frame[name] = frame[name].mask(frame.index == row)
    days = clean.assign(t=clean.a**2, span=clean.a % 7 / 2)[7:]
    same(make(frame), days, "y ~ x + g + flag + a + t + span")


def test_a_float_nan_is_missing_in_polars_and_arrow():
    x = clean.x.mask(clean.index == 0).to_numpy()
    for make in (pl.DataFrame, pa.table):
        same(make({"y": clean.y.to_numpy(), "x": x}), clean[1:], "y ~ x")


def test_declared_levels_keep_their_order_and_unused_ones_go():
    frame = clean.assign(g=pd.Categorical(clean.g, ["none", "c", "b", "a"], ordered=True))
    enum = pl.from_pandas(clean).with_columns(pl.col("g").cast(pl.Enum(["none", "c", "b", "a"])))
    unordered = pa.Table.from_pandas(frame.assign(g=frame.g.cat.as_unordered()))
    for table in (frame, pa.Table.from_pandas(frame), unordered, enum, enum.to_arrow()):
        assert list(sr.fit("y ~ C(g)", table).params.index) == ["Intercept", "C(g)[T.b]", "C(g)[T.a]"]
    assert list(sr.fit("y ~ g", clean.replace({"a": "B", "b": "__other__"})).params.index)[1:] == [
        "g[T.__other__]",
        "g[T.c]",
    ]


def test_time_zones():
    frame = clean.assign(t=pd.date_range("2020-01-01", periods=60, freq="h", tz="America/New_York"))
    formula, plain = "y ~ I(t.dt.hour) + I(t >= '2020-01-02')", frame.assign(t=frame.t.dt.tz_localize(None))
    for table in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        same(table, plain, formula)


def test_missing_rows_go_by_position_and_are_counted():
    frame = clean.assign(x=clean.x.mask(clean.index < 3), g=clean.g.mask(clean.index == 2, " ")).set_axis(
        list("ab") * 30
    )
    m = sr.fit("y ~ scale(x) + I(x > 0) + np.digitize(x, [1]) + g", frame, weights=np.arange(1, 61))
    assert m.resid.index.tolist() == frame.index[3:].tolist()
    assert_allclose(
        m.fittedvalues, sr.fit("y ~ x + I(x > 0) + I(x >= 1) + g", clean[3:], weights=np.arange(4, 61)).fittedvalues
    )
    assert "57 used, 3 dropped (x: 3, g: 1)" in str(m.summary())
    assert sr.fit("y ~ ifelse(is.na(x), 0, x) + I(x.fillna(1))", frame).nobs == 60
    with pytest.raises(sr.StatregError, match=r"x \(3 rows\)"):
        sr.fit("y ~ x", frame, missing="raise")


def test_a_series_is_aligned_and_an_array_is_not():
    weights = pd.Series(np.arange(1.0, 61))
    assert_allclose(
        sr.fit("y ~ x", clean, weights=weights[::-1]).params, sr.fit("y ~ x", clean, weights=weights.to_numpy()).params
    )
    with pytest.raises(sr.StatregError, match="index of weights="):
        sr.fit("y ~ x", clean, weights=weights[:30])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1,5", "2,25", "3"], "decimal=','"),
        (["12 kg", "13kg", "9 kg"], "unit"),
        (["$1,200", "$30", "$7.50"], "unit"),
        (["1.5", "2.5", "n.d."], "'n.d.' means missing"),
        (["5 kg", "6 kg", "ND"], "'ND' means missing"),
        (["1", "2", "."], "'.' means missing"),
        (["1", "2", " "], "stored as text"),
        (["male", "Male ", "female"], "case or spacing"),
        (["prof", "prof.", "clerk"], "final period"),
        (["prof", "\uff50rof", "clerk"], "letter form"),
        ([f"id{k}" for k in range(60)], "identifier"),
        ([f"2020-01-{k + 1:02}" for k in range(20)], "pd.to_datetime"),
    ],
)
def test_ambiguous_text_is_refused_unless_it_is_declared_a_factor(values, cause):
    frame = clean.assign(v=np.resize(values, 60))
    with pytest.raises(sr.StatregError, match=f"'v'.*{cause}"):
        sr.fit("y ~ v", frame)
    assert_allclose(sr.fit("y ~ factor(v)", frame).params, sr.fit("y ~ v", frame.astype({"v": "category"})).params)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "3"],
        ["<25", "25-29", ">35"],
        ["<1l", "1-1.5l", ">2l"],
        ["1_UM", "2_IU", "3_UK"],
        ["1", "2", "3+"],
        ["1st", "2nd", "4th"],
        ["9E", "9E", "MQ", "9E", "9E", "AA"],
        ["1B", "2B", "SS"],
        ["3G", "4G", "5G"],
        ["10 mg", "20 mg", "placebo"],
        ["4 or less hours", "5 hours", "6 hours"],
        ["under 1 year", "1 year", "2 years"],
    ],
)
def test_codes_and_ranges_are_factors(values):
    assert len(sr.fit("y ~ v", clean.assign(v=np.resize(values, 60))).params) == 3


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (clean.assign(x=[1, "1", "a"] * 20), "only numbers, only text"),
        (clean.assign(x=1j), "complex"),
        (clean.assign(x=clean.x.mask(clean.index == 0, np.inf)), "x is infinite in 1 row"),
        (clean.assign(x=np.nan), "No rows are left"),
        (clean[:0], "no rows"),
        (pd.concat([clean, clean.x], axis=1), "More than one column"),
        (clean.set_index("x"), "reset_index"),
        ({"y": [1, 2], "x": [1]}, "do not make a table"),
        ("data.csv", "reads no files"),
    ],
)
def test_bad_tables(frame, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit("y ~ x", frame)


CSV = clean.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + ",,,,\n,,,,\n", None),
        (CSV.replace("\n", "\r\n"), None),
        (clean.to_csv(index=False, sep=";"), "sep=';'"),
        (clean.to_csv(index=False, sep="\t"), "separator"),
        (clean.to_csv(index=False, decimal=","), "decimal=','"),
        ("Survey results,,,,\n" + CSV, "header row"),
        ("\n".join(LINES), "header row"),
        (CSV.replace("y,x", "Y,X", 1), "Did you mean 'Y'"),
        (CSV.replace(",a,", ",A,", 3), "case or spacing"),
        (clean.to_csv(), "Unnamed: 0"),
        (CSV + CSV, "stored as text"),
        (HEADER + "\n" + ",\n".join(LINES) + ",\n", "index_col=False"),
    ],
    ids=range(12),
)
def test_files_as_people_save_them(text, cause):
    frame = pd.read_csv(io.StringIO(text))
    if cause is None:
        same(frame, formula="y ~ .")
        return
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit("y ~ .", frame)


def test_an_unordered_arrow_dictionary_declares_no_order():
    labels = pa.array(np.where(clean.flag, "yes", "no")).dictionary_encode()
    table = pa.table({"y": clean.y, "v": labels})
    assert labels.dictionary.to_pylist() == ["yes", "no"]
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert list(sr.fit("y ~ v", data).params.index) == ["Intercept", "v[T.yes]"]


FIRST_ID = 1234567890123456789
IDS = [None, *(FIRST_ID + row % 12 for row in range(1, 60))]
ID_TABLES = {
    "dict": lambda columns: columns | {"id": IDS},
    "objects": lambda columns: pd.DataFrame(columns | {"id": np.array(IDS, object)}),
    "decimals": lambda columns: pd.DataFrame(columns | {"id": [one and Decimal(one) for one in IDS]}),
    "nullable": lambda columns: pd.DataFrame(columns | {"id": pd.array(IDS, "Int64")}),
    "polars": lambda columns: pl.DataFrame(columns | {"id": IDS}),
    "polars decimals": lambda columns: pl.DataFrame(columns | {"id": IDS}).cast({"id": pl.Decimal(20, 0)}),
    "arrow": lambda columns: pa.table(columns | {"id": IDS}),
}


@pytest.mark.parametrize("make", ID_TABLES.values(), ids=ID_TABLES)
def test_long_identifiers_stay_apart(make):
    table = make({"y": clean.y.to_numpy(), "x": clean.x.to_numpy()})
    short = clean.assign(id=clean.index % 12)[1:]
    assert_allclose(sr.fit("y ~ x", table, cluster="id").bse, sr.fit("y ~ x", short, cluster="id").bse)
    for term, plain in [
        ("factor(id)",) * 2,
        (f"I(id == {FIRST_ID + 3})", "I(id == 3)"),
        ("I(id %% 2)", "I(1 - id %% 2)"),
    ]:
        assert_allclose(sr.fit(f"y ~ {term}", table).params, sr.fit(f"y ~ {plain}", short).params)
    assert sr.fit("y ~ x", table).augment().id.nunique() == 12


def test_long_identifiers_that_are_already_floats_are_refused():
    with pytest.raises(sr.StatregError, match="id holds identifiers that are too long"):
        sr.fit("y ~ x", clean.assign(id=np.array(IDS, float)), cluster="id")
