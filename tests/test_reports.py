import csv
import json
import math
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import made_up
import skelgcn as sg
from made_up import right
from skelgcn.figures import draw_all
from skelgcn.plots import results as plots
from skelgcn.plots.style import png
from skelgcn.reports import claims, measured, papers
from skelgcn.reports.intervals import interval
from skelgcn.reports.table import Table
from skelgcn.studies import STUDIES, costs
from skelgcn.studies.results import COSTS, PAPER_FRAMES, Results, cost_on_ntu, name_of
from skelgcn.training.recipe import PAPER

NONE = Results.of([])
ODD = ["$x_1$ & 5%", '<b>"hi"</b>', "=1+1", "挥手", r"\input{x}", "[a]"]


@pytest.mark.parametrize(("seeds", "seed_noise"), [(3, 0), (3, 0.1), (3, 0.4), (2, 0.2)])
def test_the_interval_covers_the_true_difference(seeds, seed_noise):
    """A probit model with effects of clip, clip by variant, and seed, whose true accuracies are known."""
    random, clips, trials = np.random.default_rng(0), 300, 400
    spread = math.sqrt(1 + 0.3**2 + seed_noise**2 + 0.5**2)
    truth = 100 * (stats.norm.cdf(1.5 / spread) - stats.norm.cdf(1.2 / spread))

    def runs(ease):
        ease = ease + random.normal(0, 0.3, (clips, 1)) + random.normal(0, seed_noise, seeds)
        return pd.DataFrame(ease + random.normal(0, 0.5, (clips, seeds)) > 0)

    found = [interval(runs(ease + 1.5), runs(ease + 1.2)) for ease in random.normal(size=(trials, clips, 1))]
    assert 0.93 <= np.mean([one.low <= truth <= one.high for one in found]) <= 0.99


def test_with_one_seed_it_is_the_paired_t_interval_joined_by_id():
    first, second = (pd.DataFrame(side) for side in np.random.default_rng(1).random((2, 200, 1)) < 0.8)
    expected = stats.ttest_rel(100.0 * first[0], 100.0 * second[0]).confidence_interval()
    found = interval(first, second.sample(frac=1, random_state=0))
    assert (found.low, found.high) == pytest.approx(tuple(expected))
    assert found.one_seed
    with pytest.raises(ValueError, match="different clips"):
        interval(first, second[1:])


def test_an_interval_stays_within_what_is_possible():
    assert interval(pd.DataFrame(right(0.99, 100))).high == 100
    assert interval(pd.DataFrame(right(0.01, 100))).low == 0


def test_runs_are_paired_by_clip_id_whatever_their_order():
    same = made_up.results({"full": right(0.7)}, order=np.arange(400)[::-1]).correct()
    found = interval(made_up.results({"full": right(0.7)}).correct(), same)
    assert (found.low, found.high) == (0, 0)


def test_an_ablation_table_and_its_plot():
    results = made_up.results({"full": right(0.9), "inputs=V": right(0.8), "inputs=JC": right(0.95, seeds=1)})
    table = measured.ablation(STUDIES["tfc-inputs"].add("mine", inputs="JC"), results)
    frame = table.frame.set_index("variant")
    assert frame["accuracy (%)"].to_dict() == {"V": 80, "JBC": 90, "mine": 95}
    assert frame.loc["V", ["difference", "95% from", "95% to", "paper's difference"]].tolist() == [-10, -13, -7, -4.5]
    assert frame.loc["mine", ["sd", "paper's difference"]].isna().all()
    assert "one seed" in table.caption
    lines = {line.get_marker(): line.get_xdata() for line in plots.ablation(table).axes[1].lines}
    np.testing.assert_array_equal([lines["o"], lines["D"]], [[-10, np.nan, 5], [-4.5, np.nan, np.nan]])


