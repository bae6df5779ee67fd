"""The trainings behind a `staged` policy: the approach, the grasp at each mass, and the grasp from real handovers."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from safetensors.numpy import save_file

from lerobot_bottle.contract import Contract
from lerobot_bottle.errors import UserError
from lerobot_bottle.files import atomic, atomic_folder, read_json, write_json
from lerobot_bottle.pipeline.training import announce, train
from lerobot_bottle.policies.checkpoint import locate
from lerobot_bottle.policies.composite import ask, join, load_part
from lerobot_bottle.policies.ppo.modeling_ppo import PpoPolicy
from lerobot_bottle.policies.staged.modeling_staged import StagedPolicy
from lerobot_bottle.release.bundle import TRAINING
from lerobot_bottle.robots.g1 import G1
from lerobot_bottle.settings import number
from lerobot_bottle.tasks import TaskOptions
from lerobot_bottle.tasks.bottle_lift_g1 import APPROACH, FULL, GRASP, BottleLiftG1Options
from lerobot_bottle.tasks.bottle_lift_g1.sequence import BEGINS, Sequence
from lerobot_bottle.tasks.bottle_lift_g1.task import Full
from lerobot_bottle.tasks.bottle_lift_g1.views import PHASES
from lerobot_bottle.tasks.options import FIRST_TRAINING_SEED
from lerobot_bottle.tasks.task import Outcome

MASSES_KG = "0.08,0.20,0.35,0.50,0.62"

_HANDOVERS = 512
_NOT_FOR_STAGES = ("--env.demonstrations", "--env.teacher", "--env.recordings", "--env.curriculum", "--env.residual")


class Plan:
    """`flags` go to each training, but for `--policy.masses`, and `--policy.approach` or `.grasp`, which skip some."""

    def __init__(self, env: TaskOptions, flags: dict[str, Any]) -> None:
        if not isinstance(env, BottleLiftG1Options) or env.task != FULL:
            raise UserError(
                "staged is for --env.type=bottle_lift_g1 with its full task. A stage alone is a ppo policy."
            )
        if given := [flag for flag in _NOT_FOR_STAGES if flag in flags]:
            raise UserError(f"staged learns from its own rollouts, by its own curriculum. Leave out {given[0]}.")
        self._env, self._flags = env, flags | {"--policy.type": "ppo"}
        masses = str(self._flags.pop("--policy.masses", MASSES_KG)).strip("[]").split(",")
        self._masses_kg = [number("Each of --policy.masses", mass, 0.01, 2) for mass in masses]
        named = {stage: self._flags.pop(f"--policy.{stage}", None) for stage in (APPROACH, GRASP)}
        self._parts = {stage: self._load(stage, locate(path)) for stage, path in named.items() if path}
        self._trainings: dict[str, Any] = {}

    def carry_out(self, out: Path, target: Path) -> None:
        parts = self._parts
        if APPROACH not in parts:
            parts[APPROACH] = self._load(APPROACH, self._train(out / APPROACH, APPROACH, "wide"))
        if GRASP not in parts:
            grasp = None
            for place, mass_kg in enumerate(self._masses_kg, 1):
                scenes = out / f"grasp_{place}_{mass_kg:g}kg.yaml"
                scenes.write_text(yaml.safe_dump({"ranges": {"bottle_mass_kg": [mass_kg, mass_kg]}}))
                grasp = self._train(scenes.with_suffix(""), GRASP, scenes, grasp)
            if not (handovers := out / "handovers.safetensors").is_file():
                self._collect_handovers(parts[APPROACH][1], handovers)
            grasp = self._train(out / "grasp_handovers", GRASP, "wide", grasp, {"--env.handovers": handovers})
            parts[GRASP] = self._load(GRASP, grasp)
        with atomic_folder(target) as new:
            join(StagedPolicy, self._env, parts, new)
            write_json(new / TRAINING, {"trainings": self._trainings})

    def _load(self, stage: str, folder: Path) -> tuple[Contract, PpoPolicy]:
        return load_part(stage, folder, self._env.stage(stage).describe())

    def _train(
        self,
        folder: Path,
        stage: str,
        scenes: Path | str,
        start: Path | None = None,
        more: dict[str, Any] | None = None,
    ) -> Path:
        """The checkpoint whose deterministic actions did best. Only the weights of `start` are taken over."""
        announce(f"Training {folder.name}")
        flags = self._flags | {"--env.task": stage, "--env.randomization": scenes} | (more or {})
        if start:
            flags = {name: value for name, value in flags.items() if name != "--policy.type"} | {"--policy.path": start}
        train(flags, folder)
        best = locate(str(folder / "train")).resolve()
        self._trainings[folder.name] = read_json(best / TRAINING)
        return best

    def _collect_handovers(self, approach: PpoPolicy, path: Path) -> None:
        """The states in which the frozen approach and the ingress leave the arm, on training seeds."""
        announce("Collecting handovers")
        task = Full(replace(self._env, randomization="wide"), _HANDOVERS)
        sequence = Sequence(G1[self._env.hand], task.worlds, self._env.waypoint_m)
        task.reset(FIRST_TRAINING_SEED + np.arange(task.worlds))
        arrived = np.zeros(task.worlds, dtype=bool)
        while task.running.any():
            action = sequence.act(task.scene(), partial(ask, approach))
            arrived |= task.running & (sequence.clock == BEGINS[PHASES[0]])
            task.outcome[arrived] = Outcome.TIMEOUT
            task.step(action)
        if not arrived.any():
            raise UserError(
                "The approach never reached the outer gate, so it hands nothing over. Give it more --steps."
            )
        with atomic(path) as new:
            save_file({name: task.batch.bind(name)[arrived] for name in ("qpos", "qvel")}, new)
