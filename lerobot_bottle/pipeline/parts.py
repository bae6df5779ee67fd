"""The trainings behind a policy that is made of parts."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import read_json, write_json
from lerobot_bottle.pipeline.training import announce, train
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.composite import load_part
from lerobot_bottle.release.bundle import TRAINING

HANDOVERS = 512

_NOT_FOR_PARTS = ("--env.demonstrations", "--env.teacher", "--env.recordings", "--env.curriculum", "--env.residual")


class Plan(ABC):
    """`flags` go to each training, but for `--policy.PART`, which names a part that is trained already."""

    env_type: ClassVar[str]
    parts: ClassVar[tuple[str, ...]]

    def __init__(self, env: Any, flags: dict[str, Any]) -> None:
        kind = flags["--policy.type"]
        if env.info.name != self.env_type or env.task != "full":
            raise UserError(
                f"{kind} is for --env.type={self.env_type} with its full task. A part alone is a ppo policy."
            )
        if given := [flag for flag in _NOT_FOR_PARTS if flag in flags]:
            raise UserError(f"{kind} learns from its own rollouts, by its own curriculum. Leave out {given[0]}.")
        self.env, self.flags = env, flags | {"--policy.type": "ppo"}
        named = {part: self.flags.pop(f"--policy.{part}", None) for part in self.parts}
        self.folders = {part: locate(path) for part, path in named.items() if path}
        for part in self.folders:
            self.load(part)
        self._trainings: dict[str, Any] = {}

    @abstractmethod
    def carry_out(self, out: Path, target: Path) -> None:
        """Train in `out`, and leave the whole policy in the new folder `target`."""

    def load(self, part: str) -> Any:
        return load_part(part, self.folders[part], self.env.stage(part).describe())

    def train(self, folder: Path, more: dict[str, Any], start: Path | None = None) -> Path:
        """The checkpoint whose deterministic actions did best. Only the weights of `start` are taken over."""
        announce(f"Training {folder.name}")
        flags = self.flags | more
        if start:
            flags = {name: value for name, value in flags.items() if name != "--policy.type"} | {"--policy.path": start}
        train(flags, folder)
        best = locate(str(folder / "train")).resolve()
        self._trainings[folder.name] = read_json(best / TRAINING)
        return best

    def record_trainings(self, folder: Path) -> None:
        write_json(folder / TRAINING, {"trainings": self._trainings})
