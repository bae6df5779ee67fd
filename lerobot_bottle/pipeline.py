"""The main job: demonstrations, `lerobot-train`, a choice on validation seeds, one test, and the bundle.

Each stage leaves a folder when it is done and is skipped when that is there, so an interrupted run carries on.
"""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.evaluation import assess, report
from lerobot_bottle.files import atomic_folder, read_json, resumable
from lerobot_bottle.plugin.recipes import POLICY_TYPES
from lerobot_bottle.policies.checkpoint import BEST, checkpoints
from lerobot_bottle.policies.player import trained
from lerobot_bottle.release.bundle import CARD, TRAINING, copy_bundle
from lerobot_bottle.release.card import render_card
from lerobot_bottle.release.selection import select, usual_rules
from lerobot_bottle.tasks.options import MAX_EPISODES, TEST_SEEDS, VALIDATION_SEEDS, TaskOptions

FORMAT_VERSION = 1
_CANDIDATES = 3
_RULE_FLAGS = ("--policy.execution", "--policy.n_action_steps", "--policy.temporal_ensemble_coeff")


@dataclass(frozen=True)
class Job:
    env: TaskOptions
    train_flags: dict[str, Any]
    validation_episodes: int
    test_episodes: int

    def __post_init__(self) -> None:
        if "--policy.path" not in self.train_flags:
            require_choice("--policy.type", self.train_flags["--policy.type"], POLICY_TYPES)
        require_between("--seed", self.train_flags["--seed"], 0, 2**32 - 1)
        require_between("--episodes", self.train_flags.get("--env.demonstrations", 1), 1, MAX_EPISODES)
        require_between("--steps", self.train_flags.get("--steps", 1), 1, 10**9)
        require_between("--validation_episodes", self.validation_episodes, 1, len(VALIDATION_SEEDS))
        require_between("--test_episodes", self.test_episodes, 1, len(TEST_SEEDS))
        if "--policy.repo_id" in self.train_flags:
            raise UserError("`run` uploads nothing. Leave out --policy.repo_id, and upload the bundle afterwards.")


def run(job: Job, output_dir: Path) -> None:
    began, out = time.monotonic(), output_dir.expanduser()
    selected, bundle = out / "selected", out / "policy"
    record = {"format_version": FORMAT_VERSION, **vars(job), "env": job.env.record()}
    if (out / "run.json").is_file() and {path.name for path in out.iterdir()} <= {"run.json", ".lock"}:
        (out / "run.json").unlink()  # That attempt made nothing, so it need not bind this one to its flags.
    with resumable(out, "run.json", record, "--output_dir"):
        if not (selected.is_dir() or bundle.is_dir()):
            _announce("1/3 Collecting and training")
            _train(job, out)
            _announce("2/3 Choosing a checkpoint and an execution rule on validation seeds")
            best = [path.resolve() for path in out.glob(f"train/checkpoints/{BEST}/pretrained_model")]
            candidates = sorted({*best, *(path.resolve() for path in checkpoints(out)[-_CANDIDATES:])})
            own_rule = any(flag.startswith(_RULE_FLAGS) for flag in job.train_flags)
            rules = [] if own_rule else usual_rules(candidates[-1], ensemble=False)
            # In the widest scenes that it was trained on. Where nearly all episodes succeed, a ranking is noise.
            trained_on = stored.read(candidates[-1])["data"].get("randomization", job.env.randomization)
            select(
                candidates,
                rules,
                replace(job.env, randomization=trained_on),
                VALIDATION_SEEDS[: job.validation_episodes],
                selected,
            )
        if not bundle.is_dir():
            _announce("3/3 Testing it, once")
            with atomic_folder(bundle) as partial:
                copy_bundle(selected, partial)
                assess.assess(trained(partial, job.env), TEST_SEEDS[: job.test_episodes], partial)
                (partial / assess.TRAJECTORIES).replace(out / assess.TRAJECTORIES)
                (partial / CARD).write_text(render_card(partial), encoding="utf-8")
    print(f"\nSuccess on test seeds: {report.headline(report.read(bundle / report.FILE))}")
    print(f"Bundle: {bundle}\nVideo: {bundle / assess.REPLAY}\nTook {(time.monotonic() - began) / 60:.1f} minutes")


def _announce(stage: str) -> None:
    print(f"\n== {stage}", file=sys.stderr)


def _train(job: Job, out: Path) -> None:
    flags = {**job.train_flags, "--env.cache_dir": out / "demonstrations", "--trackio.enable": False}
    if done := checkpoints(out):
        config = read_json(done[-1] / TRAINING)
        if int(done[-1].parent.name) >= config["steps"]:
            return
        data = out / "demonstrations" / Path(config["dataset"]["root"]).name  # The run may have been moved since.
        flags = {"--config_path": done[-1] / TRAINING, "--resume": True, "--dataset.root": data}
        flags["--env.cache_dir"] = data.parent
    else:
        shutil.rmtree(out / "train", ignore_errors=True)  # At most half a checkpoint, which LeRobot would stop at.
    flags["--output_dir"] = out / "train"
    args = [f"{name}={json.dumps(value) if isinstance(value, bool) else value}" for name, value in flags.items()]
    if subprocess.run([sys.executable, "-m", "lerobot.scripts.lerobot_train", *args]).returncode:
        raise UserError("lerobot-train stopped, for the reason above. The same command carries on from its last save.")
