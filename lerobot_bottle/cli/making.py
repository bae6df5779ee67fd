"""The commands that make datasets and policies."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from lerobot_bottle.cli.common import Command, DatasetPlace, output_folder
from lerobot_bottle.errors import UserError, listed, require_between
from lerobot_bottle.files import read_versioned, require_new
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED, MAX_EPISODES


@dataclass
class PolicyType:
    # act_lite, act, ppo, staged or hierarchical; by default the task's own. Other --policy.* flags go to lerobot-train.
    type: str = ""


@dataclass
class Run(Command):
    """From nothing to a bundle: collect, train, choose a checkpoint, test it once."""

    passes_on = ("--policy.",)

    env: TaskOptions
    policy: PolicyType = field(default_factory=PolicyType)
    seed: int = 0
    # By default outputs/ENV_POLICY_SEED, with _distilled, _cell or _mixed added. Its folder `policy` is the bundle.
    output_dir: Path | None = None
    # Demonstrations; the recipe's number by default.
    episodes: int | None = None
    # A trained policy that plays them in place of the scripted expert.
    teacher: str | None = None
    # A dataset that `import` wrote, to be mixed with them.
    recordings: str | None = None
    # The part of the training samples that comes from those.
    recorded_share: float | None = None
    # For ppo: a curriculum's name or YAML file.
    curriculum: str | None = None
    # Training steps; the recipe's number by default.
    steps: int | None = None
    validation_episodes: int = 256
    test_episodes: int = 768
    # Comma-separated, such as "success >= 0.95". The card says which were met. By default the task's own.
    release_rules: str | None = None

    def execute(self) -> None:
        from lerobot_bottle.pipeline import Job, run

        # Only what was asked for is passed on, so that the recipe fills in the rest.
        self.policy.type = self.policy.type or self.env.usual_policy
        defaults = type(self.env)().to_dict()
        asked = {
            **{f"--env.{k}": v for k, v in self.env.to_dict().items() if v != defaults[k] or k in self.env_flags},
            **{name: value for name, value in self.flags.items() if name.startswith("--policy.")},
            "--env.type": self.env.info.name,
            "--policy.type": None if "--policy.path" in self.flags else self.policy.type,
            "--seed": self.seed,
            "--env.demonstrations": self.episodes,
            "--env.teacher": self.teacher,
            "--env.recordings": self.recordings,
            "--env.recorded_share": self.recorded_share,
            "--env.curriculum": self.curriculum,
            "--steps": self.steps,
        }
        job = Job(
            self.env, {k: v for k, v in asked.items() if v is not None}, self.validation_episodes, self.test_episodes
        )
        marks = {"_distilled": self.teacher, "_cell": self.env.record().get("cell"), "_mixed": self.recordings}
        kind = "tuned" if "--policy.path" in self.flags else self.policy.type
        name = f"{self.env.info.name}_{kind}_{self.seed}{''.join(mark for mark, given in marks.items() if given)}"
        run(job, self.output_dir or Path("outputs") / name, self.release_rules)


@dataclass
class Collect(Command):
    """Write the expert's or a teacher's successful episodes as a LeRobot dataset. The arm is shoved by default."""

    env: TaskOptions
    dataset: DatasetPlace = field(default_factory=DatasetPlace)
    episodes: int = 50
    # Who plays: expert, or a trained policy's folder, Hub repo id or name.
    teacher: str = "expert"
    # The first seed that is tried.
    seed: int = FIRST_TRAINING_SEED
    # A dataset that `import` wrote, whose episodes are put first.
    recordings: str | None = None
    # The part that the manifest lists as held out. Give `lerobot-train` the same as --dataset.eval_split.
    eval_split: float = 0.0

    def execute(self) -> None:
        self.dataset.require_name()
        from lerobot_bottle.data.collect import Mix, collect
        from lerobot_bottle.policies.player import teacher

        root = self.dataset.folder()
        env = self.env if "disturbances" in self.env_flags else replace(self.env, disturbances=True)
        mix = Mix(self.recordings, env) if self.recordings else None
        player = teacher(self.teacher, env)
        counts = collect(env, root, self.episodes, self.seed, 1, player, mix, self.eval_split, shared=True)
        print(f"{root}: {counts['kept']} episodes kept of {counts['attempted']} attempted")


@dataclass
class Audit(Command):
    """Check a dataset's files, seeds and replays, and describe its starts, speeds, pauses and balance."""

    dataset: DatasetPlace = field(default_factory=DatasetPlace)
    # How many episodes to replay in the simulation.
    replays: int = 32
    # An earlier audit.json, whose hashes the files must still have.
    previous: Path | None = None
    # By default a new folder under outputs.
    output_dir: Path | None = None

    def execute(self) -> None:
        from lerobot_bottle.data import audit

        require_between("--replays", self.replays, 0, MAX_EPISODES)
        root, out = self.dataset.folder(), output_folder(self.output_dir, "audit")
        require_new(out / audit.FILE)
        previous = read_versioned(self.previous.expanduser(), audit.FORMAT_VERSION) if self.previous else None
        result = audit.audit(root, out, self.replays, previous)
        print(f"{audit.summary(result)}\nResults: {out / audit.FILE}")
        if result["problems"]:
            raise UserError(f"{root} has problems:{listed(result['problems'])}Restore it, or collect it again.")
