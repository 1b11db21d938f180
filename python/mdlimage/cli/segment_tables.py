"""The tables of `mdlimage segment`: columns from other rasters, and the classes as text."""

from collections.abc import Mapping

from mdlimage._types import Columns
from mdlimage.io import Scene
from mdlimage.io.images.names import short_names
from mdlimage.segmentation.results import Regions

_MOST_MEANS_PRINTED = 4


def extra_columns(result: Regions, stats: Mapping[str, Scene], categories: Mapping[str, Scene]) -> Columns:
    """Means and deviations of some rasters, and majorities and shares of others, named after their files."""
    columns: Columns = {}
    taken = {name.casefold() for name in result.regions} if stats or categories else set()

    def unused(statistic: str, name: str) -> str:
        while f"{statistic}_{name}".casefold() in taken:
            name += "_2"
        taken.add(f"{statistic}_{name}".casefold())
        return name

    for short, extra in zip(short_names(list(stats)), stats.values()):
        table = result.summarize(extra)
        for band in extra.band_names:
            name = unused("mean", short + f"_{band}" * (len(extra.band_names) > 1))
            columns |= {f"{statistic}_{name}": table[f"{statistic}_{band}"] for statistic in ("mean", "std")}
    for short, (path, extra) in zip(short_names(list(categories)), categories.items()):
        try:
            table = result.summarize(extra, categorical=True)
        except ValueError as error:
            raise ValueError(f"--categories {path}{str(error).removeprefix('other')}") from None
        name = unused("categories", short)
        columns |= {f"{name}_{heading}": column for heading, column in table.items() if heading != "label"}
    return columns


def printed_classes(table: Columns) -> str:
    """The class table in aligned columns, with the means of the first few bands."""
    formats = {"class": "d", "size": ",d", "share": ".2%", "regions": ",d"}
    formats |= dict.fromkeys([name for name in table if name.startswith("mean_")][:_MOST_MEANS_PRINTED], ".5g")
    columns = [[name, *(format(value, style) for value in table[name].tolist())] for name, style in formats.items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  " + "  ".join(row) for row in zip(*padded))
