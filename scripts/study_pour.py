"""The figures of `cup_pour` that `run` does not give.

python scripts/study_pour.py rewards OUTPUT_DIR  # the reward modes and the hierarchy, at equal samples
python scripts/study_pour.py upsets              # the reference's manager against fixed orders

`rewards` trains what OUTPUT_DIR lacks, two at a time.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lerobot_bottle.evaluation import report
from lerobot_bottle.evaluation.plots import figure
from lerobot_bottle.files import read_json
from lerobot_bottle.pipeline import training
from lerobot_bottle.pipeline.hierarchical import HierarchicalPlan
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.player import trained
from lerobot_bottle.runtime import CHOOSERS
from lerobot_bottle.tasks.cup_pour import CupPourOptions
from lerobot_bottle.tasks.cup_pour.rewards import MODES
from lerobot_bottle.tasks.options import TEST_SEEDS

SEEDS, SWITCH, HIERARCHY = range(3), 100, "hierarchical"
KINDS = (*MODES, HIERARCHY)
# About half of the recipes: 1.66 million control steps for a flat policy, and as many for the hierarchy's four parts.
ITERATIONS = {"flat": 270, "reach": 80, "lift": 45, "pour": 245, "manager": 28}
PANELS = {"sampled_success": "success", "return": "return", "value_loss": "value loss", "entropy": "entropy"}
AROUND = 10  # Iterations on each side of the switch.


def length(name: str) -> dict[str, int]:
    """An iteration is 20 steps, and a training has four checkpoints to choose from."""
    return {"--steps": 20 * ITERATIONS[name], "--save_freq": 5 * ITERATIONS[name]}


class ShortPlan(HierarchicalPlan):
    def train(self, folder: Path, more: dict[str, Any], start: Path | None = None) -> Path:
        return super().train(folder, more | length(folder.name), start)


def train(mode: str, seed: int, folder: Path) -> None:
    flags: dict[str, Any] = {"--env.type": "cup_pour", "--seed": seed, "--policy.validation_episodes": 32}
    flags |= length("flat") | ({"--env.gate_iteration": SWITCH} if mode.endswith("gated") else {})
    if mode != HIERARCHY:
        training.train(flags | {"--policy.type": "ppo", "--env.reward": mode}, folder)
    elif not (folder / "policy").is_dir():
        ShortPlan(CupPourOptions(), flags | {"--policy.type": mode}).carry_out(folder, folder / "policy")


def curves(mode: str, folder: Path) -> pd.DataFrame:
    """A row for each iteration. The hierarchy's trainings follow each other, each on its own task."""
    parts = read_json(folder / "policy/train_config.json")["trainings"] if mode == HIERARCHY else ["."]
    logs = [
        pd.read_csv(folder / part / "train/learning.csv").dropna(subset="frames").assign(part=part) for part in parts
    ]
    log = pd.concat(logs, ignore_index=True)
    return log.assign(millions=log.frames.cumsum() / 1e6)


def plot(logs: dict[tuple[str, int], pd.DataFrame], path: Path) -> None:
    with figure(path, 12, 7, len(PANELS), len(KINDS)) as grid:
        for (mode, seed), log in logs.items():
            for axes, name in zip(grid[:, KINDS.index(mode)], PANELS, strict=True):
                for _, part in log.groupby("part"):
                    axes.plot(part.millions, part[name], color=f"C{seed}", linewidth=0.8)
                if mode.endswith("gated"):
                    axes.axvline(log.millions[SWITCH], color="0.7", linestyle=":", zorder=0)
        for (success, _, loss, entropy), mode in zip(grid.T, KINDS, strict=True):
            success.set(title=mode, ylim=(-0.03, 1.03))
            loss.set(yscale="log", ylim=(1e-4, 50))
            loss.yaxis.set_major_formatter("{x:g}")
            entropy.set_xlabel("million control steps")
        for axes, label in zip(grid[:, 0], PANELS.values(), strict=True):
            axes.set_ylabel(label)


def rewards(out: str) -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "LOCAL_WORLD_SIZE": "2"}
    folders = {(mode, seed): Path(out, f"{mode}_{seed}") for mode in KINDS for seed in SEEDS}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda key: train(key[0], key[1], folders[key]), folders))
    logs = {key: curves(key[0], folder) for key, folder in folders.items()}
    plot(logs, Path(out, "rewards.png"))
    for (mode, seed), folder in folders.items():
        player = trained(locate(str(folder if mode == HIERARCHY else folder / "train")), CupPourOptions())
        score, log = report.score(player, TEST_SEEDS[:128], mode), logs[mode, seed]
        before, after = log[SWITCH - AROUND : SWITCH], log[SWITCH : SWITCH + AROUND]
        peaks = " to ".join(f"{span.value_loss.max():.2g}" for span in (before, after))
        changes = " and ".join(f"{np.diff(span.entropy).sum():+.2f}" for span in (before, after))
        print(
            f"{mode} {seed}: {score['outcomes']}, {score['metrics']['in_vessel']:.1%} poured, after "
            f"{log.millions.iloc[-1]:.2f} M steps. About iteration {SWITCH}, the peak value loss goes from {peaks}, "
            f"and entropy changes by {changes}",
            flush=True,
        )


def upsets() -> None:
    for rule in CHOOSERS:
        player = trained(locate("cup_pour_hierarchical"), CupPourOptions(disturbances=True), rule=rule)
        groups = report.score(player, TEST_SEEDS[:768], rule)["groups"]["upset"]
        print(f"{rule}: " + ", ".join(f"{name} {g['successes']} of {g['episodes']}" for name, g in groups.items()))


if __name__ == "__main__":
    {"rewards": rewards, "upsets": upsets}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
