"""Damaged input to the parsers written here gives a result or an error that names the file."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdlimage.io import open_image, read_outline, read_scan

MSTAR_HEADER = (
    b"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 00160\nnative_header_length= 0\n"
    b"NumberOfColumns= 3\nNumberOfRows= 2\n[EndofPhoenixHeader]\n"
)
SEEDS = {
    "samples.csv": b'Title\nu;v;real;imag;coil;frame\n0,5;1;"1.234,5";-1e-3;0;a\n0,5;1;2;3;1;a\n',
    "outline.csv": b"frame,curve,is_hole,x,y\n0,0,False,0,0\n0,0,False,4.5,0\n0,0,False,4,4\n0,0,False,0,4\n",
    "kspace.hdr": b"# Dimensions\n3 2 1 2 \n# Creator\nBART\n",
    "chip.000": MSTAR_HEADER.ljust(160) + np.arange(12, dtype=">f4").tobytes(),
}
READERS = {
    "samples.csv": lambda path: read_scan(path).frames,
    "outline.csv": read_outline,
    "kspace.hdr": lambda path: read_scan(path).frames,
    "chip.000": lambda path: open_image(path)[:],
}
PIECES = st.binary(max_size=3) | st.text('0123456789 ,.;"\n-e#', max_size=12).map(str.encode)


@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=int(os.environ.get("MDLIMAGE_FUZZ", 150)))
@given(edits=st.lists(st.tuples(st.integers(0, 210), st.integers(0, 6), PIECES), max_size=3))
def test_damage_never_gets_another_exception(tmp_path_factory, name, edits):
    path, content = tmp_path_factory.getbasetemp() / name, bytearray(SEEDS[name])
    for position, length, piece in edits:
        start = position % len(SEEDS[name])
        content[start : start + length] = piece
    path.write_bytes(content)
    np.ones(12, "<c8").tofile(path.with_name("kspace.cfl"))
    try:
        assert READERS[name](path) is not None
    except ValueError as error:
        assert edits
        assert path.stem in str(error)
