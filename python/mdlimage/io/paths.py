"""File names, errors that carry them, and outputs that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def suffix_of(path: PathLike, allowed: Collection[str]) -> str:
    """Return the path's suffix in lower case, which must be one of `allowed`."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise ValueError(f"{path}: the name must end in {', '.join(allowed)}")
    return suffix


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[None]:
    """Name the file in whatever a library raises on failing to read it; each has exceptions of its own."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise ValueError(f"{path}: cannot be read as {kind}: {cause}") from error


@contextmanager
def staged(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well.

    Entering fails at once if `path` cannot be written.
    """
    target = Path(path).resolve()
    try:
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        folder = tempfile.TemporaryDirectory(prefix=".mdlimage-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", os.fspath(path)) from None
    with folder:
        scratch = Path(folder.name, Path(path).name)
        try:
            yield scratch
        except OSError as error:
            if error.filename == str(scratch) or (scratch.exists() and error.errno and not error.filename):
                error.filename = os.fspath(path)
            raise
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
