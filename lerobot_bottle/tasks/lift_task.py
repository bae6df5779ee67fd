"""What the tasks that lift something share: measuring it for the lift rule."""

from abc import abstractmethod
from typing import ClassVar, Protocol

import mujoco
import numpy as np

from lerobot_bottle.sim.contacts import add_depth_sensor, every_substep, opposed
from lerobot_bottle.tasks.lift import MIN_CLEARANCE_M, LiftJudge, LiftReading
from lerobot_bottle.tasks.options import TaskOptions
from lerobot_bottle.tasks.task import Task

_DEPTHS = {"arm_table": ("base", "world"), "arm_arm": ("base", "base"), "anywhere": ()}


class Lifted(Protocol):
    position: np.ndarray

    def clearance_and_tilt(self) -> tuple[np.ndarray, np.ndarray]:
        """The height of the lowest point in metres, and the angle from upright in degrees."""


class LiftTask(Task):
    """A subclass sets `lifted`, and calls `begin_lift` in its `start`.

    Attributes:
        timed_joints: Those that must keep to the speed limit.
        upright: Whether the object's tilt counts.
    """

    timed_joints: ClassVar[tuple[str, ...]]
    workspace_radius_m: ClassVar[float]
    upright: ClassVar[bool] = True
    lifted: Lifted

    def __init__(self, options: TaskOptions, worlds: int, speed_limit_rad_s: float) -> None:
        super().__init__(options, worlds)
        self._depth = {name: every_substep(self.batch, name) for name in _DEPTHS}
        self._depth_now = self.batch.sensor("anywhere")[:, 0]
        self._speeds = [every_substep(self.batch, joint) for joint in self.timed_joints]
        self._timed = [self.arm.robot.joints.index(joint) for joint in self.timed_joints]
        self._judge = LiftJudge(worlds, self.info.fps, speed_limit_rad_s, self.upright)
        self._start_xy = np.zeros((worlds, 2))

    @abstractmethod
    def grip_forces(self) -> dict[str, np.ndarray]:
        """The net contact force with the object of each of the hand's two sides, by its name: (worlds, 3)."""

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

    def begin_lift(self, worlds: np.ndarray, xy: np.ndarray) -> None:
        """Forget the last episodes of these worlds, whose objects now start at `xy`."""
        self._start_xy[worlds] = xy
        self._judge.reset(worlds)

    def bad_start(self) -> np.ndarray:
        return self._depth_now < -1e-6

    def held(self) -> np.ndarray:
        one, other = self.grip_forces().values()
        return opposed(one, other)

    def displacement_m(self) -> np.ndarray:
        return np.linalg.norm(self.lifted.position[:, :2] - self._start_xy, axis=1)

    def lift_rewards(self, miss_m: np.ndarray) -> dict[str, np.ndarray]:
        """The terms of `LIFT_REWARDS`, for jaws that are so far from their place on the object."""
        held, clearance_m = self.held(), self.lifted.clearance_and_tilt()[0]
        return {"reach": 1 - np.tanh(miss_m / 0.1), "grip": held, "lift": held * np.tanh(clearance_m / MIN_CLEARANCE_M)}

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        clearance_m, tilt_deg = self.lifted.clearance_and_tilt()
        measured = self.evidence()
        reading = LiftReading(
            clearance_m=clearance_m,
            tilt_deg=tilt_deg,
            held=self.held(),
            arm_contact=measured["arm_overlap_m"] > 0,
            penetration_m=measured["overlap_m"],
            joint_speed_rad_s=measured["joint_speed_rad_s"],
            in_workspace=np.hypot(*self.lifted.position[:, :2].T) < self.workspace_radius_m,
        )
        return self._judge.update(reading, stepped)

    def evidence(self) -> dict[str, np.ndarray]:
        speeds = np.hstack([*self._speeds, self.arm.speed_rad_s[:, self._timed]])
        return {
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
