"""The scene, the rule and the expert. Arrays have a row for each world."""

import mujoco
import numpy as np

from ball_touch import REST_RAD
from lerobot_bottle.cartesian import bounded
from lerobot_bottle.sim.model import DRAWN, ModelFields, robot_spec
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.options import TaskOptions
from lerobot_bottle.tasks.table import add_table
from lerobot_bottle.tasks.task import Outcome, Task

BALL_M = np.array([0.55, 0, 0.03])


class BallTouch(Task):
    def __init__(self, options: TaskOptions, worlds: int) -> None:
        super().__init__(options, worlds)
        self._tool, self._ball = self.batch.site("tool").xpos, self.batch.body("ball").xpos

    def build_scene(self) -> mujoco.MjSpec:
        spec = robot_spec(self.info.robot)
        add_table(spec, centre=(0.4, 0), half_size=(0.6, 0.6))
        spec.add_material(name="ball")
        ball = spec.worldbody.add_body(name="ball", pos=BALL_M)
        ball.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.03, 0, 0], material="ball", **DRAWN)
        return spec

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        fields["body_pos"][:, fields.model.body("ball").id, :2] += draw["ball_shift_m"]

    def start(self, worlds: np.ndarray, draw: Draw) -> None:
        self.arm.place(worlds, np.tile([*REST_RAD, 0.04], (len(worlds), 1)))

    def environment_state(self) -> np.ndarray:
        return (self._ball - self._tool).astype(np.float32)

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        return np.where(np.linalg.norm(self._ball - self._tool, axis=1) < 0.02, Outcome.SUCCESS, Outcome.RUNNING)

    def metrics(self) -> dict[str, np.ndarray]:
        return {"start_x_m": self._ball[:, 0].copy(), "start_y_m": self._ball[:, 1].copy()}


class Expert:
    def __init__(self, task: BallTouch) -> None:
        self._task = task

    def reset(self, worlds: np.ndarray | slice = slice(None)) -> None:
        """It remembers nothing."""

    def act(self) -> np.ndarray:
        action = self._task.resting_action()
        action[:, :3] = bounded(self._task.environment_state() * (0.5, 0.5, 0.15), 0.02)
        return action
