"""What `partition` and `segment` return."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdlimage._checks import as_array, check_choice, check_integer, check_positive, check_threads
from mdlimage._extras import require
from mdlimage._types import Columns, Floats, Labels
from mdlimage.geo.areas import ground_areas
from mdlimage.images.decibels import SCALES
from mdlimage.images.grid import Grid
from mdlimage.images.source import Origin, Source, open_beside
from mdlimage.images.strips import look_up
from mdlimage.segmentation.classes.table import class_table
from mdlimage.segmentation.models.noise_model import NoiseModel
from mdlimage.segmentation.regions.geometry import geometry_table
from mdlimage.segmentation.regions.graph import RegionGraph
from mdlimage.segmentation.regions.summary import category_table, majority, measure_in_strips, scale_of
from mdlimage.segmentation.regions.table import RegionSums
from mdlimage.segmentation.trees.nodes import node_table, tree_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regions:
    """A labelled image.

    Attributes:
        description_length: The length of the image's code under this labelling, in nats (1 nat is 1.44 bits).
        model: The noise model that was used.
    """

    description_length: float
    model: NoiseModel
    _labels: Labels  # or a Dask array of them
    _sums: RegionSums
    _origin: Origin
    _group_columns: Columns = field(default_factory=dict)  # such as each region's zone

    def __post_init__(self) -> None:
        if isinstance(self._labels, np.ndarray):
            self._labels.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        noun = "voxels" if self.grid.is_volume else "pixels"
        sides = " x ".join(f"{size:,}" for size in self.grid.shape)
        return (
            f"<{type(self).__name__}: {self.n_regions:,} regions in {sides} {noun},"
            f" {self.model.kind} noise, {self.description_length:,.1f} nats>"
        )

    @property
    def labels(self) -> Any:
        """Read-only integers with the image's shape, less its bands: 1 to `n_regions`, and 0 at invalid pixels.

        They are a Dask array if the image was one or was a large file, and a DataArray if the image was one.
        """
        return self._origin.like_image(self._labels, "labels", _FillValue=0)

    @property
    def label_array(self) -> Any:
        """`labels` without coordinates: a NumPy or Dask array."""
        return self._labels

    @property
    def files(self) -> tuple[str, ...]:
        """The files that the image was read from, which no writer will replace."""
        return self._origin.files

    @property
    def grid(self) -> Grid:
        """The image's size and georeferencing."""
        return self._origin.grid

    @property
    def band_names(self) -> tuple[str, ...] | None:
        """The names that a file or a DataArray gave the bands."""
        return self._origin.band_names

    @property
    def n_regions(self) -> int:
        """The highest label."""
        return len(self._sums.size)

    @property
    def regions(self) -> Columns:
        """A dict of columns, ready for pandas, in which row i describes label i + 1.

        The columns are `label`, `size`, `centroid_row`, `centroid_column`, the box `top`, `left`, `bottom`, `right`
        (as slice bounds), and `mean_1`, `std_1`, … in the image's unit. The mean of speckle is taken over power.
        A georeferenced image adds the centroid's `x` and `y`, and the true `area_m2`. With `within` there is `zone`.

        Then come `perimeter`, `major_axis_length` and `minor_axis_length`, and the sums `integrated_1`, …. Lengths are
        in pixels, unless the image has a spacing, which also adds `area` and, if that is known, its `unit`.
        A volume adds `centroid_slice`, `front`, `back` and `middle_axis_length`, and has `surface_area` and `volume`.
        """
        table = self._sums.table(self.band_names)
        if self.grid.is_placed:
            table["x"], table["y"] = self.grid.to_world(np.c_[table["centroid_column"], table["centroid_row"]] + 0.5).T
        if self._areas is not None:
            table["area_m2"] = self._areas.copy()
        table |= {name: column.copy() for name, column in (self._group_columns | self._geometry).items()}
        if self.grid.unit and self.grid.spacing:
            table["unit"] = np.full(self.n_regions, self.grid.unit)
        return table | self._sums.integrated(self.band_names)

    @property
    def means(self) -> Floats:
        """(regions, bands): the columns `mean_1`, … of `regions`, without the work that its other columns take."""
        return self._sums.means().copy()

    @cached_property
    def _geometry(self) -> Columns:
        return geometry_table(self._labels, self._sums, self.grid.spacing)

    @cached_property
    def _areas(self) -> NDArray[np.float64] | None:
        return ground_areas(self._labels, self.n_regions, self.grid)

    def mean_image(self) -> Any:
        """The image with each pixel replaced by its region's mean, and NaN at invalid pixels.

        Like `labels`, it has the coordinates of a DataArray.
        """
        return self._origin.like_bands(self._painted(self._sums.means(), None))

    def paint(self, values: ArrayLike, *, fill: object = None) -> Any:
        """An image of `values`, which has an entry or a row for each region.

        Invalid pixels get `fill`: by default NaN for floating-point values, and otherwise zero. Like `labels`, the
        image has the coordinates of a DataArray.
        """
        return self._origin.like_image(self._painted(values, fill))

    def _painted(self, values: ArrayLike, fill: object) -> Any:
        array = as_array("values", values, "biufcUSOMm", "values")
        if array.shape[:1] != (self.n_regions,):
            raise ValueError(
                f"values must have an entry for each of {self.n_regions:,} regions, got shape {array.shape}"
            )
        if fill is None:
            fill = np.nan if array.dtype.kind in "fc" else np.zeros((), array.dtype)
        dtype = np.result_type(
            array, fill if isinstance(fill, float | complex) else np.min_scalar_type(np.asarray(fill))
        )
        return look_up(np.concatenate([np.full((1, *array.shape[1:]), fill, dtype), array]), self._labels)

    def summarize(
        self, other: Any, *, channel_axis: int | str | None = None, scale: str | None = None, categorical: bool = False
    ) -> Columns:
        """A table of another image on the same grid, with a row for each region. NaN and masked values are left out.

        It has the columns of `regions` up to the deviations, and the sums. Means are taken as `segment` would take
        them if `other` were the image: radar over power, anything else plainly.

        Args:
            other: An array, a DataArray, or an image from `mdlimage.io.open_image`.
            channel_axis: The axis of its bands, if that is not where the segmented image had them.
            scale: "dB" or "amplitude" to take the mean over power, or "intensity" for the plain mean.
            categorical: The values are whole numbers that name classes. The table then has `label`, the commonest
                value as `majority`, its `majority_share`, and for up to 256 values a `share_0`, `share_1`, ….
        """
        source = open_beside(other, self._origin, channel_axis, "other")
        if categorical:
            if scale is not None:
                raise ValueError(f"scale does not apply to a categorical image, got {scale!r}")
            return {"label": np.arange(1, self.n_regions + 1)} | category_table(source, self._labels, self.n_regions)
        scale = scale_of(source, self._labels) if scale is None else check_choice("scale", scale, SCALES)
        sums = measure_in_strips(source, self._labels, self.n_regions, scale)
        return sums.table(source.origin.band_names) | sums.integrated(source.origin.band_names)

    def to_geopandas(self, *, simplify: float = 0) -> Any:
        """A GeoDataFrame of `regions` with a polygon for each, in the image's coordinates or else in pixels.

        `simplify`, in pixels, straightens the edges that regions share, and leaves no gaps between them.
        """
        require("geopandas", "to_geopandas")
        import pandas

        from mdlimage.geo.polygons import polygon_frames

        return pandas.concat(polygon_frames(self._labels, self.grid, self.regions, simplify)).sort_index()

    def plot(self, ax: Axes | None = None, *, image: Any = None, band: int | None = None, color: Any = "gold") -> Axes:
        """Draw the boundaries over the mean image, or over `image`, and return the axes.

        Speckle is drawn in dB. Three bands are drawn as colour; `band` picks one, counting from 0. Objects are drawn
        over their image. A volume is drawn as three sections through its middle, side by side; `ax` holds the first.
        """
        from mdlimage.plotting.regions import RegionPicture, plot_regions

        values = self._backdrop() if image is None else open_beside(image, self._origin, None, "image")
        picture = RegionPicture(
            self._labels,
            self._sums.means(),
            self._sums.is_fill(),
            self.model.scale,
            self.band_names,
            self._lines(),
            self.grid.spacing,
            are_objects=self._backdrop() is not None,
        )
        return plot_regions(picture, ax, values, band, color)

    def _backdrop(self) -> Source | None:
        """The image, if the regions are objects and leave its background out."""
        return None

    def _lines(self) -> Floats | None:
        """What `plot` draws in place of the edges between labels."""
        return None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Partition(Regions):
    """The leaves of one of the paper's trees, as `partition` returns them."""

    _nodes: NDArray[np.void]

    @property
    def tree(self) -> Columns:
        """A dict of columns with a row for each block, parents first.

        `parent` is a row number, -1 for the root. `top`, `left`, `bottom` and `right` are slice bounds. `split` is
        "leaf", "wedge", "horizontal", "vertical" or "four-way". A wedge's line runs between the pixel corners
        (`wedge_row0`, `wedge_column0`) and (`wedge_row1`, `wedge_column1`), which are NaN in other rows. `label` is a
        leaf's label, or the first of a wedge's two. `length_whole`, `length_two_way` and `length_four_way` are the
        competing code lengths, less a constant per pixel; infinite if no such split exists or a bound rules it out.
        """
        return node_table(self._nodes)

    def _lines(self) -> Floats:
        return tree_lines(self.tree)


