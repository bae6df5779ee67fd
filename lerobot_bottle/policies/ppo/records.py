"""What goes with each checkpoint of a PPO run: its validation, the link to the best one, the log and its plot."""

import logging
from pathlib import Path

import pandas as pd
from lerobot.utils.constants import PRETRAINED_MODEL_DIR, TRAINING_STATE_DIR

from lerobot_bottle import contract
from lerobot_bottle.evaluation import report
from lerobot_bottle.evaluation.plots import figure
from lerobot_bottle.files import atomic, read_json, write_json
from lerobot_bottle.policies.checkpoint import BEST
from lerobot_bottle.policies.player import trained
from lerobot_bottle.policies.ppo.trainer import Position, Trainer
from lerobot_bottle.tasks.options import VALIDATION_SEEDS, TaskOptions

LOG, PLOT = "learning.csv", "learning.png"

_PANELS = ("return", "sampled_success", "value_loss", "entropy", "kl", "explained_variance")


def validate(folder: Path, env: TaskOptions, episodes: int) -> float:
    """The success rate of a saved policy's deterministic actions, on the first validation seeds."""
    return report.score(trained(folder, env), VALIDATION_SEEDS[:episodes], "Validating")["successes"] / episodes


def record_checkpoint(trainer: Trainer, env: TaskOptions, checkpoint: Path, main: bool) -> None:
    """Every process calls this, after LeRobot has saved the policy. `env` is the one that it is judged in."""
    position = trainer.position
    if main:
        success = validate(checkpoint / PRETRAINED_MODEL_DIR, env, trainer.config.validation_episodes)
        position.validation.append({"step": position.step, "deterministic_success": success})
        logging.info(f"step {position.step}: deterministic_success={success:.3f} on validation seeds")
    trainer.save(checkpoint / TRAINING_STATE_DIR)
    if not main:
        return
    log, path = pd.DataFrame(position.log), checkpoint / PRETRAINED_MODEL_DIR / contract.FILE
    played = {"episodes": max(1, int(log.episodes.sum())), "frames": int(log.frames.sum())}
    imitated = int(log.episodes[[trainer.stages[stage].imitate for stage in log.stage]].sum())
    rollouts = {"first_seed": trainer.first_seed, "demonstrations": imitated, "iterations": len(log)}
    rollouts["randomization"] = trainer.stage.env.record()["randomization"]
    write_json(path, read_json(path) | {"data": {"repo_id": None, **played, "rollouts": rollouts}})
    if position.validation[-1]["deterministic_success"] == max(v["deterministic_success"] for v in position.validation):
        with atomic(checkpoint.with_name(BEST)) as link:
            link.symlink_to(checkpoint.name, target_is_directory=True)
    _write_log(position, checkpoint.parents[1])


def _write_log(position: Position, run: Path) -> None:
    log, validation = pd.DataFrame(position.log), pd.DataFrame(position.validation)
    with atomic(run / LOG) as partial:
        log.merge(validation, how="outer", on="step").to_csv(partial, index=False, float_format="%.6g")
    with figure(run / PLOT, 11, 5.5, 2, 3) as grid:
        for axes, name in zip(grid.flat, _PANELS, strict=True):
            axes.plot(log.step, log[name], label="sampled, in training")
            axes.set(title=name.removeprefix("sampled_").replace("_", " "), xlabel="step")
            axes.locator_params(axis="x", nbins=5)
            for step in log.step[log.stage.diff() > 0]:
                axes.axvline(step, color="0.7", linestyle=":")
        grid[0, 1].plot(*validation.T.to_numpy(), "o-", label="deterministic, on validation seeds")
        grid[0, 1].legend(loc="lower right", fontsize=8)
