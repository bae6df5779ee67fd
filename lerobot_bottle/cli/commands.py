"""The commands: their flags, and a few lines each that hand over to the package."""

import os
import sys
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lerobot_bottle import contract
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import read_json, shipped, write_json
from lerobot_bottle.policies.checkpoint import locate, read_contract, reference_policies
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_EPISODES, MAX_SEED, TEST_SEEDS

if TYPE_CHECKING:
    from lerobot_bottle.rollout import ActorFactory


class Command:
    flags: dict[str, str]
    """The flags as they were typed."""

    def execute(self) -> None:
        raise NotImplementedError


@dataclass
class PolicySource:
    # A folder, a Hub repo id, a reference policy's name, expert or zero.
    path: str = "expert"


@dataclass
class PolicyType:
    # act_lite or act. Any other --policy.* flag goes to lerobot-train.
    type: str = "act_lite"


@dataclass
class DatasetTarget:
    # A name such as me/bottle_lift. Nothing is uploaded.
    repo_id: str = ""
    # By default, the name's folder under HF_LEROBOT_HOME.
    root: Path | None = None


def _seeds(first: int, episodes: int) -> range:
    require_between("--episodes", episodes, 1, MAX_EPISODES)
    require_between("--seed", first, 0, MAX_SEED - episodes)
    return range(first, first + episodes)


def _load(
    policy: PolicySource, env: TaskOptions, flags: dict[str, str]
) -> tuple["ActorFactory", TaskOptions, dict[str, Any]]:
    """The actor's factory, the env with the observations of its contract, and what a report says about the policy."""
    from lerobot_bottle.rollout import BASELINES

    if policy.path in BASELINES:
        return BASELINES[policy.path], env, {"type": policy.path}
    folder = locate(policy.path)
    wanted = contract.env_options(read_contract(folder))
    env = replace(env, **{name: value for name, value in wanted.items() if f"--env.{name}" not in flags})
    from lerobot_bottle.policies.actor import actor_factory, identify

    return actor_factory(folder), env, identify(folder)


@dataclass
class Run(Command):
    """From nothing to a bundle: collect, train, choose a checkpoint, test it once."""

    passes_on = ("--policy.",)

    env: TaskOptions
    policy: PolicyType = field(default_factory=PolicyType)
    seed: int = 0
    # By default outputs/ENV_POLICY_SEED. The bundle is left in its folder `policy`.
    output_dir: Path | None = None
    # Demonstrations; the recipe's number by default.
    episodes: int | None = None
    # Training steps; the recipe's number by default.
    steps: int | None = None
    validation_episodes: int = 128
    test_episodes: int = 768

    def execute(self) -> None:
        from lerobot_bottle.pipeline import Job, run

        # Only what was asked for is passed on, so that the recipe fills in the rest.
        defaults = type(self.env)().to_dict()
        asked = {
            **{
                f"--env.{k}": v for k, v in self.env.to_dict().items() if v != defaults[k] or f"--env.{k}" in self.flags
            },
            **{name: value for name, value in self.flags.items() if name.startswith("--policy.")},
            "--env.type": self.env.info.name,
            "--policy.type": self.policy.type,
            "--seed": self.seed,
            "--env.demonstrations": self.episodes,
            "--steps": self.steps,
        }
        job = Job(
            self.env, {k: v for k, v in asked.items() if v is not None}, self.validation_episodes, self.test_episodes
        )
        run(job, self.output_dir or Path("outputs") / f"{self.env.info.name}_{self.policy.type}_{self.seed}")


