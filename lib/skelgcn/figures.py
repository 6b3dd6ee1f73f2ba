"""Redraw every figure and table from the shipped `results`: no training, and no data set but for the skeletons."""

from functools import partial
from pathlib import Path

from .data.catalogue import load
from .data.sets.irds import IRDS
from .files import home, shipped
from .plots import confusion
from .plots import results as plots
from .plots.deployment import latency
from .plots.style import Figure, save
from .reports import claims, deployment, measured, papers
from .studies import STUDIES, costs
from .studies.results import FULL, Results


def draw_all(folder: Path | str, source: Path | str | None = None, results: Path | str | None = None) -> list[Path]:
    """Write each figure as PDF, PNG and CSV, and each table as CSV and LaTeX. Returns the files in `folder`.

    Groups that are not recorded are left out. Skeletons and heat maps need IntelliRehabDS, as `source` or in
    `SKELGCN_HOME`; it is never downloaded. `results` is a folder that `record` wrote, in place of the project's.
    """
    folder, results = Path(folder), Path(results or shipped("results"))
    if not results.is_dir():
        raise FileNotFoundError(f"There is no folder of results {results}.")
    read, counted = partial(Results.read, folder=results), costs.recorded(results)
    tables = {f"paper-{name}": papers.table(name) for name in papers.CAPTIONS}
    figures = {
        "paper-ntu60-parameters": plots.published(papers.PARAMETERS),
        "paper-ntu60-flops": plots.published(papers.FLOPS),
        "paper-uav-human-parameters": plots.published(papers.PARAMETERS, papers.CSV1),
    }
    ablations = read("ablations", "rotation")
    official = read("official-ablations", "official-rotation", "official").alike()  # these groups share runs
    for runs in (ablations, official):
        for data in runs.runs.data.unique():
            for name, study in STUDIES.items():
                if len((table := measured.ablation(study, runs.where(data=data))).frame) > 1:
                    stem = f"ablation-{name}-{data.replace(' ', '-')}"
                    tables[stem], figures[stem] = table, plots.ablation(table)
    baselines = read("baselines") + read("ablations").where(variant=FULL)
    headline = read("headline", "mini")
    for name, runs in {"headline": headline, "baselines": baselines, "official": read("official")}.items():
        if runs:
            tables[name] = measured.scores(runs)
            figures[name] = plots.frontier(tables[name])
    tables |= {"deployment": deployment.files(results), "stream": deployment.streams(results)}
    if not tables["deployment"].frame.empty:
        figures["latency"] = latency(tables["deployment"])
    tables["costs"] = measured.costs(counted)
    tables["claims"] = claims.verdicts(ablations + baselines, official, counted)
    for name, figure in (figures | _confusions(read("headline").where(seed=0))).items():
        save(figure, folder / name)
    for name, table in tables.items():
        table.save(folder / name)
    _skeletons(folder, source, results)
    return sorted(path for path in folder.iterdir() if path.is_file())


def _confusions(results: Results) -> dict[str, Figure]:
    figures = {}
    for number, run in enumerate(results.runs.itertuples()):
        clips = results.predictions(number)
        counts = confusion.count(list(clips.label), list(clips.predicted), results.splits[run.split]["classes"])
        figures[f"confusion-{run.model}-{run.dataset}"] = confusion.matrix(counts, f"{run.model}, seed 0,", run.data)
    return figures


def _skeletons(folder: Path, source: Path | str | None, results: Path) -> None:
    name = IRDS.about.name
    weights = [results / "weights" / f"{name}-{model}.safetensors" for model in ("tfc-gcn", "flagcn")]
    places = [home() / name / IRDS.archives[0], home() / IRDS.archives[0], home() / f"{name}.zip"]
    source = source or next((place for place in places if place.exists()), None)
    if source and all(path.exists() for path in weights):
        from .plots import gallery

        gallery.draw(load(name, source), weights[0], weights[1], folder)
    else:
        needs = "recorded weights" if source else f"IntelliRehabDS: give its {IRDS.archives[0]} as the source"
        print(f"Skeletons and heat maps are left as they are. They need {needs}.")
