"""A table with its caption: shown in a notebook, saved as CSV and LaTeX. Text stays text in all three."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..files import write_atomically
from .text import csv_text, printable

_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {letter: "{" + letter + "}" for letter in "[*"}  # after a row's \\ they would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "θ": r"$\theta$", "−": "$-$"}
    | {"`": r"\textasciigrave{}"}
)
LINE = 88  # about the letters in a line of LaTeX's \scriptsize


@dataclass(frozen=True, repr=False)
class Table:
    frame: pd.DataFrame
    caption: str

    def __repr__(self) -> str:
        return self.caption + ("" if self.frame.empty else "\n" + self._texts().to_string(index=False))

    def _repr_html_(self) -> str:
        def row(tag: str, texts: Any) -> str:
            cells = zip(self._sides(), map(html.escape, texts), strict=True)
            return (
                "<tr>" + "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in cells) + "</tr>"
            )

        texts = self._texts()
        rows = "".join(row("td", cells) for cells in texts.to_numpy())
        body = f"<table><thead>{row('th', texts.columns)}</thead><tbody>{rows}</tbody></table>" if rows else ""
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self.caption)}</p>{body}</div>'

    def latex(self) -> str:
        """As wide as the line at most, for the packages array, booktabs, longtable and fontenc (T1)."""
        texts, columns = self._texts(), ""
        words = [max(map(_width, " ".join([name, *cells]).split()), default=0) for name, cells in texts.items()]
        longest = [max(map(_width, cells), default=0) for _, cells in texts.items()]
        choices = [np.maximum(words, np.minimum(longest, most)) + 1.2 for most in range(LINE, -1, -1)]
        letters = next((choice for choice in choices if choice.sum() <= LINE), choices[-1])  # wraps the longest cells
        for share, side in zip(letters / max(LINE, letters.sum()), self._sides(), strict=True):
            ragged = "left" if side == "right" else "right"
            columns += rf">{{\ragged{ragged}\arraybackslash}}p{{\dimexpr{int(1000 * share) / 1000}\linewidth-4pt}}"
        head, *rows = (" & ".join(map(_escaped, row)) + r" \\" for row in [texts.columns, *texts.to_numpy()])
        top, caption = rf"\toprule {head} \midrule", rf"\caption{{{_escaped(self.caption)}}} \\"
        start = [r"{\scriptsize\setlength{\tabcolsep}{2pt}", rf"\begin{{longtable}}{{{columns}}}", caption]
        return "\n".join(
            [*start, top, r"\endfirsthead", top, r"\endhead", *rows, r"\bottomrule", "\\end{longtable}}\n"]
        )

    def save(self, stem: Path | str) -> "Table":
        """Write `stem`.csv and `stem`.tex, unless there are no rows."""
        if not self.frame.empty:
            Path(stem).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(Path(f"{stem}.csv"), csv_text(self.frame).encode())
            write_atomically(Path(f"{stem}.tex"), self.latex().encode())
        return self

    def _sides(self) -> list[str]:
        return ["right" if pd.api.types.is_numeric_dtype(kind) else "left" for kind in self.frame.dtypes]

    def _texts(self) -> pd.DataFrame:
        return self.frame.apply(_column).rename(columns=printable)


def _column(values: pd.Series) -> pd.Series:
    """Numbers get as many decimals as the longest of them has, up to four; what is missing is blank."""
    if not pd.api.types.is_float_dtype(values):
        return values.map(lambda value: "" if pd.isna(value) else printable(value))
    known = values.dropna()
    places = next((places for places in (1, 2, 3) if (known.round(places) == known).all()), 4)
    return values.map(lambda value: "" if pd.isna(value) else f"{value + 0:.{places}f}")


def _width(text: str) -> float:
    return len(text) + 0.6 * len(re.findall("[A-Z%]", text))


def _escaped(text: Any) -> str:
    text = re.sub(r"^-(?=[\d.]+$)", "−", printable(text))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(_LATEX))  # doubled, these would become other signs
