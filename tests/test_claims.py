"""The rules of the verdicts, on made-up runs."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import made_up
import skelgcn as sg
from made_up import right
from skelgcn.reports import claims, gains, measured, papers
from skelgcn.studies import STUDIES, costs
from skelgcn.studies.results import Results, name_of

NONE = Results.of([])


def finding(claim, recorded=NONE, official=NONE, counted=None, **others):
    counted = pd.DataFrame(columns=costs.COLUMNS) if counted is None else counted
    frame = claims.verdicts(recorded, official, counted, **others)
    return frame[frame.claim.str.startswith(claim)].iloc[0]


def gain(study, recorded, official=NONE):
    """The first claim on a study."""
    return claims.on([STUDIES[study]], recorded, official).iloc[0]


def test_the_studies_hold_every_variant_that_the_papers_and_claims_name():
    known = {(study.model, name_of(changes)) for study in STUDIES.values() for changes in study.variants.values()}
    assert {(model, name) for model in ("tfc-gcn", "flagcn") for name in papers.differences(model).index} <= known
    for claim in papers.read("claims").query("kind == 'gain'").itertuples():
        assert set(gains.variants_of(claim)) - {("2s-agcn", "joint+bone")} <= known


def test_the_figure_of_a_claim_is_the_papers_lead_over_the_closest_rival():
    for claim in papers.read("claims").query("kind == 'gain' and not against.str.contains('/', na=False)").itertuples():
        stated = papers.differences(claim.model).difference.reindex([claim.subject, *claim.against.split()])
        assert claim.figure == pytest.approx(stated.iloc[0] - stated.iloc[1:].max(), nan_ok=True)


@pytest.mark.parametrize(
    ("share", "clips", "verdict"),
    [
        (0.75, 400, "holds"),
        (0.85, 400, "reversed"),
        (0.8, 400, "no effect as large as the paper's"),
        (0.8, 40, "too noisy to say"),
    ],
)
def test_the_four_verdicts(share, clips, verdict):
    recorded = made_up.on_four_sets({"full": right(0.8, clips), "streams=CE": right(share, clips)})
    assert gain("tfc-streams", recorded)[["verdict", "on"]].tolist() == [verdict, "our four sets"]


def test_a_ceiling_is_not_read_as_no_effect():
    recorded = made_up.on_four_sets({"full": right(0.995), "streams=CE": right(0.995)})
    found = gain("tfc-streams", recorded)
    assert found.high < 1.2  # the paper's gain, which these sets have no room for
    assert found.verdict == "too noisy to say"


@pytest.mark.parametrize(
    ("share", "clips", "verdict"),
    [(0.75, 4000, "holds"), (0.78, 4000, "holds in direction"), (0.79, 4000, "no effect as large as the paper's")],
)
def test_a_claim_with_a_margin(share, clips, verdict):
    recorded = made_up.results({"full": right(0.8, clips), "temporal=lstm": right(share, clips)}, model="flagcn")
    assert finding("Convolutions beat an LSTM", recorded)[["verdict", "on"]].tolist() == [verdict, "UTD-MHAD"]


def test_rivals_make_it_harder_to_refute_a_claim_but_not_to_uphold_it():
    results = made_up.results({"full": right(0.9), "close": right(0.88), "far": right(0.5)})
    full, close, far = (results.where(variant=name) for name in ("full", "close", "far"))
    alone, (among, closest) = measured.compare(full, close), gains.lead(full, [far, close])
    assert (among.mean, among.low) == (alone.mean, alone.low)
    assert among.high > alone.high
    assert closest is close


@pytest.mark.slow
def test_six_rivals_that_change_nothing_seldom_reverse_a_claim():
    random, trials = np.random.default_rng(0), 100
    names, reversals = ["full", *"abcdef"], 0
    for _ in range(trials):
        results = made_up.results({name: random.random((300, 2)) < 0.8 for name in names})
        full, *rivals = (results.where(variant=name) for name in names)
        reversals += gains.lead(full, rivals)[0].high < 0
    assert reversals / trials <= 0.05


@pytest.mark.parametrize(("elsewhere", "note"), [(0.9, "the control passes"), (0.8, "the control fails")])
def test_rotation_is_judged_across_views_with_the_other_sets_as_its_control(elsewhere, note):
    recorded = NONE
    for data in made_up.SPLITS:
        runs = {"full": right(0.9), "rotation=0": right(0.8 if data == "nw-ucla xview" else elsewhere)}
        recorded += made_up.results(runs, data, "flagcn")
    found = gain("flagcn-rotation", recorded)
    assert (found["mean"], found.verdict, found.on) == (pytest.approx(10), "holds", "NW-UCLA")
    assert found.note.startswith(note)


def test_official_runs_settle_a_claim_and_a_users_code_never_does():
    recorded = made_up.on_four_sets({"full": right(0.9), "streams=CE": right(1)})
    official = made_up.results({"full": right(0.9), "streams=CE": right(0.8)}, "ntu60 xsub")
    assert gain("tfc-streams", recorded, official)[["verdict", "on"]].tolist() == ["holds", "NTU RGB+D 60"]
    assert finding("Four temporal streams beat every", recorded).verdict == "not recorded"  # its rivals have no runs
    official.runs["own"] = True
    assert gain("tfc-streams", recorded, official).on == "our four sets"
    recorded.runs["own"] = True
    assert gain("tfc-streams", recorded, official).verdict == "not recorded"


def test_two_networks_are_never_mixed_and_a_newer_one_hides_no_comparison():
    first = {"config": {"residual": True}, "code": "a hash"}
    old_full = made_up.results({"full": right(0.9)}, "ntu60 xsub", **first)
    old_rival = made_up.results({"streams=CE": right(0.8)}, "ntu60 xsub", **first)
    new_full = made_up.results({"full": right(0.5, seeds=1)}, "ntu60 xsub")
    assert gain("tfc-streams", NONE, new_full + old_rival).verdict == "not recorded"
    found = gain("tfc-streams", NONE, new_full + old_full + old_rival)
    assert (found["mean"], found.note) == (pytest.approx(10), "includes runs of 0.1.0")


def test_two_models_are_compared_under_one_recipe():
    ours = made_up.results({"full": right(0.9)}, model="flagcn")
    rival = made_up.results({"joint+bone": right(0.5)}, model="2s-agcn")
    assert finding("More accurate than 2s-AGCN", ours + rival).verdict == "holds"
    rival.runs["epochs"] = 1
    assert finding("More accurate than 2s-AGCN", ours + rival).verdict == "not recorded"


def test_the_claim_on_lengths_needs_the_whole_set():
    arrays = [np.ones((frames, 25, 3)) * frames for frames in (20, 100, 90, 101)]
    clips = sg.Clips.from_arrays(
        arrays, list("abab"), layout="ntu25", channels="xyz", subjects=[1, 1, 2, 2], name="ntu120"
    )
    whole = replace(clips, about=replace(clips.about, expected={"xsub": (2, 2)}))
    for data, expected in ((clips, ["", "needs NTU"]), (whole, ["75.0", "holds"])):
        assert finding("Clips of NTU120", sets=[data])[["ours", "verdict"]].tolist() == expected


def test_the_claims_on_a_study():
    assert list(claims.on([STUDIES["flagcn-graphs"], STUDIES["tfc-attention"]], NONE, NONE).place) == [
        "5",
        "Table 2",
        "Table 2",
    ]


def test_official_runs_fill_in_their_rows():
    official = made_up.results({"full": right(0.9, 3000, 1)}, "ntu60 xsub", classes=["jump up", "writing"])
    found = finding("Accuracy on NTU60 X-Sub", official=official)
    assert found[["ours", "verdict", "note"]].tolist() == ["90.0 [88.9, 91.1]", "holds", "one seed, so too narrow"]
    assert finding("Highest θ_lw on NTU60", official=official)["mean"] == pytest.approx(math.log(90 / 0.18 + 1))
    assert finding("Accuracy on 'writing'", official=official).verdict == "does not hold"
    assert finding("Accuracy on NTU60 X-View", official=official).verdict == "needs NTU"
    assert finding("Accuracy on UAV", official=official).verdict == "needs UAV-Human"


@pytest.mark.parametrize(("ms", "expected"), [(10, ["10", "holds", "a CPU"]), (20, ["5", "does not hold", "a CPU"])])
def test_the_speed_claim_follows_the_timing(ms, expected):
    counted = pd.DataFrame({"model": ["flagcn", "2s-agcn"], "variant": ["full", "joint+bone"], "ms": [ms, 100]})
    counted = counted.assign(hardware="a CPU").reindex(columns=costs.COLUMNS)
    assert finding("Times the speed", counted=counted)[["ours", "verdict", "on"]].tolist() == expected
    assert finding("Times the speed").verdict == "not recorded"


@pytest.mark.parametrize(
    ("still", "missing", "verdict"),
    [(9, 8, "holds"), (-9, -8, "reversed"), (-1, 8, "the two tests differ"), (1, -1, "too noisy to say")],
)
def test_a_heat_map_is_judged_by_both_tests(still, missing, verdict):
    heat = pd.DataFrame({"test": ["still", "missing"], "gain (points)": [still, missing], "± (95%)": 5})
    heat = heat.assign(dataset="irds", model="tfc-gcn", **{"heat map": "SST-Att"})
    assert finding("SST-Att weighs", heat=heat)[["verdict", "on"]].tolist() == [verdict, "IntelliRehabDS"]
    assert finding("SST-Att weighs", heat=heat[:1]).verdict == "not recorded"


def test_theta_is_equation_12():
    assert papers.theta_lw(math.e - 1, 1) == pytest.approx(1)
    assert papers.theta_lw(90.2, 0.29) == pytest.approx(5.74, abs=0.005)  # EfficientGCN-B0 in Table 3
