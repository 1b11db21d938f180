"""OME-Zarr, and bare Zarr arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mdlimage._extras import require
from mdlimage.images.units import LONG_NAMES
from mdlimage.io.images.axes import ArrayFile, Index
from mdlimage.io.images.file import Choices
from mdlimage.io.images.painting import Painting
from mdlimage.io.paths import MEMBERS, reading

_OME_KEYS = {"multiscales", "plate", "well", "bioformats2raw.layout", "labels"}
_CHUNK = {2: 1024, 3: 128}  # pixels along a side, by the number of axes


def _ome(node: Any) -> Any:
    """Version 0.5 keeps under one key what earlier ones have at the top."""
    return node.attrs.get("ome", node.attrs)


def is_for_xarray(path: str) -> bool:
    """Whether a store is a group of variables, and neither one array nor OME-Zarr."""
    require("zarr", f"reading {path}")
    import zarr

    with reading(path, "Zarr"):
        node = zarr.open(path, mode="r")
        return isinstance(node, zarr.Group) and not _OME_KEYS & set(_ome(node))


def _images(group: Any) -> list[Any]:
    """The groups that hold an image: this one, or those of a plate or of a converted file's series."""
    if "multiscales" in _ome(group):
        return [group]
    children = sorted(group.groups(), key=lambda item: (len(item[0]), item[0]))
    return [image for _, child in children for image in _images(child)]


class ZarrImage(ArrayFile):
    """The finest level of the pyramid."""

    kind = "Zarr"

    def __init__(self, path: str, choices: Choices) -> None:
        import zarr

        super().__init__(path)
        with reading(path, self.kind):
            root: Any = zarr.open(path, mode="r")
            if isinstance(root, zarr.Array):
                self._key = ""
                self._describe("?" * root.ndim, root.shape, root.dtype, choices)
                return
            if not (images := _images(root)):
                raise ValueError("it holds no image")
            group = images[choices.pick_series([image.path for image in images])]
            pyramid = _ome(group)["multiscales"][0]
            level = pyramid["datasets"][0]
            array = group[level["path"]]
            self._key = array.path
            # Before version 0.4 an axis was only a name, and before 0.3 there were always these five.
            axes = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
            letters = _letters(axes)
            scale, shift = np.ones(array.ndim), np.zeros(array.ndim)
            for step in (*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
                scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
            sizes = {letter: (size, axis.get("unit")) for letter, size, axis in zip(letters, scale, axes)}
            names = [channel.get("label") for channel in _ome(group).get("omero", {}).get("channels", ())]
            self._describe(letters, array.shape, array.dtype, choices, sizes, names)
            self._set_native("zarr", (root.metadata.zarr_format, dict(zip(letters, shift / scale))))
            self.facts = replace(self.facts, stored_by_rows=array.chunks[-1] >= array.shape[-1])

    def _take(self, index: Index) -> Any:
        import zarr

        return zarr.open_array(self._path, path=self._key, mode="r")[index]


def _letters(axes: list[dict[str, str]]) -> str:
    by_type = {"time": "T", "channel": "C"}
    letters = [by_type.get(axis.get("type", "")) or axis["name"].upper() for axis in axes]
    if not {"X", "Y"} <= set(letters):
        for letter, index in zip(
            "XYZ", [index for index, axis in enumerate(axes) if axis.get("type") == "space"][::-1]
        ):
            letters[index] = letter
    return "".join(letter if letter in ("X", "Y", "Z", "T", "C") else "?" for letter in letters)


def write_ome_zarr(path: Path, painting: Painting) -> None:
    """Version 0.5 if the image was, or else 0.4, with one level."""
    import zarr

    grid, has_bands = painting.grid, painting.band_count > 1
    zarr_format, start = grid.native.get("zarr", (2, {}))
    letters = "ZYX"[-len(grid.shape) :]
    spacing = grid.spacing or (1.0,) * len(letters)
    corner = dict(zip("YX", grid.corner))
    shift = [float((start.get(letter, 0) + corner.get(letter, 0)) * size) for letter, size in zip(letters, spacing)]
    unit = {"unit": LONG_NAMES[grid.unit]} if grid.unit else {}
    axes = [{"name": "c", "type": "channel"}] * has_bands
    axes += [{"name": letter.lower(), "type": "space", **unit} for letter in letters]
    steps = [
        {"type": "scale", "scale": [1.0] * has_bands + list(spacing)},
        {"type": "translation", "translation": [0.0] * has_bands + shift},
    ]
    pyramid = {"name": path.stem, "axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    if zarr_format == 2:
        attributes: Any = {"multiscales": [pyramid | {"version": "0.4"}]}
        naming: Any = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    else:
        attributes = {"ome": {"version": "0.5", "multiscales": [pyramid]}}
        naming = {"dimension_names": [axis["name"] for axis in axes]}
    group = zarr.create_group(str(path), zarr_format=zarr_format, attributes=attributes | {MEMBERS: ["0"]})
    shape = (painting.band_count,) * has_bands + grid.shape
    chunks = (1,) * has_bands + tuple(min(side, _CHUNK[len(letters)]) for side in grid.shape)
    array = group.create_array("0", shape=shape, chunks=chunks, dtype=painting.dtype, **naming)
    painting.write_into(array, has_bands)
