"""What the commands share: their base, and groups of flags."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from lerobot_bottle.errors import UserError, require_between
from lerobot_bottle.files import require_new
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.options import MAX_EPISODES, MAX_SEED

if TYPE_CHECKING:
    from lerobot_bottle.evaluation.report import Player


class Command:
    flags: dict[str, str]
    """The flags as they were typed."""

    def execute(self) -> None:
        raise NotImplementedError

    @property
    def env_flags(self) -> frozenset[str]:
        """The env options that the user set, which a contract does not replace."""
        return frozenset(name.removeprefix("--env.") for name in self.flags if name.startswith("--env."))


@dataclass
class PolicyFolder:
    # A folder, a Hub repo id or a reference policy's name.
    path: str = ""

    def locate(self) -> Path:
        from lerobot_bottle.policies.checkpoint import locate

        if not self.path:
            raise UserError("Name a policy with --policy.path. `lerobot-bottle list` shows the reference policies.")
        return locate(self.path)


@dataclass
class PolicySource(PolicyFolder):
    # A folder, a Hub repo id, a reference policy's name, expert or zero.
    path: str = "expert"
    # Another execution rule than its own: prefix:STEPS, adaptive or ensemble.
    rule: str = ""

    def player(
        self, env: TaskOptions, fixed: frozenset[str], renamed: dict[str, str], sample: bool = False
    ) -> "Player":
        from lerobot_bottle.evaluation.report import baseline
        from lerobot_bottle.policies.player import trained
        from lerobot_bottle.rollout import baselines

        if self.path not in baselines(env.info):
            return trained(self.locate(), env, fixed, self.rule, renamed, sample)
        if self.rule or sample:
            raise UserError(f"{self.path} is a script, with no execution rule and nothing to sample.")
        return baseline(self.path, env)


@dataclass
class DatasetPlace:
    # A name such as me/bottle_lift.
    repo_id: str = ""
    # By default, the name's folder under HF_LEROBOT_HOME.
    root: Path | None = None

    def require_name(self) -> None:
        from huggingface_hub.utils import HFValidationError, validate_repo_id

        try:
            validate_repo_id(self.repo_id)
        except HFValidationError:
            raise UserError("Give the dataset's name, such as --dataset.repo_id=me/bottle_lift.") from None

    def folder(self) -> Path:
        if self.root:
            return self.root.expanduser()
        self.require_name()
        from lerobot.utils.constants import HF_LEROBOT_HOME

        return HF_LEROBOT_HOME / self.repo_id


def seed_range(first: int, episodes: int) -> range:
    require_between("--episodes", episodes, 1, MAX_EPISODES)
    require_between("--seed", first, 0, MAX_SEED - episodes)
    return range(first, first + episodes)


def output_folder(given: Path | None, command: str) -> Path:
    return given.expanduser() if given else Path("outputs") / command / f"{datetime.now():%Y-%m-%d_%H-%M-%S}"


def shared_output(given: Path | None, command: str, result: str) -> Path:
    """The folder for the new file `result`. A follower that starts late may find it there already."""
    from lerobot_bottle.workers import rank_and_count

    out = output_folder(given, command)
    if not rank_and_count()[0]:
        require_new(out / result)
    return out
