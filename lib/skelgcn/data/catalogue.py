"""`load`: from a name or a path to prepared clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..files import digest, home
from .clips import Clips
from .dataset import DataSet
from .download import download
from .irds import IRDS
from .sources import existing, stamp
from .store import open_store, prepare
from .ucla import NW_UCLA
from .utd import UTD_MHAD

Source = str | Path | Sequence[str | Path] | None

DATASETS: dict[str, DataSet | None] = {"mannequin": None} | {s.about.name: s for s in (UTD_MHAD, NW_UCLA, IRDS)}


def load(name: str | Path, source: Source = None, **options: Any) -> Clips:
    """The clips of a data set, prepared once and then opened from their store."""
    if name not in DATASETS:
        raise ValueError(f"Unknown data set {name!r}. Choose from {', '.join(DATASETS)}.")
    dataset, stores = DATASETS[str(name)], home() / "stores"
    if dataset is None:
        from . import mannequin

        return prepare(stores / f"mannequin-{digest(Path(mannequin.__file__).read_text())}", mannequin.read)
    prefix = f"{name}-{digest([(Path(__file__).parent / f'{m}.py').read_text() for m in ('utd', 'ucla', 'irds')])[:8]}"
    paths = [existing(path) for path in ([source] if isinstance(source, str | Path) else source or []) if path]
    if not paths:
        paths = [home() / dataset.archives[0]]
        if not paths[0].exists():
            if len(prepared := list(stores.glob(prefix + "*"))) == 1:
                return open_store(prepared[0])
            download(dataset.url, paths[0], dataset.sha256)
    folder = stores / (prefix + digest(list(map(stamp, paths)))[:12])
    return prepare(folder, lambda: (dataset.about, dataset.read(paths)))
