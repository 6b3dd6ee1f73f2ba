"""The recorded runs, in named groups, and the command that trains them and writes their rows."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .data.catalogue import load, source_in
from .data.clips import Clips
from .files import home, locked, write_atomically
from .studies import costs
from .studies.results import FUSED, Results, Row, row_of
from .studies.study import STUDIES, Study, plans_of
from .training.run import Run

if TYPE_CHECKING:
    from .training.plan import Plan


@dataclass(frozen=True)
class Group:
    """Every variant of `studies` on each (data set, protocol) with each seed. `options` are those of `train`."""

    studies: list[Study]
    splits: list[tuple[str, str]]
    seeds: tuple[int, ...] = (0, 1, 2)
    options: dict[str, Any] = field(default_factory=dict)
    weights: bool = False  # keep those of seed 0 on IntelliRehabDS, whose licence allows it, to redraw heat maps


def _whole(*models: str) -> list[Study]:
    return [Study(model, model, {model: {}}) for model in models]


UTD, IRDS, UCLA = ("utd-mhad", "xsub"), ("irds", "xsub"), ("nw-ucla", "xview")
NTU60 = [("ntu60", "xsub"), ("ntu60", "xview")]
OFFICIAL = [*NTU60, ("ntu120", "xsub"), ("ntu120", "xset"), ("uav-human", "csv1"), ("uav-human", "csv2")]
SHORT, PAPER = {"recipe": "plain", "frames": 12, "epochs": 20}, {"recipe": "paper"}
TWO_STREAMS = Study("2s-AGCN", "2s-agcn", {"joint": {}, "bone": {"stream": "bone"}})

GROUPS = {
    "ablations": Group(list(STUDIES.values()), [UTD], options=SHORT),
    "rotation": Group([STUDIES["flagcn-rotation"]], [UCLA], options=SHORT | {"epochs": 10}),
    "baselines": Group([*_whole("st-gcn"), TWO_STREAMS], [UTD], (0,), SHORT),
    "headline": Group(_whole("tfc-gcn", "flagcn"), [UTD, IRDS, UCLA], weights=True),
    "mini": Group(_whole("mini"), [UTD, IRDS, UCLA]),
    "official": Group(_whole("tfc-gcn", "flagcn"), OFFICIAL, (0,), PAPER),
    "official-ablations": Group(list(STUDIES.values()), NTU60[:1], options=PAPER),
    "official-rotation": Group([STUDIES["flagcn-rotation"]], NTU60[1:], options=PAPER),
}


def record(
    groups: Annotated[list[str], typer.Argument(help=f"Any of {', '.join(GROUPS)}, costs.")],
    data: Annotated[Path | None, typer.Option(help="The folder of archives. Default: SKELGCN_HOME.")] = None,
    results: Annotated[Path | None, typer.Option(help="Where the rows go. Default: SKELGCN_HOME/results.")] = None,
    workers: Annotated[int, typer.Option(help="Processes; 0 is as many as suit this machine.")] = 0,
    cluster: Annotated[str, typer.Option(help="The address of a Dask scheduler.")] = "",
    device: str = "auto",
    precision: str = "auto",
) -> None:
    """Train groups of runs and record each as it finishes. Run it again to resume."""
    from .studies.workers import train_all
    from .training.plan import plan

    if unknown := [name for name in groups if name not in (*GROUPS, "costs")]:
        raise ValueError(f"There is no group {unknown[0]!r}. Choose from {', '.join(GROUPS)}, costs.")
    folder, planned = results or home() / "results", {}
    for name in groups:
        if name == "costs":  # before any training, which would disturb the timing
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / costs.FILE, costs.measure(device).round(3).to_csv(index=False).encode())
            continue
        group = GROUPS[name]
        shared = partial(plan, device=device, precision=precision, **group.options)
        found = _found(group.splits, data)
        makers = [partial(shared, clips=clips, protocol=protocol) for clips, protocol in found]
        planned[name] = [
            one for seed in group.seeds for make in makers for one in plans_of(group.studies, make, [seed])
        ]
    rows: dict[str, dict[Path, Row]] = {name: {} for name in planned}

    def merge(_: Any = None) -> None:
        for name, plans in planned.items():
            if new := [(variant, one) for variant, one in plans if one.done and one.path not in rows[name]]:
                rows[name] |= {one.path: row_of(variant, Run(one.path)) for variant, one in new}
                _write(name, folder, [one for _, one in plans], rows[name])

    merge()
    if planned:
        train_all([one for plans in planned.values() for _, one in plans], workers, cluster, merge)
    print(f"The results are in {folder}.")


def _found(splits: list[tuple[str, str]], data: Path | None) -> list[tuple[Clips, str]]:
    """The splits whose data are at hand."""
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
    return [(loaded[name], protocol) for name, protocol in splits if name in loaded]


def _write(name: str, folder: Path, plans: list["Plan"], rows: dict[Path, Row]) -> None:
    """Old rows of a split give way, all at once, when each has a successor or no run on that split is left."""
    done = [one for one in plans if one.path in rows]
    new = Results.of([rows[one.path] for one in done] + _fused(done))
    waiting = {one.test.fingerprint for one in plans if one.path not in rows}
    ready = {rows[one.path][0]["data"] for one in done if one.test.fingerprint not in waiting}
    with locked(home() / "record"):  # another job may be recording other data
        old, keys = Results.read(name, folder=folder), ["data", "model", "variant", "seed"]
        unmatched = set(old.runs[keys].itertuples(index=False)) - set(new.runs[keys].itertuples(index=False))
        kept = {key.data for key in unmatched} - ready
        (old.among(old.runs.data.isin(kept)) + new.among(~new.runs.data.isin(kept))).write(name, folder)
    for one in done:
        shown = GROUPS[name].weights and (one.data["name"], one.seed) == (IRDS[0], 0)
        if shown and rows[one.path][0]["data"] not in kept:
            _keep_weights(one, folder)


def _fused(done: list["Plan"]) -> list[Row]:
    streams: dict[Any, list[Run]] = {}
    for one in done:
        if one.model == TWO_STREAMS.model:
            streams.setdefault((one.seed, one.test.fingerprint), []).append(Run(one.path))
    return [row_of(FUSED, *runs) for runs in streams.values() if len(runs) == 2]


def _keep_weights(plan: "Plan", folder: Path) -> None:
    from .models.weights import FILE

    (folder / "weights").mkdir(exist_ok=True)
    write_atomically(folder / "weights" / f"{IRDS[0]}-{plan.model}.safetensors", (plan.path / FILE).read_bytes())


if __name__ == "__main__":
    typer.run(record)
