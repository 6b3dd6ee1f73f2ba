"""Progress of a training: a live bar in JupyterLab and in a terminal, a line an epoch anywhere else."""

import sys
from typing import Any

from tqdm.auto import tqdm


def is_live() -> bool:
    """Whether a person is watching. Papermill and nbval run a kernel too, but name no cell in their requests."""
    shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if hasattr(shell, "kernel"):
        return "cellId" in shell.kernel.get_parent().get("metadata", {})
    return sys.stderr.isatty()


class Progress:
    def __init__(self, title: str, epochs: int, done: int, steps: int, shown: bool) -> None:
        self.title, self.epochs, self.lines = title, epochs, shown and not is_live()
        if shown and done:
            print(f"{title}: resuming after epoch {done}", flush=True)
        live = shown and not self.lines
        self.bar = tqdm(desc=title, total=epochs * steps, initial=done * steps, unit="step") if live else None

    def step(self) -> None:
        if self.bar:
            self.bar.update()

    def epoch(self, row: dict[str, Any]) -> None:
        text = f"epoch {row['epoch']}/{self.epochs}, loss {row['loss']:.3f}, training accuracy {row['accuracy']:.1%}"
        if self.bar:
            self.bar.set_postfix_str(text)
        elif self.lines:
            print(f"{self.title}: {text}, {row['seconds']:.1f} s", flush=True)

    def close(self) -> None:
        if self.bar:
            self.bar.close()
