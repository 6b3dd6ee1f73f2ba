"""How a run went."""

from matplotlib.ticker import MaxNLocator

from ..training.run import Run
from .style import GREY, ORANGE, PAGE, Figure, finish, new_figure, styled


@styled
def curves(run: Run) -> Figure:
    """Loss, accuracy and learning rate by epoch. The test clips are scored once, so they are a point and not a line."""
    table = run.history[["loss", "accuracy", "lr"]]
    figure = new_figure(PAGE, 2.2)
    loss, accuracy, rate = figure.subplots(1, 3, sharex=True)
    marker = "." if len(table) <= 30 else ""
    loss.plot(table["loss"], marker=marker)
    accuracy.plot(100 * table["accuracy"], marker=marker, label="training", clip_on=False)
    rate.plot(table["lr"], marker=marker)
    if run.accuracy is not None:
        label = f"test: {run.accuracy:.1%}"
        accuracy.plot(table.index[-1], 100 * run.accuracy, "D", color=ORANGE, label=label, clip_on=False)
    accuracy.axhline(100 / len(run.classes), color=GREY, ls=":", label="chance")
    accuracy.legend(fontsize=7)
    loss.set(xlabel="epoch", ylabel="training loss (nats)", ylim=(0, None))
    accuracy.set(xlabel="epoch", ylabel="accuracy (%)", ylim=(0, 100))
    rate.set(xlabel="epoch", ylabel="learning rate", ylim=(0, None))
    rate.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return finish(figure, table, f"{run}.")
