"""The options of `mdlimage segment`, and the checks that need no input file."""

import argparse
import os
from pathlib import Path

from mdlimage._checks import check_integer, check_positive
from mdlimage.cli import common
from mdlimage.images.decibels import SCALES
from mdlimage.io.images.display import PALETTE_CHOICES
from mdlimage.io.images.formats import IMAGE_SUFFIXES
from mdlimage.io.images.vectors import is_vector_file
from mdlimage.io.polygons import POLYGON_SUFFIXES
from mdlimage.segmentation.classes.clustering import MOST_CLASSES
from mdlimage.segmentation.models.noise_model import KINDS

EXAMPLES = """examples:
  mdlimage segment scene.tif -o labels.tif --plot regions.png
  mdlimage segment vv.tif vh.tif -o labels.tif --polygons regions.gpkg --simplify 1.5
  mdlimage segment s2.tif --bands B4,B8 --stats dem.tif -o labels.tif --table regions.csv
  mdlimage segment scene.tif --bbox 500000 3990000 510000 4000000 --mask farm.gpkg -o labels.tif --means means.tif
  mdlimage segment nuclei.tif --objects -o nuclei_labels.tif --table nuclei.csv
  mdlimage segment rock.tif --volume --spacing 2 0.5 0.5 --classes 2 -o labels.tif --class-map phases.tif
  mdlimage segment s1.tif --within parcels.gpkg --categories crops.tif -o labels.tif --table regions.csv
  mdlimage segment chips/*.tif --each -o 'out/{name}.tif' --table 'out/{name}.csv'"""

OUTPUT_SUFFIXES = {
    **dict.fromkeys(("output", "means", "class_map"), IMAGE_SUFFIXES),
    "polygons": POLYGON_SUFFIXES,
    "table": (".csv",),
    "class_table": (".csv",),
    "plot": common.FIGURE_SUFFIXES,
}
# How the names of a batch's outputs end, in a folder. The other outputs end in "regions".
_BATCH_ENDINGS = {"means": "means", "class_map": "classes", "class_table": "classes"}
_GOES_WITH = {
    "simplify": ("polygons",),
    **dict.fromkeys(("stats", "categories"), ("table", "polygons")),
    **dict.fromkeys(("class_map", "class_table"), ("classes",)),
    **dict.fromkeys(("object_band", "object_shade"), ("objects",)),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="IN", help="image files, or a PolSARpro folder; stacked as bands")

    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", required=True, metavar="FILE", help=f"the labels: {', '.join(IMAGE_SUFFIXES)}")
    add("--means", metavar="FILE", help="an image of the regions' means, in the same formats")
    add("--class-map", metavar="FILE", help="with --classes, an image of them, in the same formats")
    add("--class-table", metavar="FILE", help="with --classes, a row per class: .csv")
    add("--polygons", metavar="FILE", help="the regions with their table: .gpkg or .geojson")
    add("--simplify", type=float, nargs="?", const=1.5, metavar="PIXELS", help="straighten the polygons (1.5)")
    add("--table", metavar="FILE", help="a row per region: .csv")
    add("--stats", nargs="+", action="extend", default=[], metavar="FILE", help="more columns, from other rasters")
    add("--categories", nargs="+", action="extend", default=[], metavar="FILE", help="the same for rasters of classes")
    add("--plot", metavar="FILE", help="the boundaries over the image: .png, .svg or .pdf")

    add = parser.add_argument_group("reading").add_argument
    add("--bands", nargs="+", metavar="BAND", help="names, variables or numbers from 1, such as VV,VH or 4 3 2")
    add("--mask", metavar="FILE", help="a raster that is nonzero where pixels are valid, or polygons around them")
    add(
        "--bbox",
        type=float,
        nargs=4,
        metavar=("LEFT", "BOTTOM", "RIGHT", "TOP"),
        help="crop, in the image's coordinates",
    )
    add("--channel-axis", type=int, metavar="N", help="the axis of the bands, if the file does not say")
    add("--volume", action="store_true", help="take pages, or several files, as slices")
    add("--spacing", type=float, nargs="+", metavar="SIZE", help="of a pixel: one size, Y X, or Z Y X")
    add("--frame", type=int, metavar="N", help="the time point or page to read, from 1")
    add("--series", type=int, metavar="N", help="which of a file's separate images to read, from 1")
    add("--palette", choices=PALETTE_CHOICES, default="auto", help="what a palette image holds (default: detected)")
    add("--each", action="store_true", help="a batch, not a stack; outputs are folders or contain {name}")

    add = parser.add_argument_group("segmenting").add_argument
    add("--classes", type=_class_count, metavar="N|auto", help="find this many levels that regions share")
    add("--objects", action="store_true", help="objects on a background: fill holes, and split those that touch")
    add("--object-band", type=int, metavar="N", help="the band that shows them, from 1 (default: all)")
    add("--object-shade", choices=("bright", "dark"), help="against their background (default: detected)")
    add("--within", metavar="FILE", help="zones that no region crosses: a label raster, or polygons")
    add("--method", choices=("wddp", "arp", "cart"), default="wddp", help="the tree to start from (default: wddp)")
    add("--model", choices=(*KINDS, "published"), help="the noise (default: auto)")
    add("--scale", choices=SCALES, help="what speckled values are (default: detected)")
    add("--looks", type=float, metavar="L", help="speckle's number of looks (default: estimated)")
    add("--gain", type=float, metavar="G", help="Poisson: the value of one count (default: estimated)")
    add("--correlation", type=float, nargs=2, metavar=("DOWN", "ACROSS"), help="of the noise (default: estimated)")
    add("--coarseness", type=float, default=1.0, metavar="C", help="above 1 for fewer regions, below for more")
    add("--min-size", type=int, default=1, metavar="PIXELS", help="merge smaller regions")
    add("--leaves", action="store_true", help="stop at the tree's leaves, as published; allows cart and published")

    add = common.add_run_arguments(parser).add_argument
    add("--tile", type=int, metavar="N", help="the side of a tile (default: tiles for large files only)")
    add("--workers", type=int, metavar="N", help="tiles at once (default: by cores and memory)")
    add("--scheduler", metavar="ADDRESS", help="run the tiles on this dask.distributed cluster")


