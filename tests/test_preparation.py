import pytest

from benchmarks.preparation import measure


@pytest.mark.slow
def test_the_benchmark_runs_and_the_store_has_no_padding(tmp_path):
    names = tmp_path / "names.tsv"
    names.write_text("S001C001P001R001A001\t30\nS001C001P001R001A055\t20\nS018C001P001R001A061\t40\n")
    result = measure(10, names)
    assert result["clips"] == 2
    assert 0 < result["store_bytes"] - (30 + 2 * 20) * 25 * 3 * 4 < 5000
    assert result["open_seconds"] < 1 and result["peak_memory_bytes"] < 2**30
