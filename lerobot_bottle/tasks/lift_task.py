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
        self._depths = [every_substep(self.batch, name) for name in _DEPTHS]
        self._kinds = self.info.substeps * np.array([0, 2, 3])
        self._depth_now = self.batch.sensor("anywhere")[:, 0]
        self._speeds = [every_substep(self.batch, joint) for joint in self.timed_joints]
        self._timed = np.array([self.arm.robot.joints.index(joint) for joint in self.timed_joints])
        self._is_speed = 1.0 * (
            np.arange(self._kinds[-1] + (self.info.substeps + 1) * len(self._timed)) >= self._kinds[-1]
        )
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
        moved = self.lifted.position[:, :2] - self._start_xy
        return np.sqrt(np.vecdot(moved, moved))

    def lift_rewards(self, miss_m: np.ndarray) -> dict[str, np.ndarray]:
        """The terms of `LIFT_REWARDS`, for jaws that are so far from their place on the object."""
        held, clearance_m = self.held(), self.lifted.clearance_and_tilt()[0]
        return {"reach": 1 - np.tanh(miss_m / 0.1), "grip": held, "lift": held * np.tanh(clearance_m / MIN_CLEARANCE_M)}

    def judge(self, stepped: np.ndarray) -> np.ndarray:
        clearance_m, tilt_deg = self.lifted.clearance_and_tilt()
        arm_overlap_m, overlap_m, speed_rad_s = self._worst()
        reading = LiftReading(
            clearance_m=clearance_m,
            tilt_deg=tilt_deg,
            held=self.held(),
            arm_contact=arm_overlap_m > 0,
            penetration_m=overlap_m,
            joint_speed_rad_s=speed_rad_s,
            in_workspace=np.hypot(self.lifted.position[:, 0], self.lifted.position[:, 1]) < self.workspace_radius_m,
        )
        return self._judge.update(reading, stepped)

    def _worst(self) -> np.ndarray:
        """Over the last step's substeps: the arm's overlap, any overlap, and the speed of a timed joint."""
        values = np.concatenate((*self._depths, *self._speeds, self.arm.speed_rad_s.take(self._timed, 1)), axis=1)
        return np.maximum.reduceat(np.maximum(-values, values * self._is_speed), self._kinds, axis=1).T

    def evidence(self) -> dict[str, np.ndarray]:
        return {
            **{f"{side}_force_n": force for side, force in self.grip_forces().items()},
            **dict(zip(("arm_overlap_m", "overlap_m", "joint_speed_rad_s"), self._worst(), strict=True)),
        }

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            **self._judge.metrics(),
            "displacement_m": self.displacement_m(),
            "duration_s": self.control_step / self.info.fps,
            "start_x_m": self._start_xy[:, 0].copy(),
            "start_y_m": self._start_xy[:, 1].copy(),
        }
