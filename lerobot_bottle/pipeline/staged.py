"""The trainings behind a `staged` policy: the approach, the grasp at each mass, and the grasp from real handovers."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lerobot_bottle.files import atomic_folder
from lerobot_bottle.pipeline.parts import HANDOVERS, Plan
from lerobot_bottle.pipeline.training import announce
from lerobot_bottle.policies.composite import ask
from lerobot_bottle.policies.staged.modeling_staged import join
from lerobot_bottle.robots.g1 import G1
from lerobot_bottle.settings import number
from lerobot_bottle.tasks import TaskOptions, handovers
from lerobot_bottle.tasks.bottle_lift_g1 import APPROACH, GRASP
from lerobot_bottle.tasks.bottle_lift_g1.sequence import BEGINS, Sequence
from lerobot_bottle.tasks.bottle_lift_g1.task import Full
from lerobot_bottle.tasks.bottle_lift_g1.views import PHASES
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Outcome

MASSES_KG = "0.08,0.20,0.35,0.50,0.62"


class StagedPlan(Plan):
    """`--policy.masses` are those of the grasp's curriculum."""

    env_type, parts = "bottle_lift_g1", (APPROACH, GRASP)

    def __init__(self, env: TaskOptions, flags: dict[str, Any]) -> None:
        super().__init__(env, flags)
        masses = str(self.flags.pop("--policy.masses", MASSES_KG)).strip("[]").split(",")
        self._masses_kg = [number("Each of --policy.masses", mass, 0.01, 2) for mass in masses]

    def carry_out(self, out: Path, target: Path) -> None:
        if APPROACH not in self.folders:
            self.folders[APPROACH] = self.train(out / APPROACH, {"--env.task": APPROACH, "--env.randomization": "wide"})
        if GRASP not in self.folders:
            grasp = None
            for place, mass_kg in enumerate(self._masses_kg, 1):
                scenes = out / f"grasp_{place}_{mass_kg:g}kg.yaml"
                scenes.write_text(yaml.safe_dump({"ranges": {"bottle_mass_kg": [mass_kg, mass_kg]}}))
                grasp = self.train(scenes.with_suffix(""), {"--env.task": GRASP, "--env.randomization": scenes}, grasp)
            if not (states := out / "handovers.safetensors").is_file():
                self._collect_handovers(states)
            real = {"--env.task": GRASP, "--env.randomization": "wide", "--env.handovers": states}
            self.folders[GRASP] = self.train(out / "grasp_handovers", real, grasp)
        with atomic_folder(target) as new:
            join(self.env, {stage: self.load(stage) for stage in self.parts}, new)
            self.record_trainings(new)

    def _collect_handovers(self, path: Path) -> None:
        """The states in which the frozen approach and the ingress leave the arm, on training seeds."""
        announce("Collecting handovers")
        task, (_, approach) = Full(replace(self.env, randomization="wide"), HANDOVERS), self.load(APPROACH)
        sequence = Sequence(G1[self.env.hand], task.worlds, self.env.waypoint_m)
        task.reset(FIRST_TRAINING_SEED + np.arange(task.worlds))
        arrived = np.zeros(task.worlds, dtype=bool)
        while task.running.any():
            action = sequence.act(task.scene(), partial(ask, approach))
            arrived |= task.running & (sequence.clock == BEGINS[PHASES[0]])
            task.outcome[arrived] = Outcome.TIMEOUT
            task.step(action)
        handovers.save(task, arrived, path)
