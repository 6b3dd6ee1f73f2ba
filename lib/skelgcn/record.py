"""The command that trains the recorded groups of runs and writes their rows."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import pandas as pd
import typer

from .data.catalogue import load, source_in
from .data.clips import Clips
from .files import home, locked, write_atomically
from .studies import costs
from .studies.groups import GROUPS, TWO_STREAMS
from .studies.results import FUSED, Results, Row, row_of
from .training.run import caption_of

if TYPE_CHECKING:
    from .training.plan import Plan

MEASUREMENTS = ("costs", "heat-maps")  # which train nothing
SHOWN = "irds"  # whose licence lets us keep weights, to draw heat maps from


def record(
    groups: Annotated[list[str], typer.Argument(help=f"Any of {', '.join([*GROUPS, *MEASUREMENTS])}.")],
    data: Annotated[Path | None, typer.Option(help="The folder of archives. Default: SKELGCN_HOME.")] = None,
    results: Annotated[Path | None, typer.Option(help="Where the rows go. Default: SKELGCN_HOME/results.")] = None,
    workers: Annotated[int, typer.Option(help="Processes; 0 is as many as suit this machine.")] = 0,
    cluster: Annotated[str, typer.Option(help="The address of a Dask scheduler.")] = "",
    device: str = "auto",
    precision: Annotated[str, typer.Option(help="auto keeps the rows that are of another precision.")] = "auto",
) -> None:
    """Train groups of runs and record each as it finishes. Run it again to resume."""
    from .studies.workers import train_all

    if unknown := [name for name in groups if name not in (*GROUPS, *MEASUREMENTS)]:
        raise ValueError(f"There is no group {unknown[0]!r}. Choose from {', '.join([*GROUPS, *MEASUREMENTS])}.")
    folder = results or home() / "results"
    if "costs" in groups:  # before any training, which would disturb the timing
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / costs.FILE, costs.measure(device).round(3).to_csv(index=False).encode())
    recordings = []
    for name in [name for name in groups if name in GROUPS]:
        plans = GROUPS[name].plans(_at_hand(GROUPS[name].splits, data), device=device, precision=precision)
        if precision == "auto":
            recorded = _settled(Results.read(name, folder=folder).runs)
            plans = [(variant, _as_recorded(one, recorded)) for variant, one in plans]
        recordings.append(_Recording(name, folder, plans))

    def write_rows(_: Any = None) -> None:
        for recording in recordings:
            recording.update()

    write_rows()
    if left := [one for recording in recordings for one in recording.left()]:
        train_all(left, workers, cluster, write_rows)
    if "heat-maps" in groups:
        from .studies import heat_maps

        heat_maps.record(load(SHOWN, source_in(SHOWN, data)), folder)
    print(f"The results are in {folder}.")


def _at_hand(splits: list[tuple[str, str]], data: Path | None) -> dict[str, Clips]:
    """The data sets of these splits, but for those that cannot be found."""
    loaded, missing = {}, []
    for name in dict(splits):
        try:
            loaded[name] = load(name, source_in(name, data))
        except FileNotFoundError as error:
            missing.append(str(error))
    if not loaded:
        raise FileNotFoundError(" ".join(missing))
    for problem in missing:
        print(f"Left out: {problem}")
    return loaded


def _settled(rows: pd.DataFrame) -> set[str]:
    """The runs that need no training. A stream is not among them until its scores have been fused with the other's."""
    whole = rows[(rows.model != TWO_STREAMS.model) | (rows.variant == FUSED)]
    return {name for key in whole.run for name in key.split("+")}


def _as_recorded(plan: "Plan", recorded: set[str]) -> "Plan":
    """The plan in the precision in which it has a row, so that a machine of another kind can carry a group on."""
    from .hardware import PRECISIONS

    alike = [plan, *(replace(plan, precision=precision) for precision in PRECISIONS)]
    return next((one for one in alike if one.path.name in recorded), plan)


class _Recording:
    """A group's rows while it is trained. A run that has a row is not trained again, even if its folder is gone."""

    def __init__(self, name: str, folder: Path, plans: list[tuple[str, "Plan"]]) -> None:
        self.name, self.folder = name, folder
        self.wanted = [(variant, [one]) for variant, one in plans]  # for each row, its variant and its runs
        streams: dict[tuple[int, str], list[Plan]] = {}
        for _, one in plans:
            if one.model == TWO_STREAMS.model:
                streams.setdefault((one.seed, one.test.fingerprint), []).append(one)
        self.wanted += [(FUSED, pair) for pair in streams.values() if len(pair) == 2]
        old = Results.read(name, folder=folder)
        self.rows: dict[str, Row] = {row["run"]: (row, old.splits[row["split"]]) for row in old.runs.to_dict("records")}
        self.written = 0

    def left(self) -> list["Plan"]:
        return [one for _, runs in self.wanted if _key(runs) not in self.rows for one in runs]

    def update(self) -> None:
        """Add the rows of the runs that have finished."""
        for variant, runs in self.wanted:
            if _key(runs) not in self.rows and all(one.done for one in runs):
                self.rows[_key(runs)] = row_of(variant, *(one.run() for one in runs))
        done = [runs for _, runs in self.wanted if _key(runs) in self.rows]
        if len(done) > self.written:
            self._write(done)
            self.written = len(done)

    def _write(self, done: list[list["Plan"]]) -> None:
        """A model's older rows on a split stay until the new ones can replace them all, so that none are mixed."""
        new = Results.of([self.rows[_key(runs)] for runs in done])
        unfinished = {(caption_of(one.data), one.model) for one in self.left()}
        finished_splits = set(new.runs.data) - {data for data, _ in unfinished}
        complete = set(_tables(new)) - unfinished
        with locked(home() / "record"):  # another job may be recording other data
            old, keys = Results.read(self.name, folder=self.folder), ["data", "model", "variant", "seed"]
            unmatched = set(old.runs[keys].itertuples(index=False)) - set(new.runs[keys].itertuples(index=False))
            kept = {(key.data, key.model) for key in unmatched if key.data not in finished_splits} - complete
            (old.among(_tables(old).isin(kept)) + new.among(~_tables(new).isin(kept))).write(self.name, self.folder)
        for one, *_ in done:
            is_shown = one.model in GROUPS[self.name].weights and (one.data["name"], one.seed) == (SHOWN, 0)
            if is_shown and one.done and (caption_of(one.data), one.model) not in kept:
                _keep_weights(one, self.folder)


def _tables(results: Results) -> pd.MultiIndex:
    """For each row, its split and model."""
    return pd.MultiIndex.from_frame(results.runs[["data", "model"]])


def _key(runs: list["Plan"]) -> str:
    return "+".join(one.path.name for one in runs)


def _keep_weights(plan: "Plan", folder: Path) -> None:
    from .models.weights import FILE

    content, path = (plan.path / FILE).read_bytes(), folder / "weights" / f"{SHOWN}-{plan.model}.safetensors"
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, content)


if __name__ == "__main__":
    typer.run(record)
