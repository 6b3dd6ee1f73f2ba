"""Delimited text as people save it: any usual separator, a title above the header, empty rows, decimal commas."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...layout import plain_name

BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}


@dataclass(frozen=True)
class Table:
    header: list[str]  # empty if the file starts with numbers
    cells: np.ndarray  # (rows, columns) of text
    lines: list[int]  # where each row is in the file

    @classmethod
    def read(cls, text: str, is_header: Callable[[list[str]], bool], wanted: str) -> "Table":
        """The rows after the first that `is_header` accepts or, failing that, from the first that is all numbers."""
        sample = [line for line in text[:200_000].splitlines() if line.strip() and not line.startswith("#")]
        mark = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) > len(sample)), " ")
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=mark, skipinitialspace=True)
        try:
            numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}.") from None
        if not (rows := {line: row for line, row in numbered if any(row)}):
            return cls([], np.empty((0, 0), object), [])
        top = list(rows)[:20]
        first = next((line for line in top if is_header(rows[line])), None)
        header = rows[first] if first else []
        if first is None and not (first := next((line for line in top if _all_numbers(rows[line])), None)):
            raise ValueError(f"it has no header row with {wanted}.")
        if not header and (above := [line for line in top if line < first and sum(map(bool, rows[line])) > 3]):
            raise ValueError(f"line {above[0]} is neither all numbers nor a header with {wanted}.")
        lines = [line for line, row in rows.items() if line >= first and row != header and not _is_comment(row)]
        used = [_filled(header)] if header else [_filled(rows[line]) for line in lines]
        width = max(used)
        for line in lines:
            if len(rows[line]) < width or any(rows[line][width:]):
                raise ValueError(f"line {line} has {len(rows[line])} cells, but the table has {width} columns.")
        cells = np.array([rows[line][:width] for line in lines], dtype=object).reshape(len(lines), width)
        return cls(header[:width], cells, lines)

    def find(self, names: str) -> int | None:
        """The column that has one of these names, however it is spelt; earlier names win."""
        return find(self.header, names)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns as floats; an empty cell is NaN."""
        cells = self.cells[:, list(columns)]
        try:
            return cells.astype(float)
        except ValueError:
            values = np.empty(cells.shape)
        points = any("." in cell for cell in cells.flat)  # then a comma is not the decimal mark
        for (row, column), cell in np.ndenumerate(cells):
            try:
                values[row, column] = _number(cell if points else cell.replace(",", "."))
            except ValueError:
                advice = " Use one decimal mark, and no thousands separators." if "," in cell else ""
                raise ValueError(f"line {self.lines[row]}: {cell[:40]!r} is not a number.{advice}") from None
        return values


def find(header: list[str], names: str) -> int | None:
    plain = [re.sub(r"_?(id|idx|index|number|num|no|name)$", "", plain_name(name)) or name.lower() for name in header]
    return next((plain.index(name) for name in names.split() if name in plain), None)


def _number(cell: str) -> float:
    return np.nan if cell.lower() in BLANKS else float(cell.replace("\N{MINUS SIGN}", "-"))


def _all_numbers(row: list[str]) -> bool:
    try:
        return len([_number(cell.replace(",", ".")) for cell in row]) > 3
    except ValueError:
        return False


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ") or row == ["#"]


def _filled(row: list[str]) -> int:
    return max(column for column, cell in enumerate(row, 1) if cell)
