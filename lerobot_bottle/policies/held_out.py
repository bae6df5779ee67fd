"""A checkpoint's error in its actions, on the episodes that its training held out."""

from pathlib import Path
from types import SimpleNamespace

import draccus
import numpy as np
import torch
from lerobot.configs.default import DatasetConfig
from lerobot.datasets.factory import make_train_eval_datasets
from torch.utils.data import DataLoader, Subset

from lerobot_bottle.data import register_cache
from lerobot_bottle.policies.actor import LoadedPolicy

_SAMPLES = 2048


def held_out_loss(checkpoint: Path, training: dict) -> float | None:
    """`training` is its `train_config.json`. None if nothing was held out, or the dataset has gone."""
    source = training.get("dataset") or {}
    if not (source.get("eval_split") and source.get("root") and Path(source["root"]).is_dir()):
        return None
    register_cache()
    loaded = LoadedPolicy(checkpoint, {})
    settings = SimpleNamespace(**training | {"dataset": draccus.decode(DatasetConfig, source)})
    settings.trainable_config = loaded.policy.config
    _, held = make_train_eval_datasets(settings)
    rows = np.unique(np.linspace(0, len(held) - 1, _SAMPLES, dtype=int)).tolist()
    total = 0.0
    with torch.no_grad():
        for batch in DataLoader(Subset(held, rows), batch_size=128):
            frames = {key: batch[key] / 255 for key in held.meta.camera_keys}
            total += loaded.policy.eval()(loaded.pre(batch | frames))[1]["l1_loss"] * len(batch["index"])
    return total / len(rows)
