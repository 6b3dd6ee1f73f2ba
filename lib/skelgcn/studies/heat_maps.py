"""Both masking tests of the recorded models' heat maps, on IntelliRehabDS."""

from pathlib import Path

import pandas as pd

from ..data.clips import Clips
from ..files import shipped, write_atomically

FILE = "heat-maps.csv"
CLIPS = 600  # of the test side; beyond these, the interval is decided by the number of subjects


def recorded(folder: Path | None = None) -> pd.DataFrame:
    """What `record` wrote: a row for each model, test and heat map. No rows if it never ran."""
    path = Path(folder or shipped("results")) / FILE
    return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["dataset", "model", "test", "heat map"])


def record(clips: Clips, folder: Path, device: str = "cpu") -> None:
    """Test the weights in `folder` on the test side of `clips`, the set that they were trained on."""
    from ..inference.recognizer import Recognizer
    from ..inference.saliency import masking

    tables = {}
    for model in ("tfc-gcn", "flagcn"):
        recognizer = Recognizer.load(folder / "weights" / f"{clips.name}-{model}.safetensors", device)
        if recognizer.classes != clips.classes:
            raise ValueError(f"The recorded {model} has other classes than {clips.name}. Record `headline` again.")
        for how in ("still", "missing"):
            tables[clips.name, model, how] = masking(recognizer, clips.split()[1], how, limit=CLIPS)
    table = pd.concat(tables, names=["dataset", "model", "test"]).round(2)
    write_atomically(folder / FILE, table.to_csv(lineterminator="\n").encode())
