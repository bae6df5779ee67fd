"""The trainings behind a `hierarchical` policy: each skill from where the one before ends, and then the manager."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lerobot_bottle.errors import UserError
from lerobot_bottle.files import atomic_folder
from lerobot_bottle.pipeline.parts import HANDOVERS, Plan
from lerobot_bottle.pipeline.training import announce
from lerobot_bottle.policies.composite import ask
from lerobot_bottle.release.bundle import copy_policy
from lerobot_bottle.tasks import handovers
from lerobot_bottle.tasks.cup_pour.views import POUR, SKILLS
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Outcome

_RELIABLE, _FURTHER_ROUNDS = 0.9, (2, 3)


class HierarchicalPlan(Plan):
    env_type, parts = "cup_pour", SKILLS

    def carry_out(self, out: Path, target: Path) -> None:
        # Beads are only ever a test. A skill also has to take over wherever an upset leaves the arm.
        shared: dict[str, Any] = {"contents": "liquid", "disturbances": True}
        starts: dict[str, Any] = {}
        for skill in SKILLS:
            options = shared | starts | {"task": skill}
            if skill not in self.folders:
                self.folders[skill] = self._train_skill(out, skill, {f"--env.{k}": v for k, v in options.items()})
            if skill != POUR:
                starts = {"handovers": str(path := out / f"after_{skill}.safetensors")}
                if not path.is_file():
                    self._collect_handovers(skill, options, path)
        skills = {f"--policy.{skill}": folder for skill, folder in self.folders.items()}
        flags = {f"--env.{k}": v for k, v in shared.items()} | skills | {"--policy.type": "hierarchical"}
        manager = self.train(out / "manager", flags)
        with atomic_folder(target) as new:
            copy_policy(manager, new)
            self.record_trainings(new)

    def _train_skill(self, out: Path, skill: str, flags: dict[str, Any]) -> Path:
        """All that follows rests on it, so one that is not yet reliable trains on, unless its steps were given."""
        best = None
        for name in [skill, *(f"{skill}_{number}" for number in _FURTHER_ROUNDS)]:
            best = self.train(out / name, flags, start=best)
            success = pd.read_csv(out / name / "train/learning.csv").deterministic_success.max()
            if success >= _RELIABLE or "--steps" in self.flags:
                return best
        raise UserError(f"The skill {skill} succeeds in only {success:.0%}. Try another --seed and --output_dir.")

    def _collect_handovers(self, skill: str, options: dict[str, Any], path: Path) -> None:
        announce(f"Collecting the states that {skill} ends in")
        task, (_, policy) = replace(self.env, **options).make(4 * HANDOVERS), self.load(skill)
        task.reset(FIRST_TRAINING_SEED + np.arange(task.worlds))
        while task.running.any():
            task.step(ask(policy, task.agent_pos(), task.environment_state()))
        handovers.save(task, task.outcome == Outcome.SUCCESS, path)
