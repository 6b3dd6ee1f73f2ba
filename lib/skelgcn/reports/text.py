"""Labels and tables as text that is safe to show and to open."""

import re
from typing import Any

import pandas as pd


def printable(text: Any, limit: int | None = None) -> str:
    """Any label as one line of text, shortened in the middle to `limit` letters."""
    line = re.sub(r"[\x00-\x1f\x7f]+", " ", str(text))
    return line if limit is None or len(line) <= limit else f"{line[: limit // 2]}…{line[1 - (limit + 1) // 2 :]}"


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV, a named index included. Text that a spreadsheet would run as a formula gets a `'` first."""

    def safe(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value

    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    return table.map(safe).rename(columns=safe).to_csv(index=False, float_format="%.6g", lineterminator="\n")
