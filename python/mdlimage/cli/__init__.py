"""The mdlimage command."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence

from mdlimage import __version__
from mdlimage._native import LEVEL
from mdlimage.cli import demo, segment, shape
from mdlimage.cli.common import USER_ERRORS, Parser, report


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="mdlimage",
        description="Find structure in noisy data by minimum description length, with nothing to tune.",
        epilog="examples:\n  mdlimage demo\n  mdlimage segment scene.tif -o labels.tif\n"
        "  mdlimage shape scan.npz -o outline.csv",
    )
    parser.add_argument("--version", action="version", version=f"mdlimage {__version__} ({LEVEL} kernels)")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for command in (demo, segment, shape):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(
            name, help=command.__doc__, description=command.__doc__, epilog=command.EXAMPLES
        )
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows cannot take every symbol that is printed
    words = sys.argv[1:] if argv is None else argv
    parser = build_parser()
    if not words:
        parser.print_help(sys.stderr)
        return 2
    arguments = parser.parse_args(words)
    # A batch system stops a job with SIGTERM, which must remove unfinished outputs as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(arguments.run(arguments))
    except USER_ERRORS as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        print("mdlimage: interrupted", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
