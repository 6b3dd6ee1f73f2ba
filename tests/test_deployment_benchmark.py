import pandas as pd
import pytest

import skelgcn as sg
from benchmarks import deployment
from skelgcn.plots.deployment import latency
from skelgcn.reports.deployment import files, streams


@pytest.mark.slow
def test_a_run_goes_from_the_benchmark_to_the_plot(tmp_path):
    assert files(tmp_path).frame.empty
    run = sg.train("mini", sg.load("mannequin"), epochs=5, frames=8, progress=False)
    deployment.main([str(run.path)], None, tmp_path, stream_clips=6)
    (row,) = pd.read_csv(tmp_path / "deployment.csv").itertuples()
    assert (row.data, row.model) == ("mannequin xsub (synthetic data)", "mini")
    assert row.fp32_accuracy == pytest.approx(run.accuracy, abs=0.005)
    assert row.int8_accuracy == pytest.approx(run.accuracy, abs=0.05)
    assert streams(tmp_path).frame.clips.tolist() == [6]
    drawn = latency(files(tmp_path)).axes[0].lines[0]
    assert list(drawn.get_xdata()) == pytest.approx([row.fp32_milliseconds, row.int8_milliseconds], abs=0.0051)
    assert list(drawn.get_ydata()) == pytest.approx([100 * row.fp32_accuracy, 100 * row.int8_accuracy], abs=0.051)