def test_quick_partial_and_mixed_results():
    study, results = STUDIES["tfc-inputs"], made_up.results({"inputs=V": right(0.8)})
    quick = measured.ablation(study, results, quick=True)
    assert "only demonstrates" in quick.caption
    assert not quick.frame.filter(like="paper").size
    assert quick.frame["difference"].isna().all()
    assert png(plots.ablation(quick))
    assert "no runs" in repr(measured.ablation(study, NONE))
    with pytest.raises(ValueError, match="one split"):
        measured.ablation(study, results + made_up.results({"full": right(0.8)}, "irds xsub"))


def test_runs_of_other_settings_share_no_mean_and_no_comparison():
    first, later = made_up.results({"full": right(0.9)}), made_up.results({"full": right(0.5), "inputs=V": right(0.6)})
    later.runs["settings"] = '{"code": "other"}'
    assert sorted(measured.scores(first + later).frame["accuracy (%)"]) == [50, 60, 90]
    assert (first + later).alike().runs.accuracy.tolist() == [0.9] * 3
    with pytest.raises(ValueError, match="one recipe and code"):
        measured.ablation(STUDIES["tfc-inputs"], first + later.where(variant="inputs=V"))
    ours = made_up.results({"full": right(0.9)}, model="flagcn")
    rival = made_up.results({"joint+bone": right(0.5)}, model="2s-agcn")
    assert finding("More accurate than 2s-AGCN", ours + rival)[1] == "holds on UTD-MHAD"
    rival.runs["epochs"] = 1
    assert finding("More accurate than 2s-AGCN", ours + rival) == ("", "not recorded")


def test_the_papers_frames_are_those_of_the_recipes():
    """They stand twice because the recipes need torch."""
    assert {model: recipe["frames"] for model, recipe in PAPER.items()} == PAPER_FRAMES


def test_latex_fits_the_line_and_joins_no_signs():
    wide = pd.DataFrame({f"a long heading {number}": [-1.5] for number in range(12)}).assign(name="a--b `c` " * 20)
    latex = Table(wide, "").latex()
    shares = list(map(float, re.findall(r"([\d.]+)\\linewidth", latex)))
    assert len(shares) == 13
    assert sum(shares) <= 1
    assert r"$-$1.5 & a-{}-b \textasciigrave{}c" in latex


@pytest.mark.slow
def test_scores_give_the_flops_at_the_runs_own_frames():
    results = made_up.results({"full": right(0.9)})
    results.runs["paper_flops"] = cost_on_ntu("tfc-gcn")["paper_flops"]
    counted = sg.cost(sg.build("tfc-gcn"), frames=16, persons=2).paper_flops
    assert measured.scores(results).frame.loc[0, "FLOPs (G)"] == pytest.approx(counted / 1e9, rel=0.03)


def test_users_text_stays_text(tmp_path):
    table = Table(pd.DataFrame({"<name>": ODD, "n": 1.5}), "50% of <i>$").save(tmp_path / "odd")
    texts = []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.feed(table._repr_html_())
    assert {*ODD, "<name>", table.caption} <= set(texts)
    rows = list(csv.reader((tmp_path / "odd.csv").read_text("utf-8").splitlines()))
    assert [row[0] for row in rows[1:]] == [text.replace("=1", "'=1") for text in ODD]
    latex = (tmp_path / "odd.tex").read_text("utf-8")
    for escaped in (r"\$x\_1\$ \& 5\% & 1.5 \\", r"\textbackslash{}input\{x\}", "挥手", "{[}a]", r"50\% of \textless"):
        assert escaped in latex
    assert not set('<>"') & set(latex.replace(r">{\ragged", ""))  # that sets a column's side
    study = STUDIES["tfc-attention"].add(r"$\bad{$", inputs="J")
    assert png(plots.ablation(measured.ablation(study, made_up.results({"full": right(1), "inputs=J": right(0.5)}))))


def test_theta_finds_the_two_slips():
    assert papers.theta_lw(math.e - 1, 1) == pytest.approx(1)
    tables = pd.concat(papers.table(f"tfc-gcn-table-{number}").frame for number in (2, 3))
    slips = tables[tables.slip == "yes"]
    assert slips[["model", "θ_lw", "recomputed"]].round(2).to_numpy().tolist() == [
        ["CTR-GCN", 3.79, 3.39],
        ["TFC-GCN", 6.2, 6.19],
    ]


