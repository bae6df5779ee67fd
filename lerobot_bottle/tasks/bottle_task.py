"""What the tasks that lift a bottle share: its scene, and measuring it for the lift rule."""

from abc import abstractmethod
from typing import ClassVar

import mujoco
import numpy as np

from lerobot_bottle.sim.contacts import add_depth_sensor, every_substep, opposed
from lerobot_bottle.sim.model import ModelFields
from lerobot_bottle.sim.randomization import Draw
from lerobot_bottle.tasks.bottle import Bottle, shape_bottle
from lerobot_bottle.tasks.lift import LiftJudge, LiftReading
from lerobot_bottle.tasks.options import TaskOptions
from lerobot_bottle.tasks.task import Task

_DEPTHS = {"arm_table": ("base", "world"), "arm_arm": ("base", "base"), "anywhere": ()}
_RAISED = "bottle_mass_raised_m"


class BottleTask(Task):
    """Its ranges include the bottle's `radius_m`, `height_m`, `mass_kg` and `friction`.

    Attributes:
        timed_joints: Those that must keep to the speed limit. They come first among the robot's.
    """

    timed_joints: ClassVar[tuple[str, ...]]
    workspace_radius_m: ClassVar[float]

    def __init__(self, options: TaskOptions, worlds: int, speed_limit_rad_s: float) -> None:
        super().__init__(options, worlds)
        raised = self.draw[_RAISED][:, 0] if _RAISED in self.draw else np.zeros(worlds)
        self.bottle = Bottle(self.batch, self.draw["bottle_radius_m"][:, 0], self.draw["bottle_height_m"][:, 0], raised)
        self._depth = {name: every_substep(self.batch, name) for name in _DEPTHS}
        self._depth_now = self.batch.sensor("anywhere")[:, 0]
        self._speeds = [every_substep(self.batch, joint) for joint in self.timed_joints]
        self._judge = LiftJudge(worlds, self.info.fps, speed_limit_rad_s)
        self._start_xy = np.zeros((worlds, 2))

    @abstractmethod
    def grip_forces(self) -> dict[str, np.ndarray]:
        """The net contact force with the bottle of each of the hand's two sides, by its name: (worlds, 3)."""

    def add_sensors(self, spec: mujoco.MjSpec) -> None:
        for name, trees in _DEPTHS.items():
            add_depth_sensor(spec, name, self.info.substeps, *trees)
        for joint in self.timed_joints:
            spec.add_sensor(
                name=joint,
                type=mujoco.mjtSensor.mjSENS_JOINTVEL,
                objtype=mujoco.mjtObj.mjOBJ_JOINT,
                objname=joint,
                nsample=self.info.substeps,
            )

    def shape_scene(self, fields: ModelFields, draw: Draw) -> None:
        radius, height, mass, friction = (
            draw[f"bottle_{name}"][:, 0] for name in ("radius_m", "height_m", "mass_kg", "friction")
        )
        shape_bottle(fields, radius, height, mass, friction, draw[_RAISED][:, 0] if _RAISED in draw else 0)

    def stand_bottle(self, worlds: np.ndarray, xy: np.ndarray) -> None:
        """Where these worlds' episodes begin."""
        self._start_xy[worlds] = xy
        self.bottle.stand(worlds, xy)
        self._judge.reset(worlds)

    def bad_start(self) -> np.ndarray:
        return self._depth_now < -1e-6

    def held(self) -> np.ndarray:
        one, other = self.grip_forces().values()
        return opposed(one, other)

    def displacement_m(self) -> np.ndarray:
        return np.linalg.norm(self.bottle.position[:, :2] - self._start_xy, axis=1)

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        clearance_m, tilt_deg = self.bottle.clearance_and_tilt()
        measured = self.evidence()
        reading = LiftReading(
            clearance_m=clearance_m,
            tilt_deg=tilt_deg,
            held=self.held(),
            arm_contact=measured["arm_overlap_m"] > 0,
            penetration_m=measured["overlap_m"],
            joint_speed_rad_s=measured["joint_speed_rad_s"],
            in_workspace=np.hypot(*self.bottle.position[:, :2].T) < self.workspace_radius_m,
        )
        return self._judge.update(reading, stepped)

    def evidence(self) -> dict[str, np.ndarray]:
        speeds = np.hstack([*self._speeds, self.arm.speed_rad_s[:, : len(self._speeds)]])
        return {
            "bottle_pose": self.bottle.pose,
            "bottle_radius_m": self.bottle.radius,
            "bottle_height_m": self.bottle.height,
            **({_RAISED: self.bottle.raised} if _RAISED in self.draw else {}),
            **{f"{side}_force_n": force for side, force in self.grip_forces().items()},
            "arm_overlap_m": -np.minimum(self._depth["arm_table"], self._depth["arm_arm"]).min(axis=1),
            "overlap_m": -self._depth["anywhere"].min(axis=1),
            "joint_speed_rad_s": np.abs(speeds).max(axis=1),
        }

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            **self._judge.metrics(),
            "displacement_m": self.displacement_m(),
            "duration_s": self.control_step / self.info.fps,
            **dict(zip(("start_x_m", "start_y_m"), self._start_xy.T.copy(), strict=True)),
        }

    def banded(self, bands: dict[str, tuple[str, list[float], list[str]]]) -> dict[str, np.ndarray]:
        """Groups from each axis's range, the edges between its bands, and their labels."""
        return {
            axis: np.array(labels)[np.digitize(self.draw[name][:, 0], edges)]
            for axis, (name, edges, labels) in bands.items()
        }