@dataclass(frozen=True, eq=False)
class Finest:
    """The regions as the search left them. Every coarser result is made by merging these."""

    labels: Labels
    graph: RegionGraph
    sums: RegionSums
    model: NoiseModel
    coarseness: float  # at most 1
    source: Source  # the image itself, not a copy, for `separate_objects`
    group_columns: Columns = field(default_factory=dict)  # for the table; entry g describes the graph's group g + 1
    class_count: int = 0
    are_objects: bool = False

    def cut(self, coarseness: float, min_size: int, threads: int) -> Segmentation:
        """Merge these regions as `coarseness` and `min_size` ask. That needs only their graph, and not the image."""
        labels, graph, sums = self.labels, self.graph, self.sums
        if coarseness > self.coarseness or min_size > 1:
            limit = coarseness / self.coarseness if coarseness > self.coarseness else 0
            mapping, graph = graph.merge(self.model, limit, min_size, threads)
            labels, sums = look_up(mapping, labels), sums.regroup(mapping)
            if isinstance(labels, np.ndarray):
                graph = graph.retraced(labels, self.model, self.coarseness, threads)
        return Segmentation(
            _labels=labels,
            description_length=graph.description_length(self.model, self.coarseness),
            model=self.model,
            _sums=sums,
            _origin=self.source.origin,
            _group_columns={name: column[graph.group_indices] for name, column in self.group_columns.items()}
            | ({} if graph.classes is None else {"class": graph.classes}),
            _graph=graph,
            _finest=self,
            _min_size=min_size,
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segmentation(Regions):
    """Whole, 4-connected regions, as `segment` returns them."""

    _graph: RegionGraph
    _finest: Finest
    _min_size: int

    @property
    def adjacency(self) -> Any:
        """A symmetric SciPy sparse matrix: entry (i, j) counts the pixel edges between labels i + 1 and j + 1.

        scikit-learn takes it as `connectivity`, and `scipy.sparse.csgraph` as a graph.
        """
        from scipy.sparse import csr_array

        edges, shape = self._graph.edges, (self.n_regions, self.n_regions)
        upper = csr_array((edges["length"].astype(np.int64), (edges["one"] - 1, edges["other"] - 1)), shape)
        return upper + upper.T

    @property
    def classes(self) -> Any:
        """An image like `labels` of each pixel's class: from 1 for the darkest, and 0 at invalid pixels and at fill."""
        return self._origin.like_image(self._painted(self._classes.astype(np.uint8), 0), "classes", _FillValue=0)

    @property
    def class_table(self) -> Columns:
        """A dict of columns with a row for each class.

        They are `class`, its `size` in pixels, its `share` of all pixels that have a class, the number of its
        `regions`, and `mean_1`, `std_1`, … as in `regions`.
        """
        return class_table(self._classes, self._finest.class_count, self._sums, self.band_names)

    @property
    def _classes(self) -> Labels:
        if self._graph.classes is None:
            raise AttributeError('this result has no classes: pass a count or "auto" as `classes` to segment')
        return self._graph.classes

    def _backdrop(self) -> Source | None:
        return self._finest.source if self._finest.are_objects else None

    def coarsen(self, coarseness: float) -> Segmentation:
        """What `segment` would return for this `coarseness`. It is fast, because the image is not read again.

        Regions only merge. If this result was made with a coarseness under 1, its own finer regions are merged.
        """
        if check_positive("coarseness", coarseness) < self._finest.coarseness:
            raise ValueError(
                f"coarseness must be at least {self._finest.coarseness:g}, got {coarseness}"
                ": call segment for finer regions"
            )
        return self._finest.cut(coarseness, self._min_size, check_threads(None))

    def separate_objects(self, *, band: int | None = None, bright: bool | None = None) -> Segmentation:
        """The objects on a background, such as nuclei, grains or pores: holes are filled and touching objects split.

        The background has label 0 and no row in the table. Objects under `segment`'s `min_size` are left out.
        This reads the image again, whole, so it must not have changed.

        Args:
            band: The band that shows the objects, counting from 0. By default, the bands are mixed so that the regions
                differ most.
            bright: Whether objects are brighter than the background. By default, the bright or the dark parts are
                taken, whichever are more convex.

        Example:
            >>> import mdlimage as mi
            >>> image, truth = mi.datasets.nuclei(rng=0)
            >>> mi.segment(image).separate_objects().n_regions == int(truth.max())
            True
        """
        from mdlimage.segmentation.objects.description import describe_objects, read_again
        from mdlimage.segmentation.objects.search import ObjectOptions, find_objects

        finest, threads = self._finest, check_threads(None)
        band = None if band is None else check_integer("band", band, 0, self._sums.mean.shape[1] - 1)
        if not isinstance(bright, bool | np.bool_ | None):
            raise TypeError(f"bright must be True, False or None, got {bright!r}")
        if finest.are_objects:
            return self
        pixels, regions = read_again(finest.source, finest.labels, finest.sums, threads)
        options = ObjectOptions(band, bright, self._min_size)
        labels = find_objects(pixels, regions, finest.sums, self.model.fill, self.grid.spacing, options, threads)
        graph, sums = describe_objects(pixels, labels, self.model, finest.coarseness, threads)
        if self._graph.classes is not None:
            graph = replace(graph, classes=majority(labels, graph.count, self._painted(self._classes, 0)))
        objects = replace(finest, labels=labels, graph=graph, sums=sums, are_objects=True)
        return objects.cut(finest.coarseness, 1, threads)