@dataclass
class Collect(Command):
    """Write the expert's successful episodes as a LeRobot dataset. The arm is shoved unless told not to be."""

    env: TaskOptions
    dataset: DatasetTarget = field(default_factory=DatasetTarget)
    episodes: int = 50
    # The first seed that is tried.
    seed: int = FIRST_TRAINING_SEED

    def execute(self) -> None:
        from huggingface_hub.utils import HFValidationError, validate_repo_id

        try:
            validate_repo_id(self.dataset.repo_id)
        except HFValidationError:
            raise UserError("Give the dataset a name such as --dataset.repo_id=me/bottle_lift.") from None
        from lerobot.utils.constants import HF_LEROBOT_HOME

        from lerobot_bottle.data.collect import collect

        root = (self.dataset.root or HF_LEROBOT_HOME / self.dataset.repo_id).expanduser()
        env = self.env if "--env.disturbances" in self.flags else replace(self.env, disturbances=True)
        counts = collect(env, root, self.episodes, self.seed)
        print(f"{root}: {counts['kept']} episodes kept of {counts['attempted']} attempted")


@dataclass
class Evaluate(Command):
    """Play a policy on consecutive seeds and write report.json."""

    env: TaskOptions
    policy: PolicySource = field(default_factory=PolicySource)
    episodes: int = 100
    # The first seed. Test seeds begin at 10,000; choose between policies on those below.
    seed: int = TEST_SEEDS.start
    batch_size: int | None = None
    # By default a new folder under outputs/eval.
    output_dir: Path | None = None

    def execute(self) -> None:
        from lerobot_bottle.evaluation import report

        seeds = _seeds(self.seed, self.episodes)
        path = (self.output_dir or _stamped("eval", self.env)).expanduser() / report.FILE
        _require_new(path)
        actor, env, identity = _load(self.policy, self.env, self.flags)
        path.parent.mkdir(parents=True, exist_ok=True)
        result = {**report.evaluate(env, actor, seeds, self.batch_size), "policy": identity}
        write_json(path, result)
        outcomes = ", ".join(f"{name} {count}" for name, count in result["outcomes"].items())
        print(f"Success: {report.headline(result)}\nOutcomes: {outcomes}\nReport: {path}")


@dataclass
class View(Command):
    """Make a video of a policy, and show it in a window where there is a display."""

    env: TaskOptions
    policy: PolicySource = field(default_factory=PolicySource)
    episodes: int = 3
    seed: int = 0
    # By default a new folder under outputs/view.
    output_dir: Path | None = None
    # Open MuJoCo's viewer, if there is a display.
    window: bool = True

    def execute(self) -> None:
        from lerobot_bottle.rollout import rollout
        from lerobot_bottle.video import write_video

        seeds = _seeds(self.seed, self.episodes)
        path = (self.output_dir or _stamped("view", self.env)).expanduser() / "video.mp4"
        _require_new(path)
        actor, env, _ = _load(self.policy, self.env, self.flags)
        task = env.make(min(len(seeds), 16))
        episodes = list(rollout(task, actor(task), seeds))
        write_video(path, task, episodes)
        print(f"Video: {path}")
        if self.window and (sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            from lerobot_bottle.window import show

            show(task, episodes)


@dataclass
class List(Command):
    """Show the tasks, the reference policies and the example configs."""

    def execute(self) -> None:
        print("Tasks (--env.type)")
        for name, options in TaskOptions.get_known_choices().items():
            print(f"  {name:<24} {options.info.gym_id}  {options.info.instruction}")
        print(f"Policies (--policy.path)\n  {'expert':<24} the task's script\n  {'zero':<24} holds still")
        for name, folder in reference_policies().items():
            result = read_json(folder / "report.json")
            print(f"  {name:<24} {result['successes']} of {result['episodes']} on {result['env']['type']}")
        print("Randomisation (--env.randomization)\n  none, default, wide, or a YAML file such as")
        for path in sorted(shipped("env_configs").glob("*.yaml")):
            print(f"  {path.stem:<24} {path}")


def _stamped(kind: str, env: TaskOptions) -> Path:
    return Path("outputs") / kind / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{env.info.name}"


def _require_new(path: Path) -> None:
    if path.exists():
        raise UserError(f"{path} exists and is left as it is. Choose another --output_dir.")
