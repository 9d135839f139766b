import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import ndviz as nv
from ndviz.cli import main
from ndviz.sources.adapters import as_source
from ndviz.sources.files import table_body, table_text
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
        "a,b\n-,-\n1.5,20\n-3.25,40\n5,60\n",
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


def remarks(loaded):
    return " | ".join(as_source(loaded).reading_notes)


@pytest.mark.parametrize("gaps", ["rolling(50).mean()", "diff()", "shift(-7)"])
@pytest.mark.parametrize("index", [None, range(300), pd.date_range("2020", periods=300)])
@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_rows_of_missing_numbers_are_data(gaps, index, columns, load):
    frame = pd.DataFrame(np.random.default_rng(0).random((300, len(columns))), index, columns)
    frame = eval(f"frame.{gaps}", {"frame": frame})
    loaded = load(frame.to_csv(index=index is not None))
    assert_array_equal(loaded, frame.squeeze(), strict=True)
    assert "left out" not in remarks(loaded)


@pytest.mark.parametrize("cell", ["#DIV/0!", "<0.1", "n.d.", "broken", "NA", ""])
@pytest.mark.parametrize("line", [2, 3, 4])
@pytest.mark.parametrize("first", ["A", "7"])
def test_one_text_among_numbers_is_nan_and_is_said(cell, line, first, load):
    values = ["1.5", "2.5"]
    values.insert(line - 2, cell)
    text = "name,u\n" + "".join(f"{first},{value}\n" for value in values)
    loaded = load(text)
    wanted = np.insert([1.5, 2.5], line - 2, np.nan)
    assert_array_equal(loaded if first == "A" else loaded[:, 1], wanted)
    if cell not in ("NA", ""):
        assert f"{cell!r} on line {line} read as NaN" in repr(nv.show(loaded))
        assert load(text, decode=False)["u"].tolist() == values


def test_every_line_that_is_not_data_is_named(load):
    loaded = load("Results\n# by hand\n\na,b\nm,s\n1,2\n# later\n3,4\n\n5,6\n\n\n")
    assert loaded.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert remarks(loaded) == (
        "lines 4–5 are the header | "
        "left out as titles, comments or empty: lines 1–3, 7, 9, and 2 more"
    )


def test_a_spreadsheets_empty_rows_are_left_out_unless_it_is_not_decoded(load):
    text = "Results,\na,b\n1,2\n,\n3,4\n"
    assert "lines 1, 4" in remarks(load(text))
    assert_array_equal(load(text, decode=False), [[1, 2], [np.nan, np.nan], [3, 4]])


def test_pandas_several_rows_of_names(load):
    columns = pd.MultiIndex.from_product([["Close", "Open"], ["AAPL"]], names=["Price", "Ticker"])
    frame = pd.DataFrame(CLEAN, pd.date_range("2020", periods=3, name="Date"), columns)
    assert load(frame.to_csv()).tolist() == CLEAN


@pytest.mark.parametrize("name", ["sp|P1", "sp|12|x", "a;b", "run 1 of 2"])
def test_a_label_may_hold_another_separator(name, load):
    loaded = load(f"id,v\n{name},1.5\n{name},2.5\n")
    assert loaded.tolist() == [1.5, 2.5] and as_source(loaded).labels[0] == [name, name]


def test_header_settles_the_first_row_and_nothing_else(load, tmp_path, capsys):
    text = "Prices\ncountry;2019;2020\nFR;1,5;2\nDE;3;x\nIT;5;6\n"
    loaded = load(text, header=True)
    assert as_source(loaded).labels[1] == ["2019", "2020"]
    assert_array_equal(loaded, [[1.5, 2], [3, np.nan], [5, 6]])
    assert_array_equal(load(text, header=False), [[2019, 2020], *loaded])
    for flags, shape in (["--header"], "3, 2)"), (["--no-header"], "(4, 2)"):
        assert main([str(tmp_path / "a.CSV"), *flags]) == 0 and shape in capsys.readouterr().out
    assert main([str(tmp_path / "a.CSV")]) == 2 and "--no-header" in capsys.readouterr().err
    assert_array_equal(load("a,b\n1,2\n3,4\n", header=False), [[np.nan] * 2, [1, 2], [3, 4]])
    assert load('"a" "b"\n"1" 1.5 20\n"2" 2.5 40\n', header=True).shape == (2, 2)
    with pytest.raises(TypeError, match="True, False or None"):
        load(text, header=0)


def test_a_point_that_could_mark_thousands_is_said_to_be_a_decimal_point(load):
    assert "1.200 is read as a decimal point" in remarks(load("a;b\n1.200;3.500\n"))
    assert load("a;b\n1.200;0.5\n870;1\n").tolist() == [[1.2, 0.5], [870, 1]]
    assert load("a;b\nA;1.200\nB;870\n", decode=False).tolist() == [1.2, 870]


@pytest.mark.parametrize("name", ["T (°C)", "€", "µm", "Größe", "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_three_encodings(name, encoding, load):
    loaded = load(f"{name},b\n1,2\n".encode(encoding))
    assert as_source(loaded).labels[1] == [name, "b"]
    assert ("read as" in remarks(loaded)) == (not encoding.startswith("utf-8"))


def test_another_encoding_is_given_by_name(load, tmp_path, capsys):
    data = "Цена,Длина\n1,2\n".encode("cp1251")
    assert "read as Windows-1252: encoding= gives another" in repr(nv.show(load(data)))
    assert as_source(load(data, encoding="cp1251")).labels[1] == ["Цена", "Длина"]
    assert main([str(tmp_path / "a.CSV"), "--encoding", "cp1251"]) == 0
    assert "read as cp1251" in capsys.readouterr().out
    with pytest.raises(ValueError, match="unknown encoding: cp99"):
        load(data, encoding="cp99")


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "tsv.xz"])
def test_a_compressed_table(suffix, tmp_path):
    pd.DataFrame(CLEAN, columns=["a", "b"]).to_csv(tmp_path / f"a.{suffix}")
    assert nv.load(tmp_path / f"a.{suffix}").tolist() == CLEAN


