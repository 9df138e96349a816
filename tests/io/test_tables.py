import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import copulax as cx

CLEAN = "site,year,value\nMontréal,1990,-1.5\nSaint-Rémi,1991,\nQuébec,1992,2.25\n"
COLUMNS = ["site", "year", "value"]
EXPECTED = pd.DataFrame(
    {
        "site": ["Montréal", "Saint-Rémi", "Québec"],
        "year": [1990, 1991, 1992],
        "value": [-1.5, np.nan, 2.25],
    }
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content, columns=COLUMNS, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cx.read_table(path, columns, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        "Monthly means, by site\n\n" + CLEAN.replace("\nQ", "\n,,\nQ") + "\n\n",
        CLEAN.replace("site,year,value", " Site , YEAR,Value"),
        CLEAN.replace("1991,", "1991,#N/A"),
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_files_as_people_save_them(read, content):
    pd.testing.assert_frame_equal(read(content), EXPECTED, check_dtype=False)


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(",;\t|"))
def test_numbers_are_read_exactly(read, numbers, delimiter):
    text = pd.DataFrame({"a": numbers, "b": "x, y"}).to_csv(sep=delimiter, index=False)
    assert read(text, ["a", "b"]).a.tolist() == numbers


def test_labels_stay_as_written(read):
    assert read("id,v\n007,1\n7,2\nNA,3\n", ["id", "v"], text=["id"]).id.tolist() == [
        "007",
        "7",
        "NA",
    ]


def test_an_ambiguous_comma_needs_a_choice(read):
    content = "a;b\n1,234;5\n"
    with pytest.raises(cx.InputError, match=r"line 2, column 'a'"):
        read(content, ["a", "b"])
    assert [read(content, ["a"], decimal=mark).a[0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("value", "valeu"), "no column 'value'. Did you mean 'valeu'"),
        (CLEAN.replace("2.25", "2,25"), "line 4 has 4 fields"),
        (CLEAN.replace("Saint", '"Saint'), "quotation mark"),
        ("site,year,value,Year\na,1,2,3\n", "more than one column 'year'"),
        ("site;year;value\na;1.990;2,5\n", "may or may not"),
        (CLEAN + "Total,,0.75\n", "line 5 is a row of 'Total'"),
        ("", "empty"),
    ],
)
def test_mistakes_are_named(read, content, message):
    with pytest.raises(cx.InputError, match=message):
        read(content)


@pytest.mark.parametrize("rows", [3, 200])
def test_utf_8_is_never_read_as_another_encoding(tmp_path, rows):
    (tmp_path / "t.csv").write_text("x,y,site\n" + "1,−2.5,a\n" * rows, "utf-8")
    assert set(cx.read_table(tmp_path / "t.csv", ["y"], text=["y"]).y) == {"−2.5"}


@pytest.mark.parametrize("suffix", [".xlsx", ".PARQUET"])
def test_workbooks_and_parquet_files_give_the_clean_files_result(tmp_path, read, suffix):
    frame = EXPECTED.assign(day=pd.date_range("2020-01-30", periods=3), code=[7, 8, 9])
    path, saved = tmp_path / f"table{suffix}", frame.rename(columns={"year": " YEAR "})
    if suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["site"]}).to_excel(book, sheet_name="Notes")
            saved.to_excel(book, sheet_name="Data", startrow=2, startcol=1, na_rep="n/a")
    else:
        saved.to_parquet(path)
    clean = read(frame.to_csv(), list(frame), text=["code"])
    pd.testing.assert_frame_equal(cx.read_table(path, list(frame), text=["code"]), clean)


def test_several_sheets_need_a_choice_and_typed_numbers_need_no_decimal_mark(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"a": [1.5]}).to_excel(book, sheet_name="Old")
        pd.DataFrame({"a": [1.234, "2,5", -99]}).to_excel(book, sheet_name="New")
    with pytest.raises(cx.InputError, match="Set sheet"):
        cx.read_table(path, ["a"])
    for sheet in ("New", 2):
        found = cx.read_table(path, ["a"], sheet=sheet, missing=[-99]).a
        np.testing.assert_array_equal(found, [1.234, 2.5, np.nan])


def test_options_settle_dates_and_encodings(read):
    content = "day;town;n\n01.02.2020;Łódź;1 234,5\n".encode("cp1250")
    found = read(content, ["day", "town", "n"], dates="day-first", encoding="cp1250")
    assert found.iloc[0].tolist() == ["2020-02-01", "Łódź", 1234.5]


@given(st.sampled_from([".csv", ".xlsx", ".parquet"]), st.binary(max_size=60))
def test_other_bytes_are_refused_by_name(tmp_path_factory, suffix, content):
    (path := tmp_path_factory.getbasetemp() / f"noise{suffix}").write_bytes(content)
    with pytest.raises(cx.InputError, match="noise"):
        cx.read_table(path, COLUMNS)
