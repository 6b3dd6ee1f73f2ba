"""Which joints a model relies on, and two checks of whether such a heat map means anything."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor, nn

from ..data.clip import tidy
from ..data.clips import Clips
from ..layout import Layout
from ..models.flagcn import FLAGC
from ..models.tfc_gcn import SSTAtt
from .recognizer import Recognizer


def heat_maps(recognizer: Recognizer, array: Any) -> dict[str, np.ndarray]:
    """Every heat map that the model offers, each (persons, frames, joints), not negative, NaN for a missing joint.

    - "class activation": each joint's part in the predicted class's lead over the mean logit, as gradient times
      activation in the last layer that still has joints. Before a mean and a linear head, that is the class activation
      map exactly, less the part that all classes share and that so decides nothing.
    - "SST-Att": the weight that TFC-GCN's last attention block gives, averaged over channels.
    - "FLAGC 1" to "FLAGC 3": the output of FLAGCN's layers, averaged over channels (its Fig. 7).
    - "frame graph": how much all joints gather from each joint in the last layer's G_t (its Fig. 8).

    Persons and frames that hold no body are left out, as they are in `Clips`.
    """
    model, array, x = recognizer.model, tidy(array, recognizer.layout), recognizer.sample(array)
    maps: dict[str, Tensor] = {}
    last: list[Tensor] = []
    numbers = {layer: number for number, layer in enumerate((m for m in model.modules() if isinstance(m, FLAGC)), 1)}

    def record(module: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and output.shape[2] == len(model.layout):
            last[:] = [output]
        if isinstance(module, SSTAtt):
            maps["SST-Att"] = torch.mul(*module.attention(*inputs)).abs().mean(-1)
        if isinstance(module, FLAGC):
            maps[f"FLAGC {numbers[module]}"] = output.mean(-1)
            if numbers[module] == len(numbers) and hasattr(module, "theta"):
                maps["frame graph"] = module.frame_graph(*inputs).sum(-2)

    hooks = [module.register_forward_hook(record) for module in model.modules()]
    try:
        # cuDNN's recurrent layers have no gradient in evaluation.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            every = torch.arange(len(array), device=x.device)  # also a person who is in none of the sampled frames
            logits = model(x.requires_grad_(), every)
            (gradient,) = torch.autograd.grad(logits.max() - logits.mean(), last)
    finally:
        for hook in hooks:
            hook.remove()
    maps["class activation"] = (gradient * last[0]).sum(-1).relu()
    sampled = recognizer.sampling.middles(torch.tensor([array.shape[1]]))[0].numpy()
    return {name: _on_clip(values.detach().cpu().numpy(), sampled, array) for name, values in maps.items()}


def _on_clip(values: np.ndarray, sampled: np.ndarray, array: np.ndarray) -> np.ndarray:
    """A map over a layer's time steps, interpolated at the clip's own frames. Steps in the padding are dropped."""
    stride = 1
    while len(sampled[::stride]) > values.shape[1]:
        stride *= 2
    at = sampled[::stride][sampled[::stride] >= 0]
    steps = np.interp(np.arange(array.shape[1]), at, np.arange(len(at)))
    share = (steps % 1)[:, None]
    heat = (1 - share) * values[:, np.floor(steps).astype(int)] + share * values[:, np.ceil(steps).astype(int)]
    return np.where(array.any(-1), heat, np.nan)


def agreement(
    recognizer: Recognizer, clips: Clips, acting: Mapping[Any, Sequence[int]], limit: int = 240
) -> pd.DataFrame:
    """Are the joints known to act the hot ones? `acting` gives them for each label, for the first person.

    The score is the chance that an acting joint is hotter than an idle one (50% for no relation). A map that always
    favours the hands would score well too, so the control scores each map against the other classes' joints.
    """
    if unknown := [label for label in clips.classes if label not in acting]:
        raise ValueError(f"The acting joints of {unknown[0]!r} are not known; use masking() on such data.")
    masks = np.array([np.isin(np.arange(len(clips.layout)), acting[label]) for label in clips.classes])
    clips, rows = _some(clips, limit), []
    for array, target in zip(clips, clips.targets, strict=True):
        for name, heat in heat_maps(recognizer, array).items():
            ranks = stats.rankdata(np.nansum(heat[0], 0)) - (len(clips.layout) + 1) / 2
            scores = 50 + 100 * (masks @ ranks) / (masks.sum(1) * (~masks).sum(1))  # Mann and Whitney's U
            rows.append((name, scores[target], np.delete(scores, target).mean()))
    return _compared(rows, ["own joints (%)", "other classes' joints (%)"], sign=1)


def masking(
    recognizer: Recognizer,
    clips: Clips,
    how: Literal["still", "missing"] = "still",
    share: float = 0.2,
    draws: int = 5,
    limit: int = 240,
) -> pd.DataFrame:
    """Does masking each clip's hottest `share` of joints cost more accuracy than masking as many at random?

    A masked joint is held "still" against the spine, or is "missing". The second is harsher: a model that never met
    missing joints may fail on any. The row "motion" is a map that needs no model: how far each joint moves.
    """
    joints, random, rows, unmasked = len(clips.layout), np.random.default_rng(0), [], []
    if not 1 <= (count := round(share * joints)) < joints or draws < 1:
        raise ValueError(f"share must mask 1 to {joints - 1} joints, in one draw or more; got {share} and {draws}.")
    if how not in ("still", "missing"):
        raise ValueError(f"how must be 'still' or 'missing'; got {how!r}.")
    clips = _some(clips, limit)
    for array, label in zip(clips, clips.labels, strict=True):
        x = recognizer.sample(array)[0].cpu().numpy()
        still = held_still(x, clips.layout)
        maps = heat_maps(recognizer, array) | {"motion": np.linalg.norm(x - still, axis=-1)}
        heats = [np.nansum(heat, (0, 1)) for heat in maps.values()] + [np.zeros(joints)] * draws
        places = [np.lexsort((random.random(joints), -heat)).argsort() for heat in heats]  # ties fall at random
        batch = [np.where(place[:, None] < count, still * (how == "still"), x) for place in places] + [x]
        with torch.inference_mode():
            answers = recognizer.model(torch.from_numpy(np.stack(batch)).to(recognizer.device)).argmax(1).tolist()
        *right, whole = (100.0 * (recognizer.classes[answer] == label) for answer in answers)
        rows += [(name, score, np.mean(right[-draws:])) for name, score in zip(maps, right, strict=False)]
        unmasked.append(whole)
    table = _compared(rows, ["hottest masked (%)", "random masked (%)"], sign=-1)
    table.insert(0, "none masked (%)", np.mean(unmasked))
    return table.assign(masked=f"{count} joints {how}")


def held_still(array: np.ndarray, layout: Layout) -> np.ndarray:
    """The clip with each joint kept where it first was, as seen from the middle of the spine.

    Where the joint or the spine is missing, the clip is left as it is.
    """
    seen = np.asarray(array.any(-1, keepdims=True))
    centre = array[:, :, list(layout.centre)].mean(2, keepdims=True)
    known = seen & seen[:, :, list(layout.centre)].all(2, keepdims=True)
    first = np.take_along_axis(array - centre, known.argmax(1, keepdims=True), axis=1)
    return np.where(known, centre + first, array)


def _some(clips: Clips, limit: int) -> Clips:
    if min(len(clips), limit) < 2:
        raise ValueError(f"A check needs two clips or more; got {min(len(clips), limit)}.")
    return clips[np.sort(np.random.default_rng(0).permutation(len(clips))[:limit])]


def _compared(rows: list[tuple[str, Any, Any]], columns: list[str], sign: int) -> pd.DataFrame:
    """Means by heat map, and the paired gain over the control with its 95% interval over clips (not over seeds)."""
    table = pd.DataFrame(rows, columns=["heat map", *columns])
    table["gain (points)"] = sign * (table[columns[0]] - table[columns[1]])
    groups = table.groupby("heat map", sort=False)
    result, clips = groups.mean(), groups.size()
    margin = groups["gain (points)"].sem() * stats.t.ppf(0.975, clips - 1)
    gain = result["gain (points)"]
    verdict = np.select(
        [gain > margin, gain < -margin], ["beats the control", "worse than the control"], "within noise"
    )
    return result.assign(**{"± (95%)": margin, "verdict": verdict, "clips": clips})
