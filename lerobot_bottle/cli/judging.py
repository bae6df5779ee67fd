"""The commands that play policies."""

import os
import sys
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from lerobot_bottle.cli.common import Command, PolicyFolder, PolicySource, output_folder, seed_range, shared_output
from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import require_new, write_json
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import MAX_WORLDS, TEST_SEEDS

if TYPE_CHECKING:
    from lerobot_bottle.evaluation.report import Player


@dataclass
class Playing(Command):
    env: TaskOptions
    policy: PolicySource = field(default_factory=PolicySource)
    episodes: int = 100
    # The first seed. Test seeds begin at 10,000; choose between policies on those below.
    seed: int = TEST_SEEDS.start
    # The policy's name for each camera that the env calls otherwise, as JSON.
    rename_map: dict[str, str] = field(default_factory=dict)
    # By default a new folder under outputs.
    output_dir: Path | None = None

    def __post_init__(self) -> None:
        self.seeds = seed_range(self.seed, self.episodes)

    def player(self, sample: bool = False) -> "Player":
        return self.policy.player(self.env, self.env_flags, self.rename_map, sample)


@dataclass
class Evaluate(Playing):
    """Play a policy on consecutive seeds, and write report.json, the trajectories, a map and videos."""

    batch_size: int | None = None
    # Also play the expert and zero on the same seeds.
    baselines: bool = True
    videos: bool = True
    # Also play with sampled actions, which are reported apart.
    sample: bool = False
    # Comma-separated, such as "success >= 0.95, duration_s < expert". By default the task's own.
    release_rules: str | None = None

    def execute(self) -> None:
        from lerobot_bottle.evaluation import assess, groups, report

        out = shared_output(self.output_dir, "eval", report.FILE)
        require_between("--batch_size", 1 if self.batch_size is None else self.batch_size, 1, MAX_WORLDS)
        player, rules = self.player(self.sample), assess.check_rules(self.env, self.release_rules)
        result = assess.assess(
            player, self.seeds, out, self.batch_size, self.baselines, self.videos, rules, shared=True
        )
        print(f"Success: {report.headline(result)}")
        print("Outcomes:", ", ".join(f"{name} {count}" for name, count in result["outcomes"].items()))
        for weak in result["weak_groups"]:
            print(f"Behind: {groups.describe(weak)}")
        others = result.get("baselines", {}) | ({"sampled": result["sampled"]} if self.sample else {})
        for name, score in others.items():
            print(f"{name.capitalize()}: {report.headline(score)}")
        for rule in result.get("rules", ()):
            verdict = "Not measured" if rule["limit"] is None else "Met" if rule["met"] else "Missed"
            print(f"{verdict}: {rule['rule']} ({rule['value']:.4g})")
        for change in result["transfer"]:
            print(f"Transfer: {change}")
        print(f"Report: {out / report.FILE}")


@dataclass
class Suite(Playing):
    """Play a policy and the expert with one randomisation family at a time, and with all of them wide."""

    # A suite's name or YAML file.
    suite: str = "one_at_a_time"

    def execute(self) -> None:
        from lerobot_bottle.evaluation import report, suite

        if self.env.randomization != TaskOptions.randomization:
            raise UserError(
                "A suite sets the randomisation itself. Put yours among the `conditions` of a --suite file."
            )
        out = shared_output(self.output_dir, "suite", suite.FILE)
        result = suite.run(self.player(), suite.read_conditions(self.suite, self.env.info), self.seeds, out)
        for name, scores in result["conditions"].items():
            print(f"{name:<16} expert {scores['expert']['successes']:>4}   policy {report.headline(scores['policy'])}")
        print(f"Results: {out / suite.FILE}\nChart: {out / suite.CHART}")


@dataclass
class Compare(Playing):
    """Test whether one policy is better than another on the same seeds. Either path may be a report.json."""

    against: PolicySource = field(default_factory=lambda: PolicySource(path=""))

    def execute(self) -> None:
        from lerobot_bottle.evaluation import comparison, report

        if not self.against.path:
            raise UserError("Name the first policy with --policy.path, and the second with --against.path.")
        path = require_new(output_folder(self.output_dir, "compare") / comparison.FILE)
        sides = {"First": self.policy, "Second": self.against}
        stored = {k: report.read(Path(s.path).expanduser()) for k, s in sides.items() if s.path.endswith(".json")}
        players = {k: s.player(self.env, self.env_flags, self.rename_map) for k, s in sides.items() if k not in stored}
        seeds = self.seeds
        if stored and not self.flags.keys() & {"--seed", "--episodes"}:
            span = next(iter(stored.values()))["seeds"]
            seeds = range(span["first"], span["last"] + 1)
        result = comparison.compare(*(stored.get(k) or report.score(players[k], seeds, k) for k in sides))
        write_json(path, result)
        print(f"{comparison.verdict(result)}\nResults: {path}")


@dataclass
class View(Playing):
    """Make a video of a policy, and show it in a window where there is a display."""

    episodes: int = 3
    seed: int = 0
    # Open MuJoCo's viewer, if there is a display.
    window: bool = True

    def execute(self) -> None:
        from lerobot_bottle.rollout import rollout
        from lerobot_bottle.video import watch, write_video

        path = require_new(output_folder(self.output_dir, "view") / "video.mp4")
        player = self.player()
        task = player.env.make(min(len(self.seeds), 16))
        episodes = list(rollout(task, player.actor(task), self.seeds))
        write_video(path, chain.from_iterable(watch(task, episodes)), task.info.fps)
        print(f"Video: {path}")
        if self.window and (sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            from lerobot_bottle.window import show

            show(task, episodes)


@dataclass
class Select(Command):
    """Rank a run's checkpoints and execution rules by validation rollouts, and freeze the winner."""

    env: TaskOptions
    policy: PolicyFolder = field(default_factory=PolicyFolder)
    episodes: int = 256
    seed: int = 0
    # Only so many of the run's last checkpoints; all by default.
    last: int | None = None
    # Comma-separated, such as prefix:8,adaptive,ensemble. By default, those that the policy has.
    rules: str | None = None
    # Where the winner goes. By default a new folder under outputs.
    output_dir: Path | None = None

    def execute(self) -> None:
        from lerobot_bottle.evaluation import report
        from lerobot_bottle.policies.checkpoint import checkpoints
        from lerobot_bottle.release.card import describe_rule
        from lerobot_bottle.release.selection import select, usual_rules

        candidates = checkpoints(Path(self.policy.path).expanduser()) or [self.policy.locate()]
        if self.last is not None:
            require_between("--last", self.last, 1, 10**6)
            candidates = candidates[-self.last :]
        rules = usual_rules(candidates[-1], True) if self.rules is None else self.rules.replace(",", " ").split()
        out = output_folder(self.output_dir, "select")
        selection = select(candidates, rules, self.env, seed_range(self.seed, self.episodes), out, self.env_flags)
        for entry in selection["ranking"]:
            print(f"{entry['checkpoint']}  {report.headline(entry)}  {describe_rule(entry['policy']['execution'])}")
        print(f"Frozen in {out}, with the weights' SHA-256 {selection['policy']['sha256']}")
