"""The notebooks under papermill. `make test` also checks their stored outputs with nbval."""

import nbformat
import papermill
import pytest

import archives
from skelgcn import notebook
from skelgcn.files import shipped
from skelgcn.reproduce import ThisPython

NOTEBOOKS = sorted(shipped("notebooks").glob("*.ipynb"))


def executed(number, tmp_path, **parameters):
    parameters = {"out": str(tmp_path / "out"), **parameters}
    return papermill.execute_notebook(
        NOTEBOOKS[number], tmp_path / "out.ipynb", parameters, progress_bar=False, kernel_manager_class=ThisPython
    )


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_executed_and_keeps_the_conventions(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert cells[0].metadata.tags == ["parameters"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(line.startswith(("!", "%")) for cell in cells for line in cell.source.splitlines())
    assert not any(output.output_type == "error" for cell in cells for output in cell.outputs)
    assert "parameters(globals()" in cells[1].source


def test_the_notebooks_are_all_there_and_small():
    assert [int(path.name[:2]) for path in NOTEBOOKS] == list(range(13))
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 10e6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"dataset": "ntu"}, "ntu60, ntu120"),
        ({"budget": "fast"}, "'quick' or 'full'"),
        ({"recipe": 3}, "'tuned', 'paper'"),
        ({"seeds": "one"}, "seeds='one'"),
        ({"seeds": True}, "valid integer"),
        ({"seeds": [1, 1]}, "twice"),
        ({"device": "gpu"}, "Choose from auto"),
    ],
)
def test_a_wrong_parameter_fails_with_the_choices(values, message):
    with pytest.raises(ValueError, match=message):
        notebook.parameters(values)


def test_seeds_as_papermill_passes_them():
    given = [3, "0,1", "[0, 1]", [0, 1]]
    assert [notebook.parameters({"seeds": seeds}).seeds for seeds in given] == [(3,), (0, 1), (0, 1), (0, 1)]


@pytest.mark.slow
def test_a_misspelt_parameter_stops_the_notebook(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="no parameter 'budgett'"):
        executed(0, tmp_path, budgett="full")


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["ntu60", "ntu120", "uav-human"])
def test_the_data_and_training_notebooks_run_on_the_papers_sets(dataset, tmp_path, monkeypatch):
    """On small archives in their grammar, and under a backend that shows nothing by itself."""
    monkeypatch.setenv("MPLBACKEND", "Agg")
    write = {"ntu60": archives.write_ntu, "ntu120": archives.write_ntu120, "uav-human": archives.write_uav}[dataset]
    source = str(write(tmp_path / "my archives"))
    for number in (1, 2, 3, 4):
        cells = executed(number, tmp_path, dataset=dataset, source=source).cells
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        assert any("image/png" in output.get("data", {}) for output in outputs)
        if number > 2:
            text = "".join(output.get("text", "") for output in outputs)
            assert "(not the official split)" in text and text.count(": epoch ") == notebook.QUICK["epochs"]
