import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdlimage.io import read_outline, read_scan, write_table

CLEAN = "u,v,real,imag\n0.01,-0.02,1234.5,-1e-3\n0,0.125,-2.125,4\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "samples.csv"
    path.write_bytes(text.encode(encoding))
    return read_scan(path).frames


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r").upper(), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", "\t").replace("-", "−"), "utf-8"),
        ("# " + CLEAN.replace(",", "  "), "utf-8"),
        ("Maße, März\n,,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"), "cp1252"),
        (CLEAN.replace("1234.5", '"1,234.5"'), "utf-8"),
        ('u,v,real,imag\n"0,01","-0,02","1.234,5","-1E-03"\n0,"0,125","-2,125",4', "utf-8"),
        ("note,Imag, Real ,v,u\nfirst,-1e-3,1234.5,-.02,+.01\n,4,-2.125,0.125,0\n", "utf-8"),
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text, encoding):
    (frame,) = read(tmp_path, text, encoding)
    np.testing.assert_array_equal(frame.uv, [[0.01, -0.02], [0, 0.125]])
    np.testing.assert_array_equal(frame.samples, [1234.5 - 0.001j, -2.125 + 4j])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u,v,real\n1,2,3\n", "missing: imag"),
        ("u,v,real,imag\n", "no rows"),
        ("u,v,real,imag,u\n1,2,3,4,5\n", "u stands twice"),
        (CLEAN + "1,2,3\n", "line 4: imag is empty"),
        (CLEAN + "#N/A,2,3,4\n", "line 4: u is '#N/A'"),
        (CLEAN + "1,2,1e999,4\n", "line 4: real"),
        (CLEAN + "0,5,0,25,3,4\n", "line 4: 6 cells"),
        ("u;v;real;imag\n0,5;0.5;3;4\n", "line 2: v is '0.5'"),
        ("u;v;real;imag\n1;2;1.234;4\n", "decimals or thousands"),
        ("u,v,real,imag,coil\n0,1,3,4,a\n0,2,3,4,b\n", "same u and v"),
        ("u,v,real,imag,coil,frame\n0,1,3,4,a,one\n0,1,3,4,b,one.\n", "frame 'one.' has the coils b"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_frames_coils_and_variances(tmp_path):
    rows = [f"{frame},{coil},{k},0,{k + coil},1,{coil + 1}" for frame in "ba" for k in (1, 2) for coil in (0, 1)]
    frames = read(tmp_path, "\n".join(["frame,coil,u,v,real,imag,noise_variance", *rows]))
    assert [frame.name for frame in frames] == ["b", "a"]
    np.testing.assert_array_equal(frames[1].samples, np.array([[1, 2], [2, 3]]) + 1j)
    np.testing.assert_array_equal(frames[1].noise_variance, [[1, 1], [2, 2]])


def test_a_frames_name_may_be_typed_in_several_ways(tmp_path):
    (frame,) = read(tmp_path, "u,v,real,imag,frame\n0,1,3,4,été\n0,2,3,4,ÉTÉ\n0,3,3,4,e\u0301te\u0301\n")
    assert (frame.name, len(frame.uv)) == ("été", 3)


def test_text_is_never_written_as_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", {"=name": ["=1+1", 'a,"b"'], "value": np.array([-1.5, np.nan])})
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "value"], ["'=1+1", "-1.5"], ['a,"b"', ""]]


def test_a_data_frames_missing_values_are_left_empty(tmp_path):
    write_table(tmp_path / "out.csv", pd.DataFrame({"count": pd.array([1, None], "Int64"), "share": [np.nan, 0.5]}))
    assert (tmp_path / "out.csv").read_text().split() == ["count,share", "1,", ",0.5"]


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 4), min_size=1, max_size=5))
def test_any_numbers_come_back_exactly(tmp_path_factory, rows):
    path, values = tmp_path_factory.mktemp("table") / "samples.csv", np.array([(0.5, 0, 0, 0), *rows])
    write_table(path, dict(zip(("u", "v", "real", "imag"), values.T)))
    (frame,) = read_scan(path).frames
    np.testing.assert_array_equal(np.c_[frame.uv, frame.samples.real, frame.samples.imag], values)


def write_frame_with_a_hole(path, head, yes, no):
    squares = (0, no, 0, 10), (1, yes, 3, 7)
    rows = [f"{c};{flag};{x};{y}" for c, flag, a, b in squares for x, y in ((a, a), (b, a), (b, b), (a, b))]
    path.write_text("\n".join([f"curve;{head};x;y", *rows]))
    return path


@pytest.mark.parametrize(
    "words",
    [("is_hole", "1.0", "0.0"), ("is_hole", "1,00", ""), ("is_hole", "WAHR", "FALSCH"), ("Is Hole", "yes", "No")],
)
def test_holes_as_a_spreadsheet_saves_them(tmp_path, words):
    assert read_outline(write_frame_with_a_hole(tmp_path / "a.csv", *words)).area == 84


def test_an_unknown_word_for_a_hole_is_named(tmp_path):
    with pytest.raises(ValueError, match="line 6: is_hole is 'PRAWDA'"):
        read_outline(write_frame_with_a_hole(tmp_path / "a.csv", "is_hole", "PRAWDA", "0"))
