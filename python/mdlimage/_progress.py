"""The progress bar of long calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(enabled: bool, description: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each step. `total` is None where the number of steps is unknown."""
    if not enabled:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=description, total=total, leave=False) as bar:
        yield bar.update
