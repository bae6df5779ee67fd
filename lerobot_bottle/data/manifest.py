"""A dataset's list of its scripted episodes: each one's seed, its groups, and whether it is trained on."""

from __future__ import annotations

from collections import Counter
from itertools import batched
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_versioned, sha256, write_json

if TYPE_CHECKING:
    from lerobot_bottle.tasks.task import Task

FILE = "meta/manifest.json"
FORMAT_VERSION = 1
TRAIN, VALIDATION = "train", "validation"

type Groups = dict[str, str]


def groups_of(task: Task, seeds: list[int]) -> list[Groups]:
    groups = []
    for batch in batched(seeds, task.worlds):
        task.reset(np.array(batch))
        labels = task.groups()
        groups += [{axis: str(values[world]) for axis, values in labels.items()} for world in range(len(batch))]
    return groups


def tally(groups: list[Groups]) -> dict[str, dict[str, int]]:
    return {axis: dict(sorted(Counter(own[axis] for own in groups).items())) for axis in (groups or [{}])[0]}


def write(root: Path, episodes: int, seeds: list[int], groups: list[Groups], eval_split: float) -> None:
    """`seeds` are those of the last of all `episodes`. As in LeRobot, whole episodes at the end are held out."""
    first, trained = episodes - len(seeds), episodes - ceil(episodes * eval_split)
    rows = [
        {"episode": index, "seed": seed, "split": TRAIN if index < trained else VALIDATION, "groups": own}
        for index, (seed, own) in enumerate(zip(seeds, groups, strict=True), first)
    ]
    write_json(root / FILE, {"format_version": FORMAT_VERSION, "eval_split": eval_split, "episodes": rows})


def read(root: Path) -> list[dict[str, Any]]:
    return read_versioned(root / FILE, FORMAT_VERSION)["episodes"] if (root / FILE).is_file() else []


def require_split(root: Path, eval_split: float) -> None:
    """Contracts freeze a manifest by its hash, so its split stays."""
    if (root / FILE).is_file() and (kept := read_versioned(root / FILE, FORMAT_VERSION)["eval_split"]) != eval_split:
        raise UserError(f"{root} is left as it is. Give its --eval_split={kept}, or choose another --dataset.root.")


def summary(root: Path) -> dict[str, Any]:
    """For a contract, whose hash of the manifest freezes it."""
    if not (rows := read(root)):
        return {}
    trained = [row["groups"] for row in rows if row["split"] == TRAIN]
    return {"manifest_sha256": sha256(root / FILE), "held_out": len(rows) - len(trained), "groups": tally(trained)}