def _class_count(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a count or auto, got {text!r}")
    return text if text == "auto" else int(text)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_options(arguments: argparse.Namespace) -> None:
    """Refuse values out of range, and options that do not go together."""
    if arguments.simplify:
        check_positive("--simplify", arguments.simplify)
    given = {
        name for name, value in vars(arguments).items() if value is not None and value is not False and value != []
    }
    for name, needed in _GOES_WITH.items():
        if name in given and not given & set(needed):
            raise ValueError(f"{_flag(name)} goes with {' or '.join(map(_flag, needed))}")
    for option in OUTPUT_SUFFIXES:
        if "{name}" in (vars(arguments)[option] or "") and not arguments.each:
            raise ValueError(f"{{name}} in {_flag(option)} goes with --each; without it, the inputs are stacked")
    if arguments.leaves and (arguments.tile is not None or arguments.coarseness != 1 or arguments.min_size != 1):
        raise ValueError("--tile, --coarseness and --min-size do not go with --leaves")
    if arguments.leaves and (unfit := sorted(given & {"classes", "objects", "within", "spacing"})):
        raise ValueError(f"{_flag(unfit[0])} does not go with --leaves")
    if vectors := list(filter(is_vector_file, [*arguments.stats, *arguments.categories])):
        raise ValueError(f"{vectors[0]}: --stats and --categories take rasters; --within takes polygons")
    if isinstance(arguments.classes, int):
        check_integer("--classes", arguments.classes, 1, MOST_CLASSES)
    for size in arguments.spacing or ():
        check_positive("--spacing", size)
    if not arguments.leaves and (arguments.method == "cart" or arguments.model == "published"):
        raise ValueError("--method cart and --model published go with --leaves")
    for name in ("looks", "gain"):
        if vars(arguments)[name] is not None:
            check_positive(f"--{name}", vars(arguments)[name])


def batch_output(option: str, pattern: str, name: str) -> str:
    """The file that an output option of a batch stands for, for the input called `name`."""
    if "{name}" in pattern:
        return pattern.replace("{name}", name)
    if Path(pattern).suffix and not (Path(pattern).is_dir() or pattern.endswith(("/", os.sep))):
        raise ValueError(f"with --each, {_flag(option)} must be a folder or contain {{name}}, got {pattern}")
    return str(Path(pattern, f"{name}_{_BATCH_ENDINGS.get(option, 'regions')}{OUTPUT_SUFFIXES[option][0]}"))
