"""The figures of `bottle_lift_ur5` that `run` and `suite` do not give.

python scripts/study_ur5.py rules             # the reference by each execution rule, paired on validation seeds
python scripts/study_ur5.py parts OUTPUT_DIR  # short trainings that each lack one thing, paired on validation seeds
python scripts/study_ur5.py physics           # the expert and the reference at 500 Hz and at 1 kHz
python scripts/study_ur5.py speed             # inference and rendering on one core (Linux)
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lerobot_bottle.evaluation import report
from lerobot_bottle.evaluation.statistics import paired
from lerobot_bottle.pipeline.training import train
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.rollout import rollout
from lerobot_bottle.tasks.bottle_lift_ur5 import BottleLiftUr5Options
from lerobot_bottle.tasks.options import VALIDATION_SEEDS

REFERENCE, ENV, SEEDS = "bottle_lift_ur5_act_lite", BottleLiftUr5Options(), VALIDATION_SEEDS[:256]
SHORT = {"--policy.type": "act_lite", "--env.type": "bottle_lift_ur5", "--steps": 2500, "--env.demonstrations": 600}
PARTS: dict[str, dict] = {
    "whole": {},
    "no_history": {"--policy.state_history": 1},
    "fixed_paths": {"--env.paths": "fixed"},
    "no_recovery": {"--env.closure_faults": False},
}


def compare(players: dict[str, report.Player]) -> None:
    """Each against the first."""
    won = {name: report.successes(report.score(player, SEEDS, name)) for name, player in players.items()}
    for name, own in won.items():
        test = paired(own, next(iter(won.values())))
        gained, lost = test["table"]["only_first"], test["table"]["only_second"]
        print(
            f"{name}: {sum(own)} of {len(own)}, {gained} gained and {lost} lost, p = {test['p_value']:.2g}", flush=True
        )


def rules() -> None:
    for scenes in ("default", "wide"):
        env = replace(ENV, randomization=scenes)
        compare(
            {f"{r}, {scenes}": trained(locate(REFERENCE), env, rule=r) for r in ("adaptive", "prefix:5", "prefix:10")}
        )


def parts(out: str) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: train(SHORT | PARTS[name], Path(out, name)), PARTS))
    policies = {name: locate(f"{out}/{name}/train") for name in PARTS}
    compare({name: trained(folder, ENV) for name, folder in policies.items()})
    faulty = replace(ENV, disturbances=True)
    compare({f"{name}, with faults": trained(policies[name], faulty) for name in ("whole", "no_recovery")})


def physics() -> None:
    envs = [replace(ENV, physics_hz=hz, transfer=True) for hz in (1000, 500)]
    compare({f"expert, {env.physics_hz} Hz": report.baseline("expert", env) for env in envs})
    compare({f"reference, {env.physics_hz} Hz": trained(locate(REFERENCE), env) for env in envs})


def speed() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    player = trained(locate(REFERENCE), ENV, fixed=frozenset(("observation_height", "observation_width")))
    task = player.env.make(1)
    actor = player.actor(task)
    episodes = list(rollout(task, actor, SEEDS[:24]))
    p50, p95 = 1000 * np.percentile(vars(actor)["inference_s"][1:], (50, 95))
    print(f"Inference from 320x200 frames, with the processors: {p50:.2f} ms, and {p95:.2f} ms at p95")
    moments = [(episode.seed, step, episode.qpos[step]) for episode in episodes for step in range(0, len(episode), 8)]
    began = time.perf_counter()
    for moment in moments:
        task.cameras.render(*(np.array([part]) for part in moment))
    print(f"Rendering 320x200, a frame at a time: {len(moments) / (time.perf_counter() - began):.0f} frames a second")


if __name__ == "__main__":
    {"rules": rules, "parts": parts, "physics": physics, "speed": speed}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
