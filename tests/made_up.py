"""Results with known answers, made without training."""

import numpy as np

from skelgcn.studies.results import Results


def results(correct, data="utd-mhad xsub", model="tfc-gcn", classes=("a", "b", "c"), order=None):
    """`correct` maps each variant to a (clips, seeds) array of booleans."""
    rows = []
    for variant, table in correct.items():
        places = np.arange(len(table)) if order is None else order
        target, split = places % len(classes), data.replace(" ", "-") + ("" if order is None else "-reordered")
        clips = {"classes": list(classes), "id": [f"clip{n}" for n in places], "target": target.tolist()}
        clips["leaked"] = [0] * len(table)
        for seed, right in enumerate(np.asarray(table)[places].T):
            run = dict(zip(("dataset", "protocol"), data.split(), strict=False))
            run |= {"data": data, "model": model, "variant": variant, "seed": seed, "accuracy": right.mean()}
            run |= {"clips": len(table), "recipe": "plain", "frames": 16, "epochs": 30, "split": split}
            run |= {"parameters": 180_000, "macs": 2 * 10**9, "paper_flops": 19 * 10**8, "settings": "{}"}
            run["predicted"] = " ".join(map(str, np.where(right, target, (target + 1) % len(classes))))
            rows.append((run, clips))
    return Results.of(rows)


def right(share, clips=400, seeds=3):
    """Every seed recognises the first `share` of the clips."""
    return np.repeat((np.arange(clips) < round(share * clips))[:, None], seeds, 1)
