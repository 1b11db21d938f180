"""What the commands share: one-line errors, and outputs that are checked first and appear together."""

import argparse
import math
import re
import sys
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn

from mdlimage.io.paths import staged, suffix_of

USER_ERRORS = (ValueError, TypeError, OSError, ImportError, MemoryError)
FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_TITLE_WIDTH = 70
# Messages from the Python calls name keywords, which the user of a command knows as options.
_KEYWORDS = re.compile(r"(?<![\w/.-])((?:channel|coil|frame)_axis|trajectory_unit|min_size|max_order)(?![\w/-]|\.\w)")
# Keywords that are ordinary words too count only where they are quoted, or begin a complaint.
_QUOTED_WORDS = re.compile(r"`(bands|bbox|frame|group|series|volume|within|classes)`")
_LEADING_WORDS = re.compile(
    r"(?:^|(?<=: ))(bands|bbox|coarseness|correlation|gain|looks|rows|scale|threads|tile|trajectory)"
    r"(?= must| applies| does not apply)"
)


class Parser(argparse.ArgumentParser):
    """Reports bad usage in one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, suggest_on_error=True, **options)

    def error(self, message: str) -> NoReturn:
        if message.endswith("required: IN"):
            message += ", which goes before any option that takes a list"
        self.exit(2, f"mdlimage: error: {message} (see {self.prog} --help)\n")


def add_run_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("running")
    group.add_argument("--threads", type=int, metavar="N", help="threads in all (default: every core)")
    group.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        default=sys.stderr.isatty(),
        help="show a progress bar (default: on a terminal)",
    )
    return group


def describe(error: BaseException) -> str:
    """One line, in which Python's keywords are spelled as options."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    text = f"out of memory {error}" if isinstance(error, MemoryError) else str(error)
    text = _LEADING_WORDS.sub(r"--\1", _QUOTED_WORDS.sub(r"--\1", text))
    return _KEYWORDS.sub(lambda keyword: "--" + keyword[0].replace("_", "-"), " ".join(text.split()))


def report(error: BaseException) -> None:
    print(f"mdlimage: error: {describe(error)}", file=sys.stderr)


def named_outputs(given: Mapping[str, Any], suffixes: Mapping[str, Collection[str]]) -> dict[str, str]:
    """The outputs that the user asked for, by option, each with a suffix that its option can write."""
    outputs = {option: name for option in suffixes if (name := given.get(option)) is not None}
    for option, name in outputs.items():
        suffix_of(name, suffixes[option])
    return outputs


@contextmanager
def staged_outputs(outputs: Mapping[str, str]) -> Iterator[dict[str, Path]]:
    """Yield a scratch path for each output. None takes its place unless all were written."""
    with ExitStack() as stack:
        yield {option: stack.enter_context(staged(name)) for option, name in outputs.items()}


def save_figure(path: Path, panels: Sequence[tuple[str, Callable[..., object]]], side: float = 7) -> None:
    """Draw titled panels, each by a function that takes `ax`, without a window or pyplot's state."""
    from matplotlib.figure import Figure

    columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    rows = -(-len(panels) // columns)
    side = max(side / columns**0.5, 3)
    figure = Figure(figsize=(side * columns, side * rows), layout="compressed")
    for index, (title, draw) in enumerate(panels, 1):
        ax = figure.add_subplot(rows, columns, index)
        draw(ax=ax)
        ax.set_title(textwrap.fill(title, _TITLE_WIDTH), parse_math=False)
    with staged(path) as scratch:
        figure.savefig(scratch, dpi=150, bbox_inches="tight")
