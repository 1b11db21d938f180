"""Optional dependencies, which load on first use."""

import sys
from importlib.util import find_spec

_EXTRA_OF = {
    "dask": "dask",
    "distributed": "dask",
    "geopandas": "geo",
    "h5py": "mri",
    "ismrmrd": "mri",
    "mrcfile": "microscopy",
    "netCDF4": "geo",
    "nibabel": "microscopy",
    "pyproj": "geo",
    "rasterio": "geo",
    "rioxarray": "geo",
    "xarray": "geo",
    "zarr": "microscopy",
}


def require(module: str, purpose: str) -> None:
    """Raise an ImportError that names the extra to install, unless `module` is there."""
    if find_spec(module) is None:
        extra = _EXTRA_OF[module]
        raise ImportError(f"{purpose} needs {module}: install the extra mdlimage[{extra}]", name=module)


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether a value is of a library's class. The library is not imported: until it is, no such value exists."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