def test_the_studies_hold_every_variant_that_the_papers_and_claims_name():
    known = {(study.model, name_of(changes)) for study in STUDIES.values() for changes in study.variants.values()}
    assert {(model, name) for model in ("tfc-gcn", "flagcn") for name in papers.ablations(model).index} <= known
    for claim in papers.read("claims").query("kind == 'gain'").itertuples():
        assert {(claim.model, name) for name in [claim.subject, *claim.against.split()] if "/" not in name} <= known


def finding(claim, recorded=NONE, official=NONE, counted=None):
    counted = pd.DataFrame(columns=costs.COLUMNS) if counted is None else counted
    frame = claims.verdicts(recorded, official, counted).frame
    return tuple(frame[frame.claim.str.startswith(claim)].iloc[0][["ours", "verdict"]])


@pytest.mark.parametrize(("share", "verdict"), [(0.8, "holds"), (0.8975, "within noise"), (1, "does not hold")])
def test_a_small_set_gives_a_verdict_and_leaves_ntu_open(share, verdict):
    runs = {"full": right(0.9), "streams=CE": right(share)}
    recorded, official = made_up.results(runs), made_up.results(runs, "ntu60 xsub")
    assert finding("Four streams beat CE", recorded)[1] == f"{verdict} on UTD-MHAD; needs NTU"
    assert finding("Four streams beat CE", recorded, official)[1] == f"{verdict} on NTU60"
    assert finding("Four streams beat every", recorded) == ("", "needs NTU")  # its rivals have no runs
    assert finding("Accuracy on NTU60 X-Sub", recorded) == ("", "needs NTU")


def test_a_claim_against_several_rivals_or_by_a_margin():
    runs = {"full": right(0.9, 4000), "graph=mean": right(0.8, 4000), "graph=max": right(0.95, 4000)}
    recorded = made_up.results(runs | {"temporal=lstm": right(0.89, 4000)}, model="flagcn")
    assert finding("A graph for each frame beats", recorded) == (
        "−5.0 [−5.7, −4.3]",
        "does not hold on UTD-MHAD; needs NTU",
    )
    assert finding("Convolutions beat an LSTM", recorded) == ("1.0 [0.7, 1.3]", "does not hold on UTD-MHAD; needs NTU")


def test_the_interval_shown_is_one_that_gives_the_verdict():
    unsteady = np.hstack([right(share, 4000, 1) for share in (0.8, 1, 1)])
    runs = {"full": right(0.9, 4000), "graph=mean": unsteady, "graph=max": right(0.91, 4000)}
    ours, verdict = finding("A graph for each frame beats", made_up.results(runs, model="flagcn"))
    assert (ours, verdict) == ("−1.0 [−1.3, −0.7]", "does not hold on UTD-MHAD; needs NTU")


def test_the_claim_on_lengths_needs_the_whole_set():
    arrays = [np.ones((frames, 25, 3)) * frames for frames in (20, 100, 90, 101)]
    clips = sg.Clips.from_arrays(arrays, list("abab"), layout="ntu25", subjects=[1, 1, 2, 2], name="ntu120")
    whole = replace(clips, about=replace(clips.about, expected={"xsub": (2, 2)}))
    for data, expected in ((clips, ["", "needs NTU"]), (whole, ["75.0", "holds on NTU120"])):
        frame = claims.verdicts(NONE, NONE, costs.recorded(), [data]).frame
        assert frame[frame.claim.str.startswith("Clips of NTU120")].iloc[0][["ours", "verdict"]].tolist() == expected


def test_the_claims_on_a_study():
    frame = claims.on([STUDIES["flagcn-graphs"], STUDIES["tfc-attention"]], NONE, NONE).frame
    assert list(frame.place) == ["5", "Table 2", "Table 2"]


