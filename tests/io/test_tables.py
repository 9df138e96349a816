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
