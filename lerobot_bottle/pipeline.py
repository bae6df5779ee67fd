"""The main job: demonstrations, `lerobot-train`, a choice on validation seeds, one test, and the bundle.

Each stage leaves a file when it is done and is skipped when that file is there, so an interrupted run carries on.
"""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lerobot_bottle import contract
from lerobot_bottle.data import COUNTS
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.evaluation import report
from lerobot_bottle.files import read_json, resumable, write_json
from lerobot_bottle.plugin.recipes import POLICY_TYPES
from lerobot_bottle.policies.checkpoint import read_contract
from lerobot_bottle.release.bundle import write_bundle
from lerobot_bottle.rollout import rollout
from lerobot_bottle.tasks.options import MAX_EPISODES, TEST_SEEDS, VALIDATION_SEEDS, TaskOptions
from lerobot_bottle.video import write_video

FORMAT_VERSION = 1
_CANDIDATES = 3
_EPISODES_ON_VIDEO = 2


@dataclass(frozen=True)
class Job:
    env: TaskOptions
    train_flags: dict[str, Any]
    validation_episodes: int
    test_episodes: int

    def __post_init__(self) -> None:
        require_choice("--policy.type", self.train_flags["--policy.type"], POLICY_TYPES)
        require_between("--seed", self.train_flags["--seed"], 0, 2**32 - 1)
        require_between("--episodes", self.train_flags.get("--env.demonstrations", 1), 1, MAX_EPISODES)
        require_between("--steps", self.train_flags.get("--steps", 1), 1, 10**9)
        require_between("--validation_episodes", self.validation_episodes, 1, len(VALIDATION_SEEDS))
        require_between("--test_episodes", self.test_episodes, 1, len(TEST_SEEDS))
        if "--policy.repo_id" in self.train_flags:
            raise UserError("`run` uploads nothing. Leave out --policy.repo_id, and upload the bundle afterwards.")

    def env_for(self, policy: Path) -> TaskOptions:
        return replace(self.env, **contract.env_options(read_contract(policy)))


def run(job: Job, output_dir: Path) -> None:
    began, out = time.monotonic(), output_dir.expanduser()
    bundle = out / "policy"
    record = {"format_version": FORMAT_VERSION, **vars(job), "env": job.env.record()}
    if (out / "run.json").is_file() and {path.name for path in out.iterdir()} <= {"run.json", ".lock"}:
        (out / "run.json").unlink()  # That attempt made nothing, so it need not bind this one to its flags.
    with resumable(out, "run.json", record, "--output_dir"):
        if not bundle.is_dir():
            _announce("1/4 Collecting and training")
            _train(job, out)
            _announce("2/4 Choosing a checkpoint on validation seeds")
            selection = _select(job, out)
            _announce("3/4 Testing it, once")
            checkpoint = out / selection["chosen"]
            result = _evaluate(job, checkpoint, TEST_SEEDS[: job.test_episodes], "Testing")
            counts = read_json(_demonstrations(out, checkpoint) / COUNTS)
            training = {"demonstrations": counts, "selection": selection}
            write_bundle(checkpoint, {**result, "training": training}, bundle)
        result = read_json(bundle / report.FILE)
        if not (out / "video.mp4").is_file():
            _announce("4/4 Making a video")
            _film(job, bundle, result, out / "video.mp4")
    print(f"\nSuccess on test seeds: {report.headline(result)}")
    print(f"Bundle: {bundle}\nVideo: {out / 'video.mp4'}\nTook {(time.monotonic() - began) / 60:.1f} minutes")


def _announce(stage: str) -> None:
    print(f"\n== {stage}", file=sys.stderr)


def _checkpoints(out: Path) -> list[Path]:
    """The whole ones, oldest first: LeRobot moves the link `last` only when a checkpoint is written."""
    last = out / "train/checkpoints/last"
    if not last.exists():
        return []
    steps = sorted(path for path in last.parent.iterdir() if path.name.isdigit())
    return [path / "pretrained_model" for path in steps if path.name <= last.resolve().name]


def _demonstrations(out: Path, checkpoint: Path) -> Path:
    """The data that a checkpoint was trained on, wherever the run has been moved since."""
    return out / "demonstrations" / Path(read_json(checkpoint / "train_config.json")["dataset"]["root"]).name


def _train(job: Job, out: Path) -> None:
    flags = {**job.train_flags, "--env.cache_dir": out / "demonstrations", "--trackio.enable": False}
    if done := _checkpoints(out):
        config = done[-1] / "train_config.json"
        if int(done[-1].parent.name) >= read_json(config)["steps"]:
            return
        flags = {"--config_path": config, "--resume": True, "--dataset.root": _demonstrations(out, done[-1])}
    else:
        shutil.rmtree(out / "train", ignore_errors=True)  # At most half a checkpoint, which LeRobot would stop at.
    flags["--output_dir"] = out / "train"
    args = [f"{name}={json.dumps(value) if isinstance(value, bool) else value}" for name, value in flags.items()]
    if subprocess.run([sys.executable, "-m", "lerobot.scripts.lerobot_train", *args]).returncode:
        raise UserError("lerobot-train stopped, for the reason above. The same command carries on from its last save.")


def _evaluate(job: Job, policy: Path, seeds: range, label: str) -> report.Report:
    from lerobot_bottle.policies.actor import actor_factory, identify

    return {
        **report.evaluate(job.env_for(policy), actor_factory(policy), seeds, label=label),
        "policy": identify(policy),
    }


def _select(job: Job, out: Path) -> dict[str, Any]:
    """The best of the last checkpoints, and the latest among equals. The choice is on disk before any test."""
    path = out / "selection.json"
    if not path.is_file():
        seeds, successes = VALIDATION_SEEDS[: job.validation_episodes], {}
        for checkpoint in reversed(_checkpoints(out)[-_CANDIDATES:]):
            result = _evaluate(job, checkpoint, seeds, f"Step {int(checkpoint.parent.name)}")
            successes[checkpoint.relative_to(out).as_posix()] = result["successes"]
            if result["successes"] == len(seeds):  # No earlier one can do better.
                break
        chosen = max(successes, key=lambda name: successes[name])
        write_json(path, {"validation_episodes": len(seeds), "successes": successes, "chosen": chosen})
    return read_json(path)


def _film(job: Job, bundle: Path, result: report.Report, path: Path) -> None:
    """The first test episodes, and the first failure."""
    from lerobot_bottle.policies.actor import actor_factory

    failures = [trial["seed"] for trial in result["trials"] if trial["outcome"] != "success"]
    seeds = sorted({*(trial["seed"] for trial in result["trials"][:_EPISODES_ON_VIDEO]), *failures[:1]})
    task = job.env_for(bundle).make(len(seeds))
    write_video(path, task, list(rollout(task, actor_factory(bundle)(task), seeds)), every=2)