def test_official_runs_fill_in_their_rows():
    official = made_up.results({"full": right(0.9, 3000, 1)}, "ntu60 xsub", classes=["jump up", "writing"])
    assert finding("Accuracy on NTU60 X-Sub", official=official) == ("90.0 [88.9, 91.1]", "holds on NTU60 (one seed)")
    assert finding("Highest θ_lw on NTU60", official=official)[0].startswith(f"{math.log(90 / 0.18 + 1):.2f}")
    assert finding("Accuracy on 'writing'", official=official)[1].startswith("does not hold")
    assert finding("Accuracy on NTU60 X-View", official=official)[1] == "needs NTU"
    assert finding("Accuracy on UAV", official=official)[1] == "needs UAV-Human"


@pytest.mark.parametrize(("ms", "expected"), [(10, ("10", "holds on a CPU")), (20, ("5", "does not hold on a CPU"))])
def test_the_speed_claim_follows_the_timing(ms, expected):
    counted = pd.DataFrame({"model": ["flagcn", "2s-agcn"], "variant": ["full", "joint+bone"], "ms": [ms, 100]})
    assert (
        finding("Times the speed", counted=counted.assign(hardware="a CPU").reindex(columns=costs.COLUMNS)) == expected
    )
    assert finding("Times the speed")[1] == "not recorded"


@pytest.mark.slow
def test_the_recorded_costs_are_those_of_the_models():
    """If this fails, a model has changed: record the group `costs` again."""
    recorded = costs.recorded().set_index(["model", "variant"])
    for model, changes in [("tfc-gcn", {}), ("tfc-gcn", {"inputs": "C"}), ("flagcn", {}), ("mini", {})]:
        assert recorded.loc[(model, name_of(changes)), COSTS].to_dict() == cost_on_ntu(model, json.dumps(changes))
    assert recorded.loc[("2s-agcn", "joint+bone"), "paper_flops"] == pytest.approx(37.32e9, rel=0.005)  # as published


def test_recorded_accuracies_follow_from_the_recorded_predictions():
    results = Results.read("ablations", "rotation", "baselines", "headline", "mini")
    if not results:
        pytest.skip("no runs are recorded")
    for number, run in enumerate(results.runs.itertuples()):
        clips = results.predictions(number)
        assert (clips.label == clips.predicted).mean() == pytest.approx(run.accuracy, abs=1e-5)


@pytest.mark.slow
def test_figures_are_redrawn_byte_for_byte_without_torch(tmp_path, home):
    made_up.results({"full": right(0.9), "inputs=V": right(0.8)}).write("ablations", tmp_path / "results")
    made_up.results({"full": right(0.9)}, "irds xsub", classes=ODD).write("headline", tmp_path / "results")
    row = {"data": "irds xsub", "model": "mini", "hardware": "a CPU", "clips": 6, "frames": 20}
    files = [f"{bits}_{name}" for bits in ("fp32", "int8") for name in ("megabytes", "milliseconds", "accuracy")]
    streams = ["clip_accuracy", "live_accuracy", "timeline_accuracy", "timeline_not_sure", "timeline_segment_f1"]
    for name, columns in {"deployment": files, "stream": streams}.items():
        pd.DataFrame([row | dict.fromkeys(columns, 0.5)]).to_csv(tmp_path / "results" / f"{name}.csv")
    paths = draw_all(tmp_path / "first", results=tmp_path / "results")
    script = "import sys, skelgcn.figures as f; f.draw_all('again', None, 'results'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert [path.name for path in paths if path.read_bytes() != (tmp_path / "again" / path.name).read_bytes()] == []
    wanted = {"ablation-tfc-inputs-utd-mhad-xsub.pdf", "claims.tex", "headline.png", "paper-ntu60-flops.csv"}
    wanted |= {"latency.pdf", "deployment.csv", "stream.tex"}
    assert wanted <= {path.name for path in paths}
    counts = pd.read_csv(tmp_path / "first" / "confusion-tfc-gcn-irds.csv", index_col=0)
    assert np.trace(counts) == 360
    assert not home.exists()
