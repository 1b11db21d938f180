"""Tables in text files, as spreadsheets save and open them."""

import csv
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdlimage.images.windows import spans
from mdlimage.io.paths import PathLike, reading, staged, suffix_of

_DELIMITERS = ",;\t| "
_HEADER_LINES = 200
_ROWS_PER_BATCH = 4096  # a number takes four times the memory once Python holds it
_READS_BOTH_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,99}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")  # always finite, and NumPy reads it
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"), True),
    **dict.fromkeys(("", "0", "false", "f", "no", "n", "falsch", "faux", "falso", "onwaar"), False),
}
_NUMBER_WITH_MARK = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{group} '’]\d{{3}})+|\d*)(\{mark}\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class TextTable:
    """Columns of text under lower-case names, and the line of the file that each row came from."""

    path: PathLike
    columns: dict[str, list[str]]
    lines: list[int]

    def numbers(self, *names: str) -> NDArray[np.float64]:
        """Return the named columns as (rows, names). They must agree on one decimal mark."""
        mark = self._decimal_mark(self._cells(names))
        columns = [self.columns[name] for name in names]
        if mark == "." and all(all(map(_PLAIN_NUMBER.fullmatch, column)) for column in columns):
            return np.array(columns, np.float64).T
        to_plain = str.maketrans(dict.fromkeys(".,'’ ", "") | {mark: "."})
        values = []
        for line, name, text in self._cells(names):
            is_number = _NUMBER_WITH_MARK[mark].fullmatch(text) and re.match(r"[+-]?[.,]?\d", text)
            if not is_number or not math.isfinite(value := float(text.translate(to_plain))):
                what = f"{text!r}, not a finite number with the decimal mark {mark!r}" if text else "empty"
                raise ValueError(f"{self.path}, line {line}: {name} is {what}")
            values.append(value)
        return np.reshape(values, (-1, len(names)))

    def flags(self, name: str) -> NDArray[np.bool_]:
        """Return a column of true and false, as spreadsheets spell them. An empty cell is false."""
        values = []
        for line, text in zip(self.lines, self.columns[name]):
            word = re.sub(r"[.,]0*$", "", text.casefold()) if text[:1].isdigit() else text.casefold()
            if word not in _FLAGS:
                raise ValueError(f"{self.path}, line {line}: {name} is {text!r}, not true, false, 1 or 0")
            values.append(_FLAGS[word])
        return np.array(values)

    def labels(self, name: str) -> list[str]:
        """Return a column whose text groups the rows, or empty text if there is no such column.

        Labels that differ only in letter case, or in how their letters are encoded, all get the first one's spelling.
        """
        first: dict[str, str] = {}
        texts = self.columns.get(name, [""] * len(self.lines))
        return [first.setdefault(unicodedata.normalize("NFKC", text).casefold(), text) for text in texts]

    def _cells(self, names: Sequence[str]) -> Iterator[tuple[int, str, str]]:
        """The line, the column's name and the text of each cell, row by row."""
        for row, line in enumerate(self.lines):
            for name in names:
                yield line, name, self.columns[name][row].replace("−", "-")

    def _decimal_mark(self, cells: Iterable[tuple[int, str, str]]) -> str:
        """The point or comma of the first number that cannot be read both as decimals and as thousands."""
        doubtful = None
        for line, name, text in cells:
            if _READS_BOTH_WAYS.fullmatch(text):
                doubtful = doubtful or f"line {line}: {name} is {text!r}"
            elif (marks := re.findall("[.,]", text)) and marks.count(marks[-1]) == 1:
                return str(marks[-1])
        if doubtful:
            raise ValueError(f"{self.path}, {doubtful}, which may be decimals or thousands: save more decimals")
        return "."


def read_table(path: PathLike, required: Collection[str]) -> TextTable:
    """Read the rows under the first line that has the `required` names, in any order and letter case."""
    with reading(path, "a table"):
        # Only names and numbers are read, so a title in another encoding does no harm.
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
        start, delimiter, names = _find_header(lines, required)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        numbered = [(start + 1 + reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    # A comment starts with "# "; a spreadsheet's "#N/A" is an error to report.
    rows = {line: row for line, row in numbered if any(row) and row[0].partition(" ")[0] != "#"}
    if not rows:
        raise ValueError(f"{path}: there are no rows under the header on line {start + 1}")
    for name in required:
        if names.count(name) > 1:
            raise ValueError(f"{path}, line {start + 1}: the column {name} stands twice")
    for line, row in rows.items():
        if any(row[len(names) :]):
            raise ValueError(f"{path}, line {line}: {len(row)} cells stand under a header of {len(names)}")
        row += [""] * (len(names) - len(row))
    return TextTable(
        path, {name: [row[index] for row in rows.values()] for index, name in enumerate(names)}, list(rows)
    )


def _find_header(lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    closest: set[str] = set()
    for number, line in enumerate(lines[:_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            # numpy.savetxt starts its header with "#".
            cells = next(csv.reader([line.removeprefix("#")], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"[\s_-]+", "_", cell.strip().casefold()) for cell in cells]
            if set(required) <= set(names):
                return number, delimiter, names
            closest = max(closest, set(required) & set(names), key=len)
    missing = ", ".join(name for name in required if name not in closest)
    hint = f"missing: {missing}" if closest else "it must be UTF-8 text with such a header"
    raise ValueError(f"no line names the columns {', '.join(required)} ({hint})")


def write_table(path: PathLike, columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> None:
    """Write a dict of columns, such as `.regions` or `.objects`, as CSV. Missing values are left empty."""
    suffix_of(path, (".csv", ".txt"))
    if not hasattr(columns, "keys"):
        raise TypeError(f"columns must be a dict of columns, such as a result's .regions, got {type(columns).__name__}")
    count = max((len(columns[name]) for name in columns), default=0)
    if short := [name for name in columns if len(columns[name]) != count]:
        raise ValueError(f"columns must all have {count:,} entries, got {len(columns[short[0]]):,} in {short[0]!r}")
    batches = (zip(*(_cells(columns[name][rows]) for name in columns)) for rows in spans(count, _ROWS_PER_BATCH))
    _write_cells(path, columns, itertools.chain.from_iterable(batches))


def write_rows(path: PathLike, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and rows as CSV."""
    _write_cells(path, header, (map(_cell, row) for row in rows))


def _write_cells(path: PathLike, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with staged(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(itertools.chain([map(_cell, header)], rows))


def _cells(column: Any) -> Iterable[object]:
    """A column of numbers without gaps needs no look at each cell."""
    if hasattr(column, "to_numpy"):  # pandas has several kinds of missing value
        return map(_cell, column.astype(object).to_numpy(na_value=None))
    if not isinstance(column, np.ndarray):
        return map(_cell, column)
    values: list[object] = column.tolist()
    return values if column.dtype.kind in "biuf" and not np.isnan(column).any() else map(_cell, values)


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return None if value != value else value
