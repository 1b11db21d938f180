"""File names, errors that carry them, and outputs that appear whole or not at all."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]

MEMBERS = "mdlimage_members"  # the attribute in which a Zarr store of ours lists its arrays
_TIFF = (".tif", ".tiff")
_PICTURES = (*_TIFF, ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".jp2")


def suffix_of(path: PathLike, allowed: Collection[str]) -> str:
    """Return the suffix in lower case, which must be one of `allowed`. Those may be double, as .nii.gz is."""
    name = Path(path).name.lower()
    if found := [suffix for suffix in allowed if name.endswith(suffix) and name != suffix]:
        return max(found, key=len)
    raise ValueError(f"{path}: the name must end in {', '.join(allowed)}")


def is_store(path: Path) -> bool:
    """Whether a folder is a Zarr store."""
    return path.is_dir() and any((path / name).is_file() for name in (".zgroup", ".zarray", "zarr.json"))


def side_files(path: Path, *, overviews: bool = True) -> list[Path]:
    """Where GDAL and SQLite look for more about a file, whether or not anything is there."""
    suffix = path.suffix.lower()
    if suffix == ".gpkg":
        return [Path(f"{path}{end}") for end in ("-wal", "-shm", "-journal", ".aux.xml")]
    if suffix not in (*_PICTURES, ".nc"):
        return []
    added = [".aux.xml", ".msk", *[".ovr", ".ovr.aux.xml", ".msk.ovr", ".vat.dbf", ".vat.cpg"] * overviews]
    swapped = [
        f"{suffix[:2]}{suffix[-1]}w",
        f"{suffix}w",
        ".wld",
        ".tab",
        ".rpb",
        "_rpc.txt",
        ".aux",
        *[".rrd"] * overviews,
    ]
    return [
        Path(f"{base}{spelling}")
        for base, ends in ((path, added), (path.with_suffix(""), swapped if suffix != ".nc" else ()))
        for end in ends
        for spelling in (end, end.upper())
    ]


def _stale_side_files(path: Path) -> list[Path]:
    """The side files that would be taken to describe a new file of this name, and that no other image shares."""
    others = [path.with_suffix(end) for suffix in _PICTURES for end in (suffix, suffix.upper())]
    shared = {side for other in others if other != path and other.exists() for side in side_files(other)}
    # A file that shares only the stem, such as a.tfw for a.tif, may be anything unless an old a.tif is there.
    is_own = path.exists()
    return [
        side
        for side in side_files(path)
        if side.is_file()
        and side not in shared
        and side.suffix.lower() != ".tab"
        and (is_own or side.name.startswith(path.name))
    ]


def check_outputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is another output, or whose writing would change or remove an input."""

    def identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
        return {(status.st_dev, status.st_ino) for path in paths if path.exists() for status in [path.stat()]}

    sources = {Path(name).resolve() for name in inputs}
    protected, folders = identities(sources), {folder for source in sources for folder in source.parents}
    seen = set()
    for name in outputs:
        path = Path(name).resolve()
        if identities([path]) & protected:
            raise ValueError(f"{name} is an input, and will not be overwritten")
        if identities(_stale_side_files(path)) & protected or (path in folders and is_store(path)):
            raise ValueError(f"{name}: replacing it would remove an input")
        if any(folder in sources and is_store(folder) for folder in path.parents):
            raise ValueError(f"{name} lies inside an input, which will not be changed")
        if path in seen:
            raise ValueError(f"{name} is given for two outputs")
        seen.add(path)


def check_length(path: PathLike, described: int) -> None:
    """Refuse a file that has fewer bytes than its header describes."""
    if (missing := described - Path(path).stat().st_size) > 0:
        raise ValueError(f"it is cut off, {missing:,} bytes short of what its header describes")


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[None]:
    """Name the file in whatever a library raises on failing to read it; each has exceptions of its own."""
    try:
        yield
    except MemoryError, ImportError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename and (error.errno or 0) > 0:
            raise
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        words = str(cause.strerror if isinstance(cause, OSError) and cause.strerror else cause)
        # These errors mean that a parser met something unexpected, and their own words would not help.
        if isinstance(cause, AttributeError | IndexError | ZeroDivisionError) or "NoneType" in words or not words:
            words = "it is cut off or damaged"
        elif isinstance(cause, KeyError):
            words = f"it is damaged, or lacks {words}"
        refusal = ValueError(f"{path}: cannot be read as {kind}: {words}")
        try:
            raise refusal from None
        finally:
            refusal.__context__ = None  # a cluster sends the whole chain back, and GDAL's errors do not survive that


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well.

    Entering fails at once if `path` cannot be written. Old side files are removed, and new ones moved in.
    """
    target = Path(path).resolve()
    try:
        if target.is_dir() and not _is_own_store(target):
            reason = "it is a store that mdlimage did not write" if is_store(target) else os.strerror(errno.EISDIR)
            raise OSError(errno.EISDIR, reason)
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not target.parent.exists():
            raise OSError(errno.ENOENT, "its folder does not exist")
        folder = tempfile.TemporaryDirectory(prefix=".mdlimage-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", os.fspath(path)) from None
    with folder:
        scratch = Path(folder.name, Path(path).name)
        try:
            yield scratch
        except OSError as error:
            if error.filename == str(scratch) or (error.errno and not error.filename and any(scratch.parent.iterdir())):
                error.filename = os.fspath(path)
            raise
        stale = {*_stale_side_files(Path(path)), *_stale_side_files(target)}
        if scratch.is_file():
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, scratch)
        if target.exists() and (target.is_dir() or scratch.is_dir()):
            target.rename(Path(folder.name, ".replaced"))
        scratch.replace(target)
        for side in stale:
            side.unlink(missing_ok=True)
        for side in side_files(scratch):
            if side.exists():
                shutil.move(side, Path(path).with_name(side.name))


def _is_own_store(path: Path) -> bool:
    """A store may hold anything, so only one of ours is replaced, and only if nothing has been added to it."""
    for name in (".zattrs", "zarr.json"):
        if (path / name).is_file():
            with reading(path, "a Zarr store to replace"):
                content = json.loads((path / name).read_bytes())
                members = content.get("attributes", content).get(MEMBERS)
                return members is not None and {part.name for part in path.iterdir() if part.is_dir()} <= set(members)
    return False
