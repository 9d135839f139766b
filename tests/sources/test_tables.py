import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import ndviz as nv
from ndviz.sources.adapters import as_source
from ndviz.sources.files import table_file
from tests.sources.foreign import spoilt

CLEAN = [[1.5, 20], [-3.25, 40], [5, 60]]


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "a.CSV").write_bytes(text.encode() if isinstance(text, str) else text)
        return nv.load(tmp_path / "a.CSV", **options)

    return load


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";", ", "])
@pytest.mark.parametrize("shape", [(7, 3), (7,), (1, 4), (2, 2)])
@pytest.mark.parametrize("header", ["", "made by hand\nrun 7"])
def test_what_savetxt_writes_equals_loadtxt(delimiter, shape, header, tmp_path):
    np.savetxt(path := tmp_path / "a.txt", spoilt(*shape), delimiter=delimiter, header=header)
    wanted = np.loadtxt(path, delimiter=delimiter.strip() or None)
    assert_array_equal(nv.load(path), wanted, strict=True)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("columns", [None, ["a", "b c", "d,e"]])
@pytest.mark.parametrize("style", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}])
def test_what_pandas_writes_equals_its_frame(index, columns, style, load):
    frame = pd.DataFrame(spoilt(6, 3).astype(float), index=list("uvwxyz"), columns=columns)
    loaded = load(frame.to_csv(index=index, **style))
    assert_array_equal(loaded, frame, strict=True)
    labels = as_source(loaded).labels
    assert labels[1] == list(map(str, frame.columns))
    assert list(labels.get(0, "")) == (list("uvwxyz") if index else [])


@pytest.mark.parametrize(
    "text",
    [
        "1.5,20\n-3.25,40\n5,60",
        "\ufeff1.5,20\r\n-3.25,40\r\n5,60\r\n",
        "a;b\n1,5;20\n-3,25;40\n5;60\n",
        "Results, second try, 2024\n\na,b\n1.5,20\n\n-3.25,40\n5,60\n\n",
        "Results,\n,\na,b\n1.5,20\n,\n-3.25,40\n5,60\n,\n",
        "Results\n1.5,20\n-3.25,40\n5,60\n",
        "sep=;\na;b\nm;s\n1,5;20\n−3,25;40\n5;60\n",
        '"a","b",\n"1.5","20",\n"-3.25","40",\n"5","60",\n',
        ",a,b\n0,1.5,20\n1,-3.25,40\n2,5,60\n",
        ",2020,2021\n0,1.5,20\n1,-3.25,40\n2,5,60\n",
        "date,a,b\n2020-01-01,1.5,20\n2020-01-02,-3.25,40\n2020-01-03,5,60\n",
        '"a" "b"\n"u" 1.5 20\n"v" -3.25 40\n"w" 5 60\n',
        "# a b\n  1.5   20\n -3.25  40\n  5     60\n",
        " a b\n0 1.5 20\n1 -3.25 40\n2 5 60\n",
        "       a   b\n7    1.5  20\n8  -3.25  40\n3      5  60\n",
        "a,b\n0,1.5,20\n1,-3.25,40\n2,5,60\n",
        "Unnamed: 0,a,b\n0,1.5,20\n1,-3.25,40\n2,5,60\n",
        ",,a,b\n0,1,1.5,20\n0,2,-3.25,40\n1,1,5,60\n",
        "colour,a,b\n#ff0000,1.5,20\nblue,-3.25,40\n#00ff00,5,60\n",
        "1.5D+00 2.0D+01\n-3.25D+00 4.0D+01\n5.0D+00 6.0D+01\n",
        "a\tb\r\n1.5\t20\r\n-3.25\t40\r\n5\t60\r\n".encode("utf-16"),
        "°C;µm\r\n1,5;20\r\n-3,25;40\r\n5;60\r\n".encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it(text, load):
    assert load(text).tolist() == CLEAN


@pytest.mark.parametrize("first", ["0,1,2", "nan,1,2", ",1.5,2", "NA,1,2"])
def test_a_first_row_of_data_is_kept(first, load):
    assert load(f"{first}\n3.5,4,5\n6,7,8\n").shape == (3, 3)


def test_a_first_row_that_counts_is_said_to_be_a_header_or_data(load):
    assert "first row labels the columns" in repr(nv.show(load("0,1,2\n0.5,0.2,0.1\n")))
    assert "is read as data" in repr(nv.show(load("0,1,2\n3,4,5\n")))


def test_an_empty_column_of_a_table_with_no_header_keeps_its_place(load):
    assert_array_equal(load("1,,3,\n2,,4,\n"), [[1, np.nan, 3], [2, np.nan, 4]])


def test_integers_stay_exact_and_text_stays_text(load):
    assert load(f"{2**60 + 1},1\n2,3\n").tolist() == [[2**60 + 1, 1], [2, 3]]
    records = load(f"id,x,kind\n{2**60 + 1},0.5,NA\n2,1.5,<b>\n3,2.5,c\n")
    assert records.tolist() == [(2**60 + 1, 0.5, "NA"), (2, 1.5, "<b>"), (3, 2.5, "c")]


def test_a_row_of_empty_cells_is_said_to_be_left_out_or_is_kept(load):
    text = "a,b\n1,2\n,\n3,4\n"
    assert "rows left out: 1" in repr(nv.show(load(text)))
    assert_array_equal(load(text, decode=False), [[1, 2], [np.nan, np.nan], [3, 4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4,5\n6,7\n", "line 2 has 3 cells"),
        ("a,b\n1,2\n3,x\n5,6\n", "line 3 has 'x'"),
        ("1,x,2\n3,4,5\n6,7,8\n", "line 1 has 'x'"),
        ("a,b,c\n#DIV/0!,1,2\n3,4,5\n6,7,8\n", "line 2 has '#DIV/0!'"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "decimals or thousands"),
        ("a;b\n1.234,5;2\n5.678,5;3\n", "no thousands separator"),
        ("0,1\n0.5,1.5\n2.5,3.5\n", "could be a header or data"),
        ("land,2020,2021\nFR,1,2\nDE,3,4\n", "could be a header or data"),
        ("2019,2020,2021\n0.5,1.5,1.0\n2.5,3.5,1.0\n", "could be a header or data"),
        (",400,410\n0.1,5,6\n0.2,7,8\n0.3,9,9\n", "could be a header or data"),
        ("value\n1,5\n2,25\n", "may mark decimals or columns"),
        ('"a" "b"\n"1" 1.5 20\n"2" 2.5 40\n', "a header with no name for an index"),
        ("a;b\n1.200;2,5\n950;4,5\n", "'1.200' among decimal commas"),
        (b"1,2\n\0\x89\n", "not text"),
        ("just some notes\n", "no cell is a number"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(text, cause, load):
    with pytest.raises(ValueError, match=cause):
        load(text)


def test_a_table_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(table_file.MOST_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit of 64 MiB"):
        nv.load(tmp_path / "a.csv")
