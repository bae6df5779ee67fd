"""The main job: demonstrations, `lerobot-train`, a choice on validation seeds, one test, and the bundle.

Each stage leaves a folder when it is done and is skipped when that is there, so an interrupted run carries on.
"""

import pkgutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lerobot_bottle.contract import stored
from lerobot_bottle.errors import UserError, require_between, require_choice
from lerobot_bottle.evaluation import assess, report
from lerobot_bottle.files import atomic_folder, resumable
from lerobot_bottle.pipeline.training import announce, train
from lerobot_bottle.plugin.recipes import POLICY_TYPES
from lerobot_bottle.policies.checkpoint import BEST, checkpoints
from lerobot_bottle.policies.player import trained
from lerobot_bottle.release.bundle import CARD, copy_bundle
from lerobot_bottle.release.card import render_card
from lerobot_bottle.release.selection import select, usual_rules
from lerobot_bottle.tasks.options import MAX_EPISODES, TEST_SEEDS, VALIDATION_SEEDS, TaskOptions

FORMAT_VERSION = 1
_CANDIDATES = 3
_PLANS = {"staged": "staged:StagedPlan", "hierarchical": "hierarchical:HierarchicalPlan"}
_RULE_FLAGS = ("--policy.execution", "--policy.n_action_steps", "--policy.temporal_ensemble_coeff")


@dataclass(frozen=True)
class Job:
    env: TaskOptions
    train_flags: dict[str, Any]
    validation_episodes: int
    test_episodes: int

    def __post_init__(self) -> None:
        if "--policy.path" not in self.train_flags:
            require_choice("--policy.type", self.train_flags["--policy.type"], (*POLICY_TYPES, "staged"))
        require_between("--seed", self.train_flags["--seed"], 0, 2**32 - 1)
        require_between("--episodes", self.train_flags.get("--env.demonstrations", 1), 1, MAX_EPISODES)
        require_between("--steps", self.train_flags.get("--steps", 1), 1, 10**9)
        require_between("--validation_episodes", self.validation_episodes, 1, len(VALIDATION_SEEDS))
        require_between("--test_episodes", self.test_episodes, 1, len(TEST_SEEDS))
        if "--policy.repo_id" in self.train_flags:
            raise UserError("`run` uploads nothing. Leave out --policy.repo_id, and upload the bundle afterwards.")


def run(job: Job, output_dir: Path, release_rules: str | None = None) -> None:
    rules = assess.check_rules(job.env, release_rules)
    began, out = time.monotonic(), output_dir.expanduser()
    selected, bundle = out / "selected", out / "policy"
    planner = _PLANS.get(job.train_flags.get("--policy.type", ""))
    plan = planner and pkgutil.resolve_name(f"{__name__}.{planner}")(job.env, job.train_flags)
    record = {"format_version": FORMAT_VERSION, **vars(job), "env": job.env.record()}
    if (out / "run.json").is_file() and {path.name for path in out.iterdir()} <= {"run.json", ".lock"}:
        (out / "run.json").unlink()  # That attempt made nothing, so it need not bind this one to its flags.
    with resumable(out, "run.json", record, "--output_dir"):
        if not (selected.is_dir() or bundle.is_dir()):
            if plan:
                plan.carry_out(out, selected)
            else:
                _train_and_select(job, out, selected)
        if not bundle.is_dir():
            announce("Testing it, once")
            with atomic_folder(bundle) as partial:
                copy_bundle(selected, partial)
                assess.assess(trained(partial, job.env), TEST_SEEDS[: job.test_episodes], partial, release_rules=rules)
                (partial / assess.TRAJECTORIES).replace(out / assess.TRAJECTORIES)
                (partial / CARD).write_text(render_card(partial), encoding="utf-8")
    print(f"\nSuccess on test seeds: {report.headline(report.read(bundle / report.FILE))}")
    print(f"Bundle: {bundle}\nVideo: {bundle / assess.REPLAY}\nTook {(time.monotonic() - began) / 60:.1f} minutes")


def _train_and_select(job: Job, out: Path, selected: Path) -> None:
    announce("Collecting and training")
    train(job.train_flags, out)
    announce("Choosing a checkpoint and an execution rule on validation seeds")
    best = [path.resolve() for path in out.glob(f"train/checkpoints/{BEST}/pretrained_model")]
    # With held-out episodes, every checkpoint is played, to show what its loss on them is worth.
    first = 0 if stored.read(checkpoints(out)[-1])["data"].get("held_out") else -_CANDIDATES
    candidates = sorted({*best, *(path.resolve() for path in checkpoints(out)[first:])})
    own_rule = any(flag.startswith(_RULE_FLAGS) for flag in job.train_flags)
    tried = job.env.info.execution_rules.get(job.train_flags.get("--policy.type", ""))
    own_rule |= tried is not None and "--policy.chunk_size" in job.train_flags
    rules = [] if own_rule else usual_rules(candidates[-1], ensemble=False) if tried is None else tried
    # In the widest scenes that it was trained on. Where nearly all episodes succeed, a ranking is noise.
    trained_on = stored.read(candidates[-1])["data"].get("randomization", job.env.randomization)
    select(
        candidates,
        rules,
        replace(job.env, randomization=trained_on),
        VALIDATION_SEEDS[: job.validation_episodes],
        selected,
    )
