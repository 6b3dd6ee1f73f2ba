"""The models, by name."""

from typing import Any

from ..layout import Layout
from .baselines import AGCN, STGCN
from .flagcn import FLAGCN
from .mini import Mini
from .network import Network
from .tfc_gcn import TFCGCN

MODELS: dict[str, type[Network]] = {model.name: model for model in (TFCGCN, FLAGCN, Mini, STGCN, AGCN)}


def model_class(name: str) -> type[Network]:
    if not isinstance(name, str) or name not in MODELS:
        raise ValueError(f"Unknown model {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name]


def build(name: str, layout: Layout | str = "ntu25", classes: int = 60, **config: Any) -> Network:
    """An untrained model, as in its paper unless `config` changes it: `build("tfc-gcn", inputs="JVB")`."""
    if classes < 1:
        raise ValueError(f"classes must be 1 or more; got {classes}.")
    model = model_class(name)
    return model(Layout.of(layout), classes, model.Config(**config))