def test_the_limit_holds_for_a_table_once_decompressed(tmp_path, monkeypatch):
    monkeypatch.setattr(table_text, "MAX_BYTES", 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 251))
    with pytest.raises(ValueError, match="over the limit"):
        nv.load(tmp_path / "a.csv.gz")


def test_what_only_a_late_line_of_a_long_table_shows(load, monkeypatch):
    monkeypatch.setattr(table_body, "_BATCH_CELLS", 40)
    monkeypatch.setattr(table_text, "_PIECE", 30)
    rows = [f"{n},{n},{n}," for n in range(999)]
    rows[409] = f'{2**60 + 1},0.5,409,"two\nlines"'
    records = load("\n".join(["id,x,n,note", *rows]))
    assert records[408:411].tolist() == [
        (408, 408, 408, ""),
        (2**60 + 1, 0.5, 409, "two\nlines"),
        (410, 410, 410, ""),
    ]
    assert len(records) == 999 and records["n"].dtype == np.int64
    with pytest.raises(ValueError, match="line 1002 has 2 cells"):
        load("\n".join(["id,x,n,note", *rows, "1,2"]))


GAPPY = arrays(
    float,
    st.tuples(st.integers(2, 12), st.integers(1, 4)),
    elements=st.floats() | st.just(np.nan) | st.integers(-9, 9).map(float),
    fill=st.just(np.nan),
)
INDEXES = {
    "numbers": lambda count: range(count),
    "dates": lambda count: pd.date_range("2020", periods=count),
    "words": lambda count: [f"row {chr(97 + n)}" for n in range(count)],
}


def read_back(folder, text, batch, **options):
    (path := folder.getbasetemp() / "random.csv").write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_body, "_BATCH_CELLS", batch)
        return nv.load(path, **options)


@settings(max_examples=300)
@given(
    GAPPY,
    st.sampled_from([None, *INDEXES]),
    st.booleans(),
    st.sampled_from([{}, {"sep": "\t"}, {"sep": "|"}, {"sep": ";", "decimal": ","}]),
    st.sampled_from(["", "NA", "nan"]),
    st.sampled_from([3, 1000]),
)
def test_any_frame_of_pandas_comes_back(tmp_path_factory, x, index, header, style, gap, batch):
    is_filled = ~np.isnan(x).all(axis=0)
    # With no names, an empty first or last column is a spreadsheet's margin.
    assume(is_filled.any() and (header or is_filled[[0, -1]].all()))
    assume(header or index != "numbers")  # Nothing tells such an index from data.
    assume(x.shape[1] > 1 or index or "decimal" not in style)  # 1,5 alone is two columns.
    frame = pd.DataFrame(x, index and INDEXES[index](len(x)), list("abcd")[: x.shape[1]])
    text = frame.to_csv(index=bool(index), header=header, na_rep=gap, **style)
    try:
        loaded = read_back(tmp_path_factory, text, batch)
    except ValueError as error:
        assert not header and "header=False" in str(error)
        loaded = read_back(tmp_path_factory, text, batch, header=False)
    assert_array_equal(np.reshape(loaded, x.shape), x, strict=True)
    assert "left out" not in remarks(loaded)


@given(GAPPY, st.sampled_from(" ,;\t"), st.sampled_from(["", "run 7"]), st.sampled_from([3, 1000]))
def test_any_array_of_numpys_comes_back(tmp_path_factory, x, delimiter, comment, batch):
    np.savetxt(text := io.StringIO(), x, delimiter=delimiter, header=comment)
    loaded = read_back(tmp_path_factory, text.getvalue(), batch)
    assert_array_equal(np.reshape(loaded, x.shape), x, strict=True)


def test_gaps_between_single_spaces(load):
    frame = pd.DataFrame([[np.nan, np.nan], [1.5, np.nan], [np.nan, 2.5]], columns=["a", "b"])
    for index in (True, False):
        assert_array_equal(load(frame.to_csv(sep=" ", index=index)), frame)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2\n3,4,5\n6,7\n", "line 2 has 3 cells"),
        ("1,x,2\n3,4,5\n6,7,8\n", "line 1 could be a header or data.*header=True"),
        ("a,b\n1,2\n(3.5),4\n5,6\n", r"line 3 has '\(3.5\)'"),
        ("a,b,c\n1\n4,5,6\n", "line 3 has '4,5,6'"),
        ("<0.1,2\n3,4\n", "line 1 could be a header or data"),
        ("Ort;Zahl\nA;1.200\nB;35.000\nC;870\n", "decimals or thousands.*decode=False"),
        ("Ort\tZahl\nA\t1.200\nB\t870\n", "decimals or thousands"),
        ('a,b\n"u,1\nv,2\nw,3\nx,4\n', "line 2 opens a quote"),
        ('a,b\nu,1\n"v,2\nw,3\n"x,4\n', "line 3 opens a quote"),
        ('a,b\n1,u\n2,"v\n3,w\n4,x\n', "line 3 opens a quote"),
        (b"\x81\x8d,b\n1,2\n", "encoding= gives another"),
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
        file.truncate(table_text.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit of 64 MiB"):
        nv.load(tmp_path / "a.csv")
