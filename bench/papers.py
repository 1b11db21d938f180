"""Redraw the experiments of both papers, and print the figures that docs/papers.md quotes.

Those on measured data are drawn if MDLIMAGE_DATA names its folder.
"""

import argparse
from pathlib import Path

import paper_segmentation
import paper_shapes
from yardstick import real


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("figures"), help="folder for the pictures")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)
    paper_shapes.airplane(folder / "airplane.png")
    paper_segmentation.synthetic(folder / "synthetic.png")
    if not real.DATA.is_dir():
        print("MDLIMAGE_DATA is not set: the tumour, MSTAR and Flevoland are left out")
        return
    paper_shapes.tumour(folder / "tumour.png")
    paper_segmentation.mstar(folder / "mstar.png")
    paper_segmentation.flevoland(folder / "flevoland.png")


if __name__ == "__main__":
    main()
